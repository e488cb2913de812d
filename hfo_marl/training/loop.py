"""The training loop. One serves every algorithm, back end and topology."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from hfo_marl.backends.servers import ServersLostError
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.game import rules
from hfo_marl.training.distributed.exchange import ControlFlags, start_exchange
from hfo_marl.training.distributed.ranks import Ranks
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.display import ProgressBar
from hfo_marl.training.reporting.logbook import Logbook
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.reporting.tally import count_step
from hfo_marl.training.rollout import Rollout
from hfo_marl.training.schedules import Counters, crossed

INTERRUPTED = "interrupted"
_CHECKSUM_EVERY = 64  # cycles


@dataclasses.dataclass
class RankContext:
    """The parts that every rank has. `assembly.py` builds them."""

    config: Config
    ranks: Ranks
    mind: AgentModules
    rollout: Rollout
    logbook: Logbook
    stopwatch: Stopwatch
    tallies: np.ndarray
    interrupted: Callable[[], bool]
    counters: Counters = dataclasses.field(default_factory=Counters)

    def take_first_turn(self, epsilon: float) -> None:
        self.rollout.begin(self.ranks.team.gather(self.rollout.first_turn(epsilon)))

    def state(self) -> State:
        playing = self.rollout.state()
        return {
            "counters": self.counters,
            "seconds": self.stopwatch.by_phase,
            "random": self.mind.setup.random,
            "networks": self.mind.state_dict(),
            "logs": self.logbook.state(),
            "playing": playing and {**playing, "tallies": self.tallies},
        }


class Role(Protocol):
    """What a rank does with its team's episodes: it learns from them, or it sends them to a rank that does."""

    def restore(self, saved_step: int) -> None:
        """Loads a checkpoint, and writes nothing."""

    def bring_up(self, saved_step: int | None) -> None:
        """Opens the logs, and gets ready for the next step. All ranks of the world call it."""

    def epsilon(self) -> float: ...

    def notice(self) -> ControlFlags:
        """What the ranks in lockstep must know of this one."""

    def learn(self) -> np.ndarray:
        """Makes the updates that are due, and returns the learner's sums."""

    def keep(self, episodes: list[np.ndarray], notice: ControlFlags) -> None: ...

    def progress(self) -> dict[str, float]:
        """Its own columns of progress.npy."""

    def review(self, earlier_step: int, notice: ControlFlags) -> str | None:
        """Does what is due between steps. Returns why to stop, if so: a limit's option, or INTERRUPTED."""

    def save(self) -> None: ...

    def finish(self, reason: str) -> str:
        """Returns the reason, or INTERRUPTED if a stop has cut the closing work short."""


def train(context: RankContext, role: Role, bar: ProgressBar) -> str:
    """Plays until the role has a reason to stop, saves, and returns that reason."""
    counters, ranks, stopwatch = context.counters, context.ranks, context.stopwatch
    stopwatch.restart()
    # A resumed run may be at its limit already.
    reason = role.review(counters.steps, start_exchange(ranks, np.zeros(1, np.float32), role.notice())()[1])
    cycles = itertools.count()
    while reason is None:
        earlier = counters.steps
        try:
            notice = _step(context, role, with_checksum=next(cycles) % _CHECKSUM_EVERY == 0)
        except ServersLostError:
            if ranks.world.size == ranks.team.size:  # other teams would not know to save
                role.save()
            raise
        if crossed(context.config.run.log_every, earlier, counters.steps):
            _log_progress(context, role)
        bar.update(counters, stopwatch.seconds, context.logbook.latest)
        stopwatch.lap("log")
        reason = role.review(earlier, notice)
    role.save()
    # The closing row and evaluation follow the checkpoint, so that a resumed run goes on as if it had not stopped.
    if counters.steps > context.logbook.last_progress_step:
        _log_progress(context, role)
    return role.finish(reason)


def _step(context: RankContext, role: Role, with_checksum: bool) -> ControlFlags:
    rollout, counters, stopwatch = context.rollout, context.counters, context.stopwatch
    turn = rollout.play(role.epsilon())
    own = role.notice()
    if context.ranks.agent == 0:  # it counts for its team
        status = turn[:, rollout.layout.width]
        ended = np.count_nonzero((status != rules.IN_GAME) & (status != rules.SERVER_DOWN))
        own = own._replace(steps=own.steps + len(turn), episodes=own.episodes + ended)
    if with_checksum:
        own = own._replace(checksum=rollout.connection.checksum() & 0xFFFFFF)
    wait = start_exchange(context.ranks, turn, own)
    stopwatch.lap("exchange")

    learning = role.learn()  # while the all-gather runs in the background
    turns, notice = wait()
    stopwatch.lap("exchange")

    played = rollout.absorb(turns)
    counters.steps += int(notice.steps)
    counters.episodes += int(notice.episodes)
    role.keep(played.finished, notice)
    stopwatch.lap("store")

    ended_rows = count_step(context.tallies, played.rows, rollout.kind_column, played.status, learning, counters.steps)
    context.logbook.add_step(played, ended_rows, counters.steps)
    return notice


def _log_progress(context: RankContext, role: Role) -> None:
    counters = context.counters
    context.logbook.add_progress(
        counters.steps, total_episodes=counters.episodes, epsilon=role.epsilon(), **role.progress()
    )
