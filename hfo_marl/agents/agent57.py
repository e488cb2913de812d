"""Agent57 (Badia et al. 2020, "Agent57: Outperforming the Atari Human Benchmark"): R2D2 with a family of policies.

Each policy is a *bandit arm*, and each seat draws one for an episode. Arm j acts on Q_extrinsic + share_j Q_intrinsic.
From the first arm to the last, that share rises from 0 to 1 along a sigmoid, and the horizons, 1 / (1 - discount), form
a geometric series. With --arms 1 the share is 1 in training, and 0 in evaluations.

The bandit picks a random arm with the probability --bandit-epsilon. Otherwise it picks the highest mean return + 1 /
sqrt(N), where N counts an arm's episodes among the last --bandit-window.

The target is Retrace's (Munos et al. 2016, "Safe and Efficient Off-Policy Reinforcement Learning"). The target policy
is greedy, so a trace is cut at the first action that is not the arm's best, and no probability needs storing.

It has the differences of our R2D2 and NGU. What is said of the original rests on published summaries, and on the code
of Deep RL Zoo.

Further differences:
    The arm: Has outputs of its own, and every window trains all arms (there it is a one-hot input).
    The last intrinsic reward: Is no input, so a saved policy plays without the novelty networks.
    An evaluation: Always plays the first arm, which is not curious (there a bandit picks one).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Setup
from hfo_marl.agents.r2d2 import Fit, R2d2, Replayed, shifted_back
from hfo_marl.agents.targets import n_step_targets, retrace_targets
from hfo_marl.algorithms.algorithm import Settings
from hfo_marl.algorithms.q_learning import Agent57Algorithm
from hfo_marl.checkpointing import State
from hfo_marl.memories import LAST_REWARD
from hfo_marl.networks.recurrent import RecurrentNetwork
from hfo_marl.networks.torso import Recurrence

_ARM, _RETURN = -2, -1  # a memory's last columns: the arm counted from 1, and the sum of the rewards before the last


def curiosity_shares(arms: int) -> np.ndarray:
    """Each arm's share of --ro. They rise from 0 to 1 along a sigmoid. A lone arm is curious."""
    shares = 1 / (1 + np.exp(-10 * (2 * np.arange(arms) / max(1, arms - 1) - 1)))
    shares[0], shares[-1] = 0, 1
    return shares


def arm_discounts(arms: int, first: float, last: float) -> np.ndarray:
    """Their horizons, 1 / (1 - discount), fall by one factor from arm to arm."""
    return 1 - np.geomspace(1 - first, 1 - min(first, last), arms)


class Bandit:
    """UCB on the last `window` returns (Garivier and Moulines 2008), as an arm's worth changes while it learns."""

    def __init__(self, arms: int, window: int, epsilon: float) -> None:
        self._arms, self._epsilon = arms, epsilon
        self._pulled, self._returns = np.zeros(window, dtype=np.int64), np.zeros(window)
        self._count = np.zeros((), dtype=np.int64)

    def best_arm(self) -> int:
        """By mean return + sqrt(1 / pulls). An arm that is not in the window comes first."""
        pulled, returns = self._pulled[: self._count], self._returns[: self._count]
        pulls = np.bincount(pulled, minlength=self._arms)
        if not pulls.all():
            return int(pulls.argmin())
        return int((np.bincount(pulled, returns) / pulls + pulls**-0.5).argmax())

    def choose(self, count: int, random: np.random.Generator) -> np.ndarray:
        at_random = random.random(count) < self._epsilon
        return np.where(at_random, random.integers(self._arms, size=count), self.best_arm())

    def record(self, arms: np.ndarray, returns: np.ndarray) -> None:
        places = (self._count + np.arange(len(arms))) % len(self._pulled)
        self._pulled[places], self._returns[places] = arms, returns
        self._count += len(arms)

    def state(self) -> State:
        return {"pulled": self._pulled, "returns": self._returns, "count": self._count}


def _bandit_values(arms: int) -> list[str]:
    return ["best_arm", *(f"arm_{arm}_share" for arm in range(arms))] if arms > 1 else []


class Agent57(Agent57Algorithm, R2d2):
    shares: Tensor  # [arm]
    discounts: Tensor  # [arm]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        discounts = arm_discounts(self.arms, setup.options.discount, self.last_arm_discount)
        for name, values in (("shares", curiosity_shares(self.arms)), ("discounts", discounts)):
            self.register_buffer(name, torch.from_numpy(values).float(), persistent=False)
        if self.split_values:
            assert setup.torso is not None
            self.curiosity = RecurrentNetwork(setup.torso, setup.encoder.size, self.policy.kinds + 1, place=1)
            self.target_curiosity = self.curiosity.initialized(setup.initial, output_scale=0.1).frozen_copy()
            self.optimizers.append(setup.optimizer(self.curiosity, setup.options.critic_lr))
        self.chooser = Bandit(self.arms, self.bandit_window, self.bandit_epsilon if self.bandit else 1.0)
        vars(self)["logged_values"] = self.logged_values_for(vars(setup.options))

    @classmethod
    def logged_values_for(cls, settings: Settings) -> Sequence[str]:
        return (*_bandit_values(settings["arms"]), *cls.logged_values)

    @classmethod
    def memory_size_for(cls, recurrence: Recurrence, settings: Settings) -> int:
        return recurrence.state(int(settings["split_values"])).stop + len((_ARM, _RETURN))

    def act_by_memory(self, observations: np.ndarray, at_random: np.ndarray, memory: np.ndarray) -> np.ndarray:
        if len(beginning := np.flatnonzero(memory[:, _ARM] == 0)):
            memory[beginning, _ARM] = 1 + self.chooser.choose(len(beginning), self.setup.random)
        memory[:, _RETURN] += memory[:, LAST_REWARD]
        return super().act_by_memory(observations, at_random, memory)

    def end_episodes(self, memory: np.ndarray, last_rewards: np.ndarray) -> None:
        arms, count = memory[:, _ARM].astype(np.int64) - 1, self.arms
        self.chooser.record(arms, memory[:, _RETURN] + last_rewards)
        values = (self.chooser.best_arm(), *(arms == arm for arm in range(count)))
        self.log(**dict(zip(_bandit_values(count), values, strict=False)))

    def local_state(self) -> State:
        return {"bandit": self.chooser.state()}

    def scores(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        rows, arms = np.arange(len(inputs)), memory[:, _ARM].astype(np.int64) - 1
        outputs = np.stack([network.advance(inputs, memory) for network in self._networks(for_target=False)], axis=1)
        of_arms = outputs.reshape(*outputs.shape[:2], -1, self.policy.kinds + 1)[rows, :, arms]
        shares = torch.from_numpy(self.shares.numpy(force=True)[arms])
        return self._combined(self.q_values(torch.from_numpy(of_arms)), shares).numpy()

    def fit(self, replayed: Replayed) -> Fit:
        batch, tensor = replayed.batch, self.policy.actor.tensor
        kinds = replayed.kinds[:, :, None]
        online = self._all_values(replayed, for_target=False)
        with torch.no_grad():
            target = self._all_values(replayed, for_target=True)
            scores = self._combined(online if self.double_q else target, self.shares)
            best = scores.masked_fill(~replayed.masks[:, :, None], -torch.inf).argmax(dim=3)
            next_values = self.plain(_values_of(target[1:], best[1:]))

            # These are all [step, sequence, arm, network], or can be broadcast to that.
            extrinsic, intrinsic = tensor(batch.rewards)[..., None], tensor(batch.intrinsic_rewards)[..., None]
            rewards = torch.stack(
                [extrinsic, intrinsic] if self.split_values else [extrinsic + self.shares * intrinsic], dim=3
            )
            discounts = (tensor(batch.goes_on)[..., None] * self.discounts)[..., None]
            if self.retrace:
                # An arm's target policy is greedy, so min(1, its probability / that in play) is 1 or 0.
                traces = self.retrace_lambda * ((best[:-1] == kinds) & tensor(batch.active)[..., None])
                played = self.plain(_values_of(target[:-1], kinds))
                targets = retrace_targets(rewards, discounts, next_values, played, traces[..., None])
            else:
                has_next = tensor(shifted_back(batch.active))[..., None, None]
                targets = n_step_targets(rewards, discounts, next_values, has_next, self.setup.options.n_step)
        return Fit(_values_of(online[:-1], kinds).flatten(2), self.scaled(targets).flatten(2))

    def update_targets(self) -> None:
        for target, online in zip(self._networks(for_target=True), self._networks(for_target=False), strict=True):
            target.soft_update(online, self.setup.options.tau)

    def _networks(self, for_target: bool) -> list[Any]:
        """The Q-network for the extrinsic reward, and with --split-values that for the intrinsic one."""
        first = self.target_actor if for_target else self.policy.actor
        if not self.split_values:
            return [first]
        return [first, self.target_curiosity if for_target else self.curiosity]

    def _all_values(self, replayed: Replayed, for_target: bool) -> Tensor:
        """Q [step, sequence, arm, network, kind]"""
        return torch.stack([self.unrolled(network, replayed) for network in self._networks(for_target)], dim=3)

    def _combined(self, values: Tensor, shares: Tensor) -> Tensor:
        """From Q [..., network, kind] to what an arm acts on, [..., kind]."""
        extrinsic, *intrinsic = self.plain(values).unbind(-2)
        return extrinsic + shares[:, None] * intrinsic[0] if intrinsic else extrinsic


def _values_of(values: Tensor, kinds: Tensor) -> Tensor:
    """From Q [step, sequence, arm, network, kind] and kinds [step, sequence, arm or 1] to Q of those."""
    return values.gather(4, kinds[..., None, None].expand(*values.shape[:4], 1))[..., 0]
