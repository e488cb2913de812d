"""The agents of one side in a batch of matches: what they see, how they act and what they earn."""

import numpy as np

from hfo_marl.envs.action_forms import action_form
from hfo_marl.envs.observations import SideFeatures
from hfo_marl.envs.settings import EnvSettings
from hfo_marl.game.controls import Controls
from hfo_marl.game.rewards import Transition
from hfo_marl.game.spec import is_low_level_offense
from hfo_marl.parts import build
from hfo_marl.specs import GroupSpec


class Side:
    """One side's agents. Its rows are [match, agent], flattened, but the arrays that it is given hold both sides."""

    seen: SideFeatures  # what its agents act on next

    def __init__(self, group: GroupSpec, seats: range, matches: int, action_set: str, settings: EnvSettings) -> None:
        self.group, self.agents, self.seats = group, group.seats, slice(seats.start, seats.stop)
        self.controls = Controls(group)
        aimed = settings.kicks == "aimed" and is_low_level_offense(group)
        self.form = action_form(settings.action_form, action_set, self.controls, aimed)
        self._inputs = settings.inputs
        # The tuple's directions are upstream's, which mirrored inputs would turn the wrong way.
        self._mirrored = settings.inputs == "compact" and settings.action_form != "tuple"
        self._size = group.observations.size
        self._reward = build(settings.reward_class(), {}, matches * len(seats))

    def see(self, observations: np.ndarray) -> None:
        features = observations[:, self.seats, : self._size].copy().reshape(-1, self._size)
        self.seen = SideFeatures(features, self.controls, self._inputs, self._mirrored)

    def forget_episodes(self, matches: np.ndarray) -> None:
        self._reward.memory[matches.repeat(len(self.agents))] = 0

    def rewards(self, observations: np.ndarray, status: np.ndarray, on_ball: np.ndarray) -> np.ndarray:
        """Sees the step's result, and returns its rewards [row]."""
        before = self.seen.features
        self.see(observations)
        statuses, holders = status.repeat(len(self.agents)), on_ball[:, self.seats].ravel()
        return self._reward(Transition(before, self.seen.features, statuses, holders, self.group))
