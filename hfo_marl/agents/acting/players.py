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
        return self._act(self._checked_alone(observation), observation, reward)

    def _act(self, rows: np.ndarray, observation: Any, reward: Any) -> Any:
        moves, controls = self.moves_by_memory(rows, self._memory_for(len(rows), reward)), self._controls
        kinds, parameters = controls.actions_from_moves(moves) if controls else (moves[:, 0].astype(int), moves[:, 1:])
        action = (int(kinds[0]), parameters[0]) if np.ndim(observation) == 1 else (kinds, parameters)
        return action[0] if controls and not self.encoder.actions.width else action

    def command(self, observation: Any) -> tuple[Any, ...]:
        """As `act` for one observation of HFO, but returns the arguments of upstream's `HFOEnvironment.act`."""
        return self._command(self._checked_alone(observation), observation)

    def _command(self, rows: np.ndarray, observation: Any) -> tuple[Any, ...]:
        if (controls := self._controls) is None or np.ndim(observation) != 1:
            raise InputError("`command` takes one observation of HFO. For a batch or another game, use `act`.")
        move = self.moves_by_memory(rows, self._memory_for(1, None))[0]
        return controls.arguments(move, rows[0, : self.encoder.alone.feature_count])

    @property
    def _controls(self) -> Controls | None:
        """What turns its moves into HFO's commands, or None in another game."""
        return own.controls if isinstance(own := self.encoder.alone, Encoder | SceneEncoder) else None

    def _checked_alone(self, observation: Any) -> np.ndarray:
        if self.encoder.alone is not self.encoder:
            raise InputError("This policy's network sees the whole team. Give the team's `act` or `commands` a dict.")
        return self._checked(observation)

    def _checked(self, observation: Any) -> np.ndarray:
        observations, controls = np.array(observation, dtype=np.float32, ndmin=2), self._controls
        features = self.encoder.alone.feature_count
        if observations.ndim != 2 or observations.shape[1] != features or not len(observations):
            plays = "" if controls is None else f"{describe_group(controls.group)} and "
            raise InputError(
                f"This policy {plays}takes observations of {features} features, not of shape {np.shape(observation)}."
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
        self.memory_size = max(policy.memory_size + policy.encoder.heard_size for policy in policies)
        self._policies = policies
        self._actor: Any = None
        self._heard = blank_memory(0)  # [match, seat, column], for messages that are a step late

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
        if matches is None:
            self._heard = blank_memory(0)
        elif self._heard.size:
            self._heard[np.asarray(matches)] = 0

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
        if not isinstance(observations, Mapping) and len(self) == 1:
            (name,) = self.spec.seat_names
            return self.act({name: observations}, rewards={name: rewards})[name]
        rewards = rewards or {}
        return {
            name: policy._act(rows, observations[name], rewards.get(name))
            for name, policy, rows in self._rows_by_name(observations)
        }

    def commands(self, observations: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
        """As each agent's `command`, from a dict with an observation of HFO for each."""
        return {name: one._command(rows, observations[name]) for name, one, rows in self._rows_by_name(observations)}

    def moves(
        self, observations: np.ndarray, memory: np.ndarray | None = None, active: np.ndarray | None = None
    ) -> np.ndarray:
        """From observations [match, seat, feature] to moves [match, seat, move_size].

        A team with memory needs `memory` [match, seat, memory_size], and changes it in place. `active` [match, seat]
        says who plays, if not all do.
        """
        if memory is None and self.memory_size:
            raise InputError("This policy has memory, and cannot play single steps. Use its `reset` and `act`.")
        memory = blank_memory(*observations.shape[:2], 0) if memory is None else memory
        moves = np.zeros((len(observations), len(self), self.spec.move_size), dtype=np.float32)
        for seat, rows in enumerate(self.rows(observations, active, memory)):
            chosen = self[seat].moves_by_memory(rows, memory[:, seat])
            moves[:, seat, : chosen.shape[1]] = chosen
        return moves

    def rows(self, observations: np.ndarray, active: np.ndarray | None, memory: np.ndarray) -> list[np.ndarray]:
        """For each seat, the rows [match, feature] that its encoder takes."""
        active, rows = np.ones(observations.shape[:2], dtype=bool) if active is None else active, []
        for seats in map(self.spec.seats_of, self.spec.groups):
            of_group = (array[:, seats.start : seats.stop] for array in (observations, active, memory))
            rows += list(self[seats.start].encoder.rows_of_team(*of_group).swapaxes(0, 1))
        return rows

    def _rows_by_name(self, observations: Any) -> list[tuple[str, Seat, np.ndarray]]:
        """As `rows`, for the agents that a dict has."""
        names = self.spec.seat_names
        if not isinstance(observations, Mapping) or not set(observations) <= set(names):
            plays = f"{' and '.join(map(describe_group, self.spec.groups))}. It " if self.spec.name == HFO else ""
            raise InputError(f"This team {plays}takes a dict of observations for {names}. One agent is policy[k].")
        by_seat = {names.index(name): self[names.index(name)]._checked(seen) for name, seen in observations.items()}
        if by_seat and self[0].encoder.alone is not self[0].encoder:
            matches = {len(rows) for rows in by_seat.values()} | ({len(self._heard)} if self._heard.size else set())
            if len(matches) > 1:
                raise InputError("All agents need as many observations, at each step until `reset`.")
            seen = np.zeros((matches.pop(), len(self), self.spec.row_size), dtype=np.float32)
            active = np.zeros(seen.shape[:2], dtype=bool)
            for seat, rows in by_seat.items():
                seen[:, seat, : rows.shape[1]], active[:, seat] = rows, True
            if not self._heard.size:
                self._heard = blank_memory(*active.shape, max(policy.encoder.heard_size for policy in self))
            of_all = self.rows(seen, active, self._heard)
            by_seat = {seat: of_all[seat] for seat in by_seat}
        return [(names[seat], self[seat], rows) for seat, rows in by_seat.items()]
