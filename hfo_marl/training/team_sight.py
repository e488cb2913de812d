"""Shows a process's seats their teammates, for a network that sees the team."""

from collections.abc import Sequence

import numpy as np

from hfo_marl.agents.acting.team_encoder import TeamEncoder
from hfo_marl.distributed.group import RankGroup
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.tasks.game import Game, View
from hfo_marl.training.bundle import AgentBundle


class TeamSight:
    """A rank gets what a teammate makes its message from, as a listener's gradient must reach the speaker.

    A step late, that has come with the last step's all-gather. In the same step it takes an all-gather of its own.
    """

    def __init__(self, game: Game, bundles: Sequence[AgentBundle], layout: Layout, team: RankGroup) -> None:
        self._spec, self._held, self._layout, self._team = game.spec, game.seats, layout, team
        encoders = {bundle.group.name: bundle.setup.encoder for bundle in bundles}
        self._encoders = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, TeamEncoder)}

    def rows(self, view: View, last_step: np.ndarray, goes_on: np.ndarray | bool) -> np.ndarray:
        """[match, held seat, feature]. All ranks of the team must call it.

        `last_step` [match, seat, column] has all seats. It is of the same episode in the matches where `goes_on`.
        """
        seen = view.rows()
        if not self._encoders:
            return seen
        if any(encoder.delay for encoder in self._encoders.values()):
            heard = self._layout.observations(last_step)
            audible = (last_step[..., episodes.INACTIVE] == 0) & np.reshape(goes_on, (-1, 1))
        else:
            ours = np.concatenate([seen, ~view.inactive()[..., None]], axis=2, dtype=np.float32)
            gathered = np.concatenate(self._team.gather(ours), axis=1)
            heard, audible = gathered[..., :-1], gathered[..., -1] > 0
        rows = np.zeros((*seen.shape[:2], self._layout.features), dtype=np.float32)
        for group, seats in self._spec.split(self._held):
            encoder, everyone = self._encoders[group.name], self._spec.seats_of(group)
            held = slice(seats.start - self._held.start, seats.stop - self._held.start)
            within = range(seats.start - everyone.start, seats.stop - everyone.start)
            of_group = (array[:, everyone.start : everyone.stop] for array in (heard, audible))
            rows[:, held, : encoder.feature_count] = encoder.rows(seen[:, held], within, *of_group)
        return rows
