"""The training loop. One serves every algorithm, game, back end and topology."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from hfo_marl.checkpointing import State, by_seat
from hfo_marl.config import Config
from hfo_marl.distributed.exchange import ControlFlags, Exchange, start_exchange
from hfo_marl.distributed.ranks import Ranks
from hfo_marl.errors import GameLostError
from hfo_marl.parts import Part, recorder_of
from hfo_marl.seeds import GLOBAL_GENERATORS
from hfo_marl.specs import IN_PLAY
from hfo_marl.tasks.task import Task
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import Collector, CompletedStep, StepMessage
from hfo_marl.training.reporting.display import ProgressBar
from hfo_marl.training.reporting.episode_stats import EpisodeStats, Metrics
from hfo_marl.training.reporting.logbook import Logbook
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.schedules import Counters, crossed

INTERRUPTED = "interrupted"
_CHECKSUM_EVERY = 64  # cycles
_CYCLES_APART = 16  # between exchanges, where each rank is a whole team and learns from rollouts


@dataclasses.dataclass
class RankContext:
    """The parts that every rank has. `build.py` builds them."""

    config: Config
    task: Task
    ranks: Ranks
    bundles: Sequence[AgentBundle]  # one for each set of weights in this process
    collector: Collector
    logbooks: Sequence[Logbook]  # one for each seat of this process
    episode_stats: Sequence[EpisodeStats]  # one for each seat too
    stopwatch: Stopwatch
    interrupted: Callable[[], bool]
    counters: Counters = dataclasses.field(default_factory=Counters)

    @property
    def logbook(self) -> Logbook:
        """The first seat's logbook, which on rank 0 also has the evaluations."""
        return self.logbooks[0]

    def for_each_seat(self, values: Sequence) -> list:
        """From one value for each of `bundles` to one for each seat."""
        return [value for bundle, value in zip(self.bundles, values, strict=True) for _ in bundle.seats]

    def decide_first_step(self, epsilon: float) -> None:
        chosen = self.collector.decide(epsilon).array
        self.collector.begin(self.ranks.team.gather(chosen).reshape(-1, *chosen.shape[1:]))

    def state(self) -> State:
        playing = self.collector.state()
        in_game = dict(self.collector.game.parts)
        # Popped, so that a game's part is saved only with its group's first bundle.
        parts = [in_game.pop(bundle.group.name, []) + bundle.parts for bundle in self.bundles]
        of_agents = [bundle.recurrent_agent.local_state() if bundle.recurrent_agent else {} for bundle in self.bundles]
        logged = [{name: sums for part in of_one for name, sums in recorder_of(part).sums.items()} for of_one in parts]
        return {
            "counters": self.counters,
            "seconds": self.stopwatch.by_phase,
            "global_random": GLOBAL_GENERATORS,
            **by_seat("random", [bundle.setup.random for bundle in self.bundles]),
            **by_seat("networks", [bundle.state_dict() for bundle in self.bundles]),
            **by_seat("statistics", [bundle.statistics for bundle in self.bundles]),
            **by_seat("optimizers", [bundle.optimizer_state for bundle in self.bundles]),
            **by_seat("agent", of_agents),
            **by_seat("logs", [logbook.state() for logbook in self.logbooks]),
            **by_seat("logged", logged),
            "playing": playing and playing | by_seat("tallies", [stats.sums for stats in self.episode_stats]),
        }


class Role(Protocol):
    """What a rank does with its team's episodes: it learns from them, or it sends them to a rank that does."""

    def restore(self, saved_step: int) -> None:
        """Loads a checkpoint, and writes nothing."""

    def start(self, saved_step: int | None) -> None:
        """Opens the logs, and gets ready for the next step. All ranks of the world call it."""

    def epsilon(self) -> float: ...

    def flags(self) -> ControlFlags:
        """This rank's control flags, for the next exchange."""

    def learn(self) -> Sequence[Metrics]:
        """Makes the updates that are due, and returns each learner's metrics."""

    def keep(self, steps: Mapping[str, CompletedStep], flags: ControlFlags) -> None:
        """Stores or queues the step that `Collector.absorb` returned, and notes the updates that it makes due."""

    def progress(self) -> dict[str, float]:
        """The role's columns of progress.npy."""

    def review(self, earlier_step: int, flags: ControlFlags) -> str | None:
        """Does what is due between steps. Returns why to stop, if so: a limit's option, or INTERRUPTED."""

    def save(self) -> None: ...

    def finish(self, reason: str) -> str:
        """Returns the reason, or INTERRUPTED if a stop has cut the closing work short."""


def train(context: RankContext, role: Role, bar: ProgressBar) -> str:
    """Plays until the role has a reason to stop, saves, and returns that reason."""
    counters, ranks, stopwatch = context.counters, context.ranks, context.stopwatch
    stopwatch.restart()
    # A resumed run may be at its limit already.
    reason = role.review(counters.steps, start_exchange(ranks, np.zeros(1, np.float32), role.flags())()[1])
    cycles, exchange = itertools.count(), Exchange(ranks, _cycles_per_exchange(context))
    while reason is None:
        earlier = counters.steps
        try:
            flags = _cycle(context, role, exchange, with_checksum=next(cycles) % _CHECKSUM_EVERY == 0)
        except GameLostError:
            role.save()
            raise
        if crossed(context.config.run.log_every, earlier, counters.steps):
            _log_progress(context, role)
        bar.update(counters, stopwatch.seconds, context.logbook.latest)
        stopwatch.lap("log")
        reason = role.review(earlier, flags)
    role.save()
    # The closing row and evaluation follow the checkpoint, so that a resumed run goes on as if it had not stopped.
    if counters.steps > context.logbook.last_progress_step:
        _log_progress(context, role)
    return role.finish(reason)


def _cycles_per_exchange(context: RankContext) -> int:
    """Each exchange makes all ranks wait for the slowest, which costs data-parallel PPO a tenth of its time."""
    ranks, by_rollouts = context.ranks, context.bundles[0].setup.rollout_plan is not None
    is_worth_it = by_rollouts and context.task.backend == "builtin"
    return _CYCLES_APART if is_worth_it and ranks.team.size == 1 < ranks.lockstep.size else 1


def _cycle(context: RankContext, role: Role, exchange: Exchange, with_checksum: bool) -> ControlFlags:
    """One step of all matches: play, exchange and meanwhile learn, store, log."""
    collector, counters, stopwatch = context.collector, context.counters, context.stopwatch
    message = _play(context, role, exchange)

    wait = exchange.start(message.array, _local_flags(context, role, message, with_checksum))
    stopwatch.lap("exchange")
    metrics = role.learn()  # while the all-gather runs in the background
    gathered, flags = wait()
    if flags.game_lost:
        raise _agreed_loss(context.ranks, None)
    stopwatch.lap("exchange")

    played = collector.absorb(gathered)
    counters.steps += int(flags.steps)
    counters.episodes += int(flags.episodes)
    role.keep(played, flags)
    stopwatch.lap("store")

    _log_step(context, played, metrics)
    return flags


def _play(context: RankContext, role: Role, exchange: Exchange) -> StepMessage:
    try:
        return context.collector.play(role.epsilon())
    except GameLostError as error:
        if context.ranks.lockstep.size == context.ranks.team.size:
            raise
        # The other teams must hear of it in order to save, and meanwhile they wait for this one's gradients.
        wait = exchange.start(context.collector.last_message.array, ControlFlags(game_lost=True))
        role.learn()
        wait()
        raise _agreed_loss(context.ranks, error) from error


def _local_flags(context: RankContext, role: Role, message: StepMessage, with_checksum: bool) -> ControlFlags:
    flags, game = role.flags(), context.collector.game
    if context.ranks.team.rank == 0:  # only one rank of a team counts its steps and episodes
        status = message.status[0]
        ended = np.count_nonzero((status != IN_PLAY) & (status != game.spec.dropped))
        flags = flags._replace(steps=flags.steps + len(status), episodes=flags.episodes + ended)
    return flags._replace(checksum=game.checksum() & 0xFFFFFF) if with_checksum else flags


def _log_step(context: RankContext, played: Mapping[str, CompletedStep], metrics: Sequence[Metrics]) -> None:
    total_steps = context.counters.steps
    seats = [(step, index) for step in played.values() for index in range(len(step.held))]
    for (step, index), stats, logbook, of_learner in zip(
        seats, context.episode_stats, context.logbooks, context.for_each_seat(metrics), strict=True
    ):
        rows = step.team.rows[:, step.held[index]]
        logged = stats.count(rows, step.statistics[index], step.status, of_learner, total_steps)
        logbook.add_step(rows[0], step.status[0], logged, total_steps)


def _agreed_loss(ranks: Ranks, error: GameLostError | None) -> GameLostError:
    """The first of the errors that the ranks' games have raised. All ranks in lockstep must call it."""
    message, exit_code = next(filter(None, ranks.lockstep.gather_json(error and (str(error), error.exit_code))))
    return GameLostError(message, exit_code, leads=ranks.lockstep.rank == 0)


def _log_progress(context: RankContext, role: Role) -> None:
    counters = context.counters
    shared = {"total_episodes": counters.episodes, "epsilon": role.epsilon(), **role.progress()}
    shared |= context.collector.game.progress()
    in_game = {group: _take_means(parts) for group, parts in context.collector.game.parts.items()}
    by_bundle = [in_game.get(bundle.group.name, {}) | _take_means(bundle.parts) for bundle in context.bundles]
    for logbook, means in zip(context.logbooks, context.for_each_seat(by_bundle), strict=True):
        logbook.add_progress(counters.steps, shared | means)


def _take_means(parts: Sequence[Part]) -> dict[str, float]:
    return {name: mean for part in parts for name, mean in recorder_of(part).take_means().items()}
