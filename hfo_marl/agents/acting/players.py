"""Plays a seat or a team from observations, in an evaluation or in a user's own loop."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from hfo_marl.agents.acting.heads import Head
from hfo_marl.agents.acting.hfo_encoders import Encoder, SceneEncoder
from hfo_marl.errors import InputError
from hfo_marl.game import perception
from hfo_marl.game.controls import Controls
from hfo_marl.game.spec import describe_group
from hfo_marl.memories import blank_memory, carry_over
from hfo_marl.specs import HFO, GameSpec


class SeatPlayer(Head):
    """Plays one seat greedily. A subclass has the networks, and is also one of the heads."""

    memory_size = 0
    sees_reward = False
    last_move = slice(0)  # the columns of a memory that have it
    _memory: np.ndarray | None = None  # of `act`

    def actor_outputs(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """[row, output]. A recurrent actor advances its state in `memory`."""
        raise NotImplementedError

    def critic_values(self, inputs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """[row, kind], for a head that `has_critic`."""
        raise NotImplementedError

    def moves(self, observations: np.ndarray) -> np.ndarray:
        """From observations [row, feature] to moves [row, move_size]. In HFO a move is (kind, power, direction)."""
        if self.memory_size:
            raise InputError("This policy has memory, and cannot play single steps. Use its `reset` and `act`.")
        return self.moves_by_memory(observations, blank_memory(len(observations), 0))

    def moves_by_memory(self, observations: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """As `moves`, for any policy. It changes `memory` [row, memory_size or more] in place."""
        encoded = self.encoder(observations)
        moves = self.decode(self.actor_outputs(encoded.inputs, memory), encoded, observations, self.critic_values)
        if self.memory_size:
            self.remember(moves, memory)
        return moves

    def remember(self, moves: np.ndarray, memory: np.ndarray) -> None:
        """Notes the moves that are played, which the next step sees."""
        memory[:, self.last_move] = self.encoder.move_inputs(moves)

    def reset(self, rows: Any = None) -> None:
        """Call it when an episode begins. For a batch, `rows` may be a mask of those whose episodes do."""
        if rows is None:
            self._memory = None
        elif self._memory is not None:
            if np.shape(rows) != (len(self._memory),) or np.asarray(rows).dtype != bool:
                raise InputError(f"`reset` takes nothing, or a bool for each of the {len(self._memory)} matches.")
            self._memory[np.asarray(rows)] = 0

    def act(self, observation: Any, reward: Any = None) -> Any:
        """Returns the environments' action for one observation, or arrays of them for a batch.

        That is `(kind, parameters)`, or with HFO's high-level actions the kind alone. `reward` is the last step's.
        """
        observations, controls = self._checked(observation), self._controls
        moves = self.moves_by_memory(observations, self._memory_for(len(observations), reward))
        kinds, parameters = controls.actions_from_moves(moves) if controls else (moves[:, 0].astype(int), moves[:, 1:])
        action = (int(kinds[0]), parameters[0]) if np.ndim(observation) == 1 else (kinds, parameters)
        return action[0] if controls and not self.encoder.actions.width else action

    def command(self, observation: Any) -> tuple[Any, ...]:
        """As `act` for one observation of HFO, but returns the arguments of upstream's `HFOEnvironment.act`."""
        if (controls := self._controls) is None or np.ndim(observation) != 1:
            raise InputError("`command` takes one observation of HFO. For a batch or another game, use `act`.")
        observations = self._checked(observation)
        return controls.arguments(self.moves_by_memory(observations, self._memory_for(1, None))[0], observations[0])

    @property
    def _controls(self) -> Controls | None:
        """What turns its moves into HFO's commands, or None in another game."""
        return self.encoder.controls if isinstance(self.encoder, Encoder | SceneEncoder) else None

    def _checked(self, observation: Any) -> np.ndarray:
        observations, controls = np.array(observation, dtype=np.float32, ndmin=2), self._controls
        if observations.ndim != 2 or observations.shape[1] != self.encoder.feature_count or not len(observations):
            plays = "" if controls is None else f"{describe_group(controls.group)} and "
            raise InputError(
                f"This policy {plays}takes observations of {self.encoder.feature_count} features, "
                f"not of shape {np.shape(observation)}."
            )
        if not np.isfinite(observations).all():
            raise InputError("An observation is NaN or infinite.")
        if controls and perception.is_of_other_side(controls.group, observations).any():
            raise InputError(f"This policy {describe_group(controls.group)}, and an observation is the other side's.")
        return observations

    def _memory_for(self, rows: int, reward: Any) -> np.ndarray:
        if self._memory is None or not self.memory_size:
            self._memory = blank_memory(rows, self.memory_size)
        elif len(self._memory) != rows:
            raise InputError(f"This policy remembers {len(self._memory)} match(es), not {rows}. Call `reset` first.")
        else:
            goes_on = (self._memory != 0).max(axis=1)  # a row that was reset is blank, and gets no earlier reward
            if reward is None and self.sees_reward and goes_on.any():
                raise InputError(
                    "This policy sees its last reward. Pass it to `act`, or call `reset` if an episode begins."
                )
            carry_over(self._memory, np.asarray(0 if reward is None else reward), goes_on)
        return self._memory


Seat = TypeVar("Seat", bound=SeatPlayer)


class TeamPlayer(Sequence[Seat]):
    """Plays all seats of a game. `team[k]` is seat k's policy."""

    def __init__(self, spec: GameSpec, policies: Sequence[Seat]) -> None:
        self.spec = spec
        self.memory_size = max(policy.memory_size for policy in policies)
        self._policies = policies
        self._actor: Any = None

    def __len__(self) -> int:
        return len(self._policies)

    def __getitem__(self, agent: Any) -> Any:
        return self._policies[agent]

    def reset(self, matches: Any = None) -> None:
        """Call it when an episode begins, as `act` remembers with a GRU and with --frame-stack.

        For a batch of HFO's observations, `matches` may be a mask of those whose episodes do.
        """
        if matches is not None and self.spec.is_external:
            raise InputError(f"This policy plays one match of {self.spec.name} at a time. Call `reset()` with no mask.")
        self._actor = None
        for policy in self:
            policy.reset(matches)

    def act(self, observations: Any, infos: Any = None, rewards: Any = None) -> Any:
        """Returns actions for a dict of observations from a PettingZoo game, or for a lone agent's from Gymnasium.

        `infos` are needed only if they have the game's action masks, and the last step's `rewards` only if the policy
        was trained with --reward-input.
        """
        if self.spec.is_external:
            from hfo_marl.tasks.spaces import acting  # it imports Gymnasium

            self._actor = self._actor or acting.EpisodeActor(
                self.spec, self.moves, self.memory_size, self[0].sees_reward
            )
            return self._actor.act(observations, infos, rewards)
        by_name = dict(zip(self.spec.seat_names, self, strict=True))
        if not isinstance(observations, Mapping) and len(self) == 1:
            return self[0].act(observations, rewards)
        if not isinstance(observations, Mapping) or not set(observations) <= set(by_name):
            plays = f"{' and '.join(map(describe_group, self.spec.groups))}. It " if self.spec.name == HFO else ""
            raise InputError(
                f"This team {plays}takes a dict of observations for {list(by_name)}. One agent is policy[k]."
            )
        return {name: by_name[name].act(seen, (rewards or {}).get(name)) for name, seen in observations.items()}

    def moves(self, observations: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        """From observations [match, seat, feature] to moves [match, seat, move_size].

        A team with memory needs `memory` [match, seat, memory_size], and changes it in place.
        """
        moves = np.zeros((len(observations), len(self), self.spec.move_size), dtype=np.float32)
        for seat, policy in enumerate(self):
            seen = observations[:, seat, : policy.encoder.feature_count]
            chosen = policy.moves(seen) if memory is None else policy.moves_by_memory(seen, memory[:, seat])
            moves[:, seat, : chosen.shape[1]] = chosen
        return moves
