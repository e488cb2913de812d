"""What the seats of one `AgentBundle` remember of the episodes that are under way."""

import dataclasses

import numpy as np

from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.intrinsic.episodic import EpisodicMemory, Visits
from hfo_marl.checkpointing import State
from hfo_marl.memories import blank_memory, carry_over
from hfo_marl.specs import IN_PLAY
from hfo_marl.training.bundle import AgentBundle


class SeatMemories:
    """The agent's memory and NGU's episodic one. Each has a row for each seat in each match, seat by seat."""

    def __init__(self, bundle: AgentBundle, matches: int) -> None:
        count = len(bundle.seats) * matches
        self.rows = blank_memory(count, bundle.memory_size)
        self._episodic = EpisodicMemory(count, bundle.spec.longest_episode) if bundle.has_episodic_memory else None
        self.are_in_use = bool(self.rows.size or self._episodic)
        self._agent, self._matches, self._dropped = bundle.recurrent_agent, matches, bundle.spec.dropped

    def placed(self, steps: Steps, seats: np.ndarray, matches: np.ndarray) -> Steps:
        """Adds each step's slot in the episodic memory. `seats` and `matches` say whose steps they are."""
        if self._episodic is None:
            return steps
        return dataclasses.replace(steps, visits=Visits(self._episodic, seats * self._matches + matches))

    def after_step(
        self, rewards: np.ndarray, was_active: np.ndarray, is_active: np.ndarray, status: np.ndarray
    ) -> None:
        """`status` is [match], and the others are [seat, match]."""
        goes_on = (was_active & is_active & (status == IN_PLAY)).ravel()
        ended = (was_active & (status != self._dropped)).ravel() & ~goes_on
        if self._agent and ended.any():
            self._agent.end_episodes(self.rows[ended], rewards.ravel()[ended])
        carry_over(self.rows, rewards.ravel(), goes_on)
        if self._episodic:
            self._episodic.forget(~goes_on)

    def state(self) -> State:
        state: State = {"rows": self.rows} if self.rows.size else {}
        return state | ({"episodic": self._episodic.state()} if self._episodic else {})
