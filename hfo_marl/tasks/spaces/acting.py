"""Lets a stored team play a game of --env in a user's own loop."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.memories import blank_memory, carry_over
from hfo_marl.specs import GameSpec
from hfo_marl.tasks.spaces.observations import MASK
from hfo_marl.tasks.spaces.seats import FrameStacks, codecs_of, sight_type


class EpisodeActor:
    """Acts in one episode, as it remembers the last frames. It is built from a `TeamPolicy`'s members."""

    def __init__(self, spec: GameSpec, moves: Callable[..., np.ndarray], memory_size: int, sees_reward: bool) -> None:
        self._moves = moves
        self._sees_reward = sees_reward
        self._codecs = codecs_of(spec)
        self._seats = {codec.name: seat for seat, codec in enumerate(self._codecs)}
        self._sight_type = sight_type(spec)
        self._stacks = FrameStacks(spec, 1)
        self._memory = blank_memory(1, spec.seats, memory_size)
        self._acted = np.zeros((1, spec.seats), dtype=bool)  # at the last step

    def act(self, observations: Any, infos: Any, rewards: Any) -> Any:
        """Takes and gives dicts by agent, or tuples, or else the values of a lone agent."""
        if isinstance(observations, Mapping) and all(str(name) in self._seats for name in observations):
            return self._act(observations, infos, rewards or {})
        if len(self._seats) > 1 and isinstance(observations, tuple | list) and len(observations) == len(self._seats):
            earned = dict(zip(self._seats, np.broadcast_to(rewards, len(self._seats)), strict=True))
            return tuple(self._act(dict(zip(self._seats, observations, strict=True)), None, earned).values())
        if len(self._seats) > 1:
            raise InputError(f"This team takes a dict of observations for {list(self._seats)}.")
        (name,) = self._seats
        return self._act({name: observations}, None if infos is None else {name: infos}, {name: rewards})[name]

    def _act(self, observations: Mapping, infos: Mapping | None, rewards: Mapping) -> dict:
        sights, seats = np.zeros(1, self._sight_type), {name: self._seats[str(name)] for name in observations}
        for name, seat in seats.items():
            codec, info = self._codecs[seat], (infos or {}).get(name)
            if codec.mask_source == "info" and infos is None:
                raise InputError("This game has its action masks in its infos. Pass `infos=` to `act`.")
            if codec.mask_source == "method" and codec.observations.mask(None, info) is None:
                raise InputError(
                    f"This policy needs what the game's `action_masks()` gives for '{name}'. Pass it to `act` in its "
                    f"info: {{'{MASK}': mask}}."
                )
            try:
                codec.write(observations[name], info, sights[0], seat)
            except InputError as fault:
                raise InputError(f"'{name}' {fault}. Pass what the game gave, unchanged.") from None
            if self._sees_reward and self._acted[0, seat] and rewards.get(name) is None:
                raise InputError(
                    f"This policy sees its last reward, and got none for '{name}'. Pass `rewards=` to `act`, or call "
                    "`reset` if an episode begins."
                )
        self._stacks.push(sights, np.arange(1))
        earned = {str(name): reward or 0 for name, reward in rewards.items()}
        carry_over(self._memory, np.array([earned.get(name, 0) for name in self._seats]), self._acted)
        self._acted[0] = np.isin(np.arange(len(self._seats)), list(seats.values()))
        moves = self._moves(self._stacks.rows, self._memory, self._acted)[0]
        return {name: self._codecs[seat].actions.action(moves[seat]) for name, seat in seats.items()}
