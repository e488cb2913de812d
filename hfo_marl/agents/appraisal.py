"""What a stored policy has made of an episode: its choices, their probabilities and its value."""

from typing import Any, NamedTuple

import numpy as np
import torch

from hfo_marl.agents.acting.heads import AimedHead, BoundedHead, MultiPassHead, ValueHead, VectorHead
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.transfer import Networks, arrays_of, fits
from hfo_marl.networks.network import Network
from hfo_marl.networks.torso import new_network


class Appraisal(NamedTuple):
    kinds: np.ndarray  # [step]: those that it has chosen
    probabilities: np.ndarray | None  # [step, kind], if the policy has any
    values: np.ndarray | None  # [step], if its file has a critic that needs only what the agent sees


class Appraiser:
    """`arrays` and `settings` are those of the policy's file."""

    def __init__(self, policy: Policy, arrays: Networks, settings: dict[str, Any]) -> None:
        self._policy, self._is_ppo = policy, bool(arrays_of("spread", arrays))
        plain_kinds = [kind.name for kind in policy.encoder.actions.kinds]
        self.kind_names = list(policy.kind_names) if isinstance(policy, AimedHead) else plain_kinds
        self._is_dueling, self._is_clone = settings["dueling"], settings["algorithm"] == "bc"
        self._critic: Network | None = None
        # PPO's critic has no actions, and sees a GRU's memory. TD3 has twins. Any other is PA-DDPG's.
        role, copies = ("critics", 2) if arrays_of("critics", arrays) else ("critic", 1)
        if (saved := arrays_of(role, arrays)) and not (policy.has_critic or policy.own_head):
            inputs, actions = policy.encoder.size + policy.memory_size, 0 if self._is_ppo else policy.outputs
            critic = new_network(policy.torso, policy.hidden, policy.compiled, inputs, 1, actions, copies)
            if fits(critic, saved):
                critic.load_arrays(saved)
                self._critic = critic

    def appraise(self, rows: np.ndarray, moves: np.ndarray) -> Appraisal:
        """Takes an episode's rows [step, feature] as the encoder does, and the moves that were played."""
        policy, inputs = self._policy, self._policy.encoder(rows).inputs
        memories = np.zeros((len(rows) + 1, policy.memory_size), dtype=np.float32)
        outputs = self._unrolled(inputs, moves, memories) if policy.memory_size else policy.actor.evaluate(inputs)[0]
        masks, kinds = policy.masks(inputs), moves[:, 0].astype(np.int64)
        if isinstance(policy, AimedHead):
            kinds = policy.greedy(outputs, masks)[0]
        is_drawn = self._is_ppo or self._is_clone or (isinstance(policy, VectorHead) and not policy.own_head)
        probabilities = None
        if is_drawn:
            probabilities = torch.from_numpy(np.where(masks, policy.scores(outputs), -np.inf)).softmax(1).numpy()
        return Appraisal(kinds, probabilities, self._values(np.hstack([inputs, memories[:-1]]), outputs, kinds))

    def _unrolled(self, inputs: np.ndarray, moves: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Fills in the memory after each step."""
        outputs = []
        for step in range(len(inputs)):
            memory = memories[step : step + 1].copy()
            outputs.append(self._policy.actor_outputs(inputs[step : step + 1], memory))
            self._policy.remember(moves[step : step + 1], memory)
            memories[step + 1] = memory[0]
        return np.concatenate(outputs)

    def _values(self, inputs: np.ndarray, outputs: np.ndarray, kinds: np.ndarray) -> np.ndarray | None:
        policy, chosen = self._policy, (np.arange(len(kinds)), kinds)
        if self._is_clone or policy.own_head:
            return None
        if isinstance(policy, MultiPassHead):
            return policy.values(inputs, outputs.clip(-1, 1), policy.critic_values)[chosen]
        if isinstance(policy, ValueHead) and not self._is_ppo:
            if policy.memory_size:  # R2D2 learns squashed values, and Agent57 has several
                return None
            scores = policy.scores(outputs)
            return scores[chosen] + (outputs[:, -1] - scores.mean(axis=1) if self._is_dueling else 0)
        if self._critic is None:
            return None
        if self._is_ppo:
            return self._critic.evaluate(inputs)[0, :, 0]
        if isinstance(policy, BoundedHead):
            return self._critic.evaluate(inputs, outputs.clip(-1, 1))[0, :, 0]
        assert isinstance(policy, VectorHead)
        actions = policy.action_inputs(kinds, policy.vectors_of(outputs, kinds))
        return self._critic.evaluate(inputs, actions)[:, :, 0].min(axis=0)
