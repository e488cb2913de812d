"""Behaviour cloning: a policy learns to choose the kinds of a dataset, and to give their vectors.

The loss is the kind's cross-entropy, plus the distance between the vectors. A squared distance would average two ways
to play, such as a shot at either post, into a third. With aimed kicks, each kick counts as the touch, shot or pass that
comes nearest to it. The clone plays only for its logs, and makes one update every --steps-per-update steps.

The head that it clones into is TD3's and PPO's, unless --head names another. Those of PA-DDPG and MP-DQN need plain
kicks, and a user's must override neither `greedy` nor `decode`.
"""

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.acting.heads import BranchHead, Head
from hfo_marl.agents.agent import Report, Setup, VectorAgent
from hfo_marl.agents.distributions import Branches
from hfo_marl.agents.registry import POLICIES
from hfo_marl.algorithms.cloning import CloningAlgorithm
from hfo_marl.config.classes import find_class
from hfo_marl.errors import InputError
from hfo_marl.networks.optimizers import minimize_together
from hfo_marl.replay.batch import Batch, Teammates


def _head_named(name: str, setup: Setup) -> type[Head]:
    head, actions = find_class(name, POLICIES, Head), setup.encoder.actions
    if name not in POLICIES:
        if own_rules := [rule for rule in ("greedy", "decode") if getattr(head, rule) is not getattr(Head, rule)]:
            raise InputError(
                f"--head {name} has its own `{own_rules[0]}`, which no gradient passes. A clone is fitted through "
                "`scores` and `vectors`, so override those alone."
            )
    elif setup.options.kicks != "plain":
        raise InputError(f"--head {name} cannot aim its kicks. Add --kicks plain.")
    elif actions.has_parameters if name == "values" else actions.branches:
        raise InputError(f"--head {name} cannot play this game's actions. Leave it out.")
    return head


class Cloning(CloningAlgorithm, VectorAgent):
    """It learns from --dataset alone."""

    logged_values = ("kind_accuracy", "vector_error")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name = setup.options.head
        self.policy = setup.policy(_head_named(name, setup)) if name else setup.vector_policy()
        networks = [self.policy.actor, *([self.policy.critic] if self.policy.has_critic else [])]
        self.optimizers = torch.nn.ModuleList(
            setup.optimizer(network.initialized(setup.initial, 0.1), setup.options.actor_lr) for network in networks
        )

    def act(self, observations: np.ndarray, at_random: np.ndarray) -> np.ndarray:
        return np.pad(self.policy.moves(observations), [(0, 0), (0, self.policy.width + 1)])

    def value(self, observations: np.ndarray, teammates: Teammates | None = None) -> np.ndarray:
        return np.zeros(len(observations), dtype=np.float32)

    def update(self, batch: Batch, pace: float) -> Report:
        inputs, tensor = self.setup.encoder(batch.observations).inputs, self.policy.actor.tensor
        kinds, vectors = map(tensor, self.choices_in(batch.actions))
        losses = self.losses(tensor(inputs), tensor(self.policy.masks(inputs)), kinds, vectors)
        loss = (tensor(batch.weights) * losses).mean()
        minimize_together(list(self.optimizers), loss, pace)  # type: ignore[arg-type]
        return Report(0.0, 0.0, loss.item(), losses.numpy(force=True))

    def losses(self, inputs: Tensor, allowed: Tensor, kinds: Tensor, vectors: Tensor) -> Tensor:
        """[row]. A real team may do what the mask forbids, such as to kick a ball at the edge of its reach."""
        policy, rows = self.policy, torch.arange(len(kinds), device=kinds.device)
        if isinstance(policy, BranchHead):
            branches = Branches(policy, policy.actor(inputs)[0], allowed.float())
            self.log(kind_accuracy=branches.log_kinds.argmax(dim=2) == vectors)
            return -branches.log_probabilities(kinds, vectors)
        scores, all_vectors = policy.scores_and_vectors(inputs)
        scores = scores.masked_fill(~allowed, -1e4)
        distances = ((all_vectors[rows, kinds] - vectors) * policy.actor.tensor(policy.used)[kinds]).norm(dim=1)
        self.log(kind_accuracy=scores.argmax(dim=1) == kinds, vector_error=distances)
        return (distances - scores.log_softmax(dim=1)[rows, kinds]) * allowed[rows, kinds]
