"""Plays a process's seats, and assembles the team's episodes from what the ranks exchange."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hfo_marl.checkpointing import State, by_seat
from hfo_marl.distributed.group import RankGroup
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.frames import Frames
from hfo_marl.replay.unfinished import UnfinishedEpisodes, UnfinishedImages
from hfo_marl.specs import IN_PLAY
from hfo_marl.tasks.game import Game, View
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.curiosity import steps_between
from hfo_marl.training.layouts import AnyPlan, frames_of
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.seat_memories import SeatMemories
from hfo_marl.training.team_sight import TeamSight

_RESULTS = slice(episodes.REWARD, episodes.INTRINSIC + 1)


def _absences(view: View) -> np.ndarray:
    """[seat, match]: an episode's INACTIVE column."""
    return (
        view.inactive().T if view.cut_short is None else np.where(view.cut_short, episodes.CUT_SHORT, view.inactive()).T
    )


class StepMessage:
    """What some seats' last actions brought, what they see now, and what they will do next.

    Sending all three at once takes one all-gather a step. The parts are views of one array [seat, match, column].
    """

    def __init__(self, layout: Layout, array: np.ndarray) -> None:
        self.array = array
        self.rows = array[..., : layout.width]  # an episode's columns: the last step's rewards, and the next step
        self.status = array[..., layout.width]
        # How the last step left the seat. It differs from the next step if an episode has ended.
        self.last_inactive = array[..., layout.width + 1]
        self.last_observations = array[..., layout.width + 2 : layout.width + 2 + layout.features]
        # What the seat would have done after a time-out. It has no columns unless a critic sees teammates' actions.
        self.last_actions = array[..., layout.width + 2 + layout.features :]

    @classmethod
    def empty(cls, layout: Layout, seats: int, matches: int, with_last_actions: bool = False) -> "StepMessage":
        columns = layout.width + 2 + layout.features + layout.action_size * with_last_actions
        return cls(layout, np.zeros((seats, matches, columns), dtype=np.float32))


class TeamStep(NamedTuple):
    """One step in every match, of all seats or of one group's."""

    rows: np.ndarray  # [match, seat, column], laid out as in an episode
    last_observations: np.ndarray  # [match, seat, feature]: after the step, and of the same episode
    last_inactive: np.ndarray  # [match, seat], likewise
    earlier_intrinsic: np.ndarray  # [match, seat]: the intrinsic rewards of the episode's step before
    ended: np.ndarray  # [match]
    truncated: np.ndarray  # [match]

    @classmethod
    def empty(cls, layout: Layout, *shape: int) -> "TeamStep":
        by_seat = (*shape, layout.agents)
        observations = np.zeros((*by_seat, layout.features), dtype=np.float32)
        return cls(
            layout.empty(*shape), observations, *np.zeros((2, *by_seat), np.float32), *np.zeros((2, *shape), bool)
        )


class CompletedStep(NamedTuple):
    """A completed step, for learners and logs. The next step overwrites its arrays, except for `finished`."""

    team: TeamStep
    status: np.ndarray  # [match]
    finished: list[np.ndarray]  # the episodes and pieces that ended, each [step, seat, column], if a replay takes them
    held: range  # the seats of this process, which the following are about
    statistics: np.ndarray  # [seat, match, statistic]
    true_states: np.ndarray | None  # [match, seat, number], if the game shows them
    last_true_states: np.ndarray | None


class GroupSlice:
    """One group's part of the arrays that have all seats, in the group's own layout and with its seats from 0."""

    def __init__(self, seats: range, layout: Layout, whole: Layout, frames: Frames | None = None) -> None:
        self.seats = seats
        self._places = slice(seats.start, seats.stop)
        self._layout, self._whole = layout, whole
        self._of_episodes = GroupSlice(seats, layout.stored_as(frames), whole.stored_as(frames)) if frames else self

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """Takes [step or match, seat, column]."""
        layout, of_group = self._layout, rows[:, self._places]
        if layout.features == self._whole.features:
            return of_group[..., : layout.width]
        return self._whole.with_observations(of_group, layout.observations(of_group))[..., : layout.width]

    def part_of(self, played: CompletedStep) -> CompletedStep:
        if self._layout == self._whole:
            return played
        team, places, held = played.team, self._places, played.held
        start, stop = max(held.start, places.start), min(held.stop, places.stop)
        among_held = slice(start - held.start, stop - held.start)
        step = team._replace(
            rows=self.rows(team.rows),
            last_observations=team.last_observations[:, places, : self._layout.features],
            last_inactive=team.last_inactive[:, places],
            earlier_intrinsic=team.earlier_intrinsic[:, places],
        )
        return CompletedStep(
            step,
            played.status,
            [self._of_episodes.rows(episode) for episode in played.finished],
            range(start - places.start, stop - places.start),
            played.statistics[among_held],
            None if played.true_states is None else played.true_states[:, among_held],
            None if played.last_true_states is None else played.last_true_states[:, among_held],
        )


class Collector:
    """The acting half of the loop. Each cycle calls `play`, all-gathers its message, and gives the result to `absorb`.

    `layout` is that of all seats' steps. `plan` is any learner's, as they all keep episodes or all do not.
    """

    def __init__(
        self,
        game: Game,
        bundles: Sequence[AgentBundle],
        layout: Layout,
        plan: AnyPlan,
        stopwatch: Stopwatch,
        team: RankGroup,
    ) -> None:
        self.layout, frames = layout, frames_of(game.spec)
        self._slices = {
            bundle.group.name: GroupSlice(game.spec.seats_of(bundle.group), bundle.layout, layout, frames)
            for bundle in bundles
        }
        self.game = game
        self._bundles = bundles
        self._stopwatch = stopwatch
        self._sight = TeamSight(game, bundles, layout, team)
        self._held = slice(game.seats.start, game.seats.stop)
        matches = len(game.view.observations)
        self._unfinished = None
        if plan.longest_stretch:
            unfinished_class = UnfinishedImages if frames else UnfinishedEpisodes
            self._unfinished = unfinished_class(layout.stored_as(frames), matches, plan.longest_stretch)
        self._episode_numbers = np.arange(matches)
        self._truncations = np.array(game.spec.truncations)[:, None]
        self._rows = self.layout.empty(matches)  # the team's step that is about to be played
        self._earlier_intrinsic = np.zeros((matches, game.spec.seats), dtype=np.float32)
        self._keeps_last_actions = bundles[0].setup.options.central_critic and self._unfinished is not None
        # Two take turns, as the rows may be a view of the last one while the next is written.
        self._message, self._earlier_message = (
            StepMessage.empty(self.layout, len(game.seats), matches, self._keeps_last_actions) for _ in range(2)
        )
        self._local_results: tuple = ()
        self._memories = [SeatMemories(bundle, matches) for bundle in bundles]

    @property
    def last_message(self) -> StepMessage:
        return self._message

    def decide(self, epsilon: float, goes_on: np.ndarray | bool = False) -> StepMessage:
        """Chooses the next actions of this process's seats. `goes_on` [match] says where no episode begins."""
        view, layout, rows = self.game.view, self.layout, self._message.rows
        layout.observations(rows)[:] = self._sight.rows(view, self._rows, goes_on).swapaxes(0, 1)
        rows[..., episodes.INACTIVE] = _absences(view)
        if layout.state_size and view.true_states is not None:
            layout.states(rows)[:] = view.true_states.swapaxes(0, 1)
        for bundle, memories in zip(self._bundles, self._memories, strict=True):
            of_bundle = rows[self._among_held(bundle)]
            features, action_size = bundle.layout.features, bundle.layout.action_size
            observations = layout.observations(of_bundle)[..., :features].reshape(-1, features)
            active = of_bundle[..., episodes.INACTIVE].ravel() == 0
            numbers = np.tile(self._episode_numbers, len(of_bundle))
            chosen = bundle.act_where(active, observations, epsilon, numbers, memories.rows)
            layout.actions(of_bundle)[..., :action_size] = chosen.reshape(*of_bundle.shape[:2], -1)
        self._stopwatch.lap("act")
        return self._message

    def begin(self, gathered: np.ndarray) -> None:
        """Sets up the next step from the array of the whole team's `StepMessage`, which it keeps."""
        self._rows = StepMessage(self.layout, gathered).rows.swapaxes(0, 1)

    def play(self, epsilon: float) -> StepMessage:
        """Plays the step that the team has decided on, and decides on the next."""
        self._message, self._earlier_message = self._earlier_message, self._message
        message, true_states = self._message, self.game.view.true_states
        step = self.game.step(self.layout.actions(self._rows))
        message.rows[..., episodes.REWARD] = step.earned(self._rows[:, self._held, episodes.INACTIVE] > 0).T
        message.status[:] = step.status
        message.last_inactive[:] = _absences(step.after)
        message.last_observations[:] = self._sight.rows(step.after, self._rows, True).swapaxes(0, 1)
        self._local_results = step.statistics.swapaxes(0, 1), true_states, step.after.true_states
        self._stopwatch.lap("simulate")
        for bundle, memories in zip(self._bundles, self._memories, strict=True):
            if bundle.intrinsic is not None:
                self._add_intrinsic_rewards(bundle, memories, step.status)
            if memories.are_in_use:
                places = self._among_held(bundle)
                active = self._rows[:, self._held, episodes.INACTIVE].T[places] == 0
                memories.after_step(step.rewards.T[places], active, message.last_inactive[places] == 0, step.status)
        if self._keeps_last_actions:
            self._choose_last_actions(step.status, epsilon)
        self._episode_numbers += step.status != IN_PLAY
        self.decide(epsilon, step.status == IN_PLAY)
        if len(self.game.seats) == self.game.spec.seats:  # all moves are known, so the game can start on them
            self.game.start_step(self.layout.actions(message.rows).swapaxes(0, 1))
        return message

    def absorb(self, gathered: np.ndarray) -> dict[str, CompletedStep]:
        """Takes the array of the whole team's message, which completes the last step and sets up the next.

        Returns that step by the name of each group that this process has seats of, as if the group played alone.
        """
        message = StepMessage(self.layout, gathered)
        self._rows[:, :, _RESULTS] = message.rows[:, :, _RESULTS].swapaxes(0, 1)
        status = message.status.max(axis=0).astype(np.int32)
        ended, truncated = self._endings(status)
        last = message.last_observations.swapaxes(0, 1), message.last_inactive.T
        step = TeamStep(self._rows, *last, self._earlier_intrinsic, ended, truncated)
        self._earlier_intrinsic = np.where((status != IN_PLAY)[:, None], 0, self._rows[..., episodes.INTRINSIC])
        self.begin(gathered)
        finished = self._finished_episodes(step, status, message)
        played = CompletedStep(step, status, finished, self.game.seats, *self._local_results)
        return {name: group.part_of(played) for name, group in self._slices.items()}

    def state(self) -> State:
        """The matches and their steps under way, or nothing if the game cannot be saved: episodes then start anew."""
        state: State = {"rows": self._rows, "episode_numbers": self._episode_numbers}
        state |= by_seat("memories", [memories.state() for memories in self._memories])
        if self._unfinished:
            state["unfinished"] = self._unfinished.state()
        else:
            state["earlier_intrinsic"] = self._earlier_intrinsic
        return (matches := self.game.state()) and matches | state

    def after_restoring(self) -> None:
        if self._unfinished:
            self._earlier_intrinsic = self._unfinished.last_intrinsic_rewards()

    def _choose_last_actions(self, status: np.ndarray, epsilon: float) -> None:
        """A centralized critic's value after a time-out depends on what the teammates would have done there."""
        message, is_truncated = self._message, self._is_truncated(status)
        message.last_actions[:] = 0
        for bundle in self._bundles if is_truncated.any() else ():
            places, layout = self._among_held(bundle), bundle.layout
            seats, matches = np.nonzero((message.last_inactive[places] == 0) & is_truncated)
            if len(matches):
                seen = message.last_observations[places][seats, matches, : layout.features]
                chosen = bundle.act(seen, epsilon, self._episode_numbers[matches])
                message.last_actions[places][seats, matches, : layout.action_size] = chosen

    def _finished_episodes(self, step: TeamStep, status: np.ndarray, message: StepMessage) -> list[np.ndarray]:
        if not self._unfinished:
            return []
        self._unfinished.add(step.rows)
        if not len(ended := np.flatnonzero(step.ended)):
            return []
        taken = map(self._unfinished.take, ended.tolist(), self._last_rows(step, status, message, ended))
        return [
            episode for episode, ending in zip(taken, status[ended], strict=True) if ending != self.game.spec.dropped
        ]

    def _last_rows(self, step: TeamStep, status: np.ndarray, message: StepMessage, ended: np.ndarray) -> np.ndarray:
        """[match, seat, column]: what the last step of each episode or piece that has `ended` led to."""
        layout, rows = self.layout, self.layout.empty(len(ended))
        layout.observations(rows)[:] = step.last_observations[ended]
        rows[..., episodes.INACTIVE] = step.last_inactive[ended]
        rows[..., episodes.TRUNCATED] = np.where(status == IN_PLAY, episodes.GOES_ON, step.truncated)[ended, None]
        if layout.state_size:
            layout.states(rows)[:] = self._local_results[-1][ended]
        if self._keeps_last_actions:  # a piece's are those that begin the next
            actions = np.where((status == IN_PLAY)[:, None], layout.actions(message.rows), message.last_actions)
            layout.actions(rows)[:] = actions[:, ended].swapaxes(0, 1)
        return rows

    def _among_held(self, bundle: AgentBundle) -> slice:
        first = self._slices[bundle.group.name].seats[bundle.seats.start] - self._held.start
        return slice(first, first + len(bundle.seats))

    def _endings(self, status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[match]: whether this step ends an episode or a piece, and whether its return is then bootstrapped."""
        is_longest = self._unfinished is not None and self._unfinished.lengths + 1 == self._unfinished.max_steps
        cut = (status == IN_PLAY) & is_longest
        return cut | (status != IN_PLAY), cut | self._is_truncated(status)

    def _is_truncated(self, status: np.ndarray) -> np.ndarray:
        return (status == self._truncations).any(axis=0)

    def _add_intrinsic_rewards(self, bundle: AgentBundle, memories: SeatMemories, status: np.ndarray) -> None:
        message = StepMessage(self.layout, self._message.array[self._among_held(bundle)])
        message.rows[..., episodes.INTRINSIC] = 0
        group = self._slices[bundle.group.name]
        rows = group.rows(self._rows)
        active = np.nonzero(rows[:, bundle.seats.start : bundle.seats.stop, episodes.INACTIVE].T == 0)
        offsets, matches = active
        if not len(matches):
            return
        steps = steps_between(
            bundle,
            bundle.layout,
            rows[matches],
            agents=bundle.seats.start + offsets,
            rewards=message.rows[offsets, matches, episodes.REWARD],
            after=(message.last_observations[active][:, : bundle.layout.features], message.last_inactive[active]),
            ending=(status[matches] != IN_PLAY, self._is_truncated(status[matches])),
            earlier_intrinsic=self._earlier_intrinsic[matches, group.seats.start : group.seats.stop],
        )
        steps = memories.placed(steps, offsets, matches)
        message.rows[offsets, matches, episodes.INTRINSIC] = bundle.intrinsic_rewards(steps)
