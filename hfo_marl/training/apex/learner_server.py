"""A learner's side of Ape-X. A thread for each acting team answers it, so that the learner waits for none."""

import collections
import dataclasses
import math
import threading
import time
from collections.abc import Iterator, Sequence

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.distributed.ranks import Ranks
from hfo_marl.networks.packing import pack
from hfo_marl.replay import episodes
from hfo_marl.replay.stores import StorePlan
from hfo_marl.training.apex.channel import Answer, Call, Channel, progress_size, weights_of
from hfo_marl.training.bundle import AgentBundle

_PUBLISH_SECONDS = 0.05
_DISMISS_SECONDS = 5.0  # well within torchrun's grace time


@dataclasses.dataclass
class _ActorProgress:
    by_team: dict[str, list[float]] = dataclasses.field(default_factory=dict)


class LearnerServer:
    """Holds at most one batch for each team. A team whose batch is still here is told to wait."""

    def __init__(
        self, config: Config, ranks: Ranks, bundles: Sequence[AgentBundle], plans: Sequence[StorePlan]
    ) -> None:
        self.stop_requested = False
        self._plans = plans
        self._seats = len(ranks.seats)
        self._bundles = bundles
        self._steps_per_update = config.apex.actor_steps_per_update
        self._most_credit = self._credit = float(config.apex.send_steps * ranks.teams)
        self._inbox: collections.deque[tuple[int, np.ndarray]] = collections.deque()
        self._waiting: set[int] = set()
        self._progress = _ActorProgress()
        self._totals = [0, 0]
        self._updates = 0
        self._published: tuple[int, np.ndarray] = (-1, np.zeros(0))
        self._published_at = 0.0
        self._dismissed = False
        self._errors: list[BaseException] = []
        self._threads = [
            threading.Thread(
                target=self._attend,
                args=(team, Channel(ranks.channels, team * ranks.team.size + ranks.team.rank, self._seats)),
                daemon=True,
            )
            for team in range(1, ranks.teams)
        ]

    def open(self, updates: int) -> None:
        self._updates = updates
        self._publish()
        for team in range(1, len(self._threads) + 1):  # now, as a dict must not grow while a checkpoint reads it
            self._progress.by_team.setdefault(str(team), [0.0] * progress_size(self._seats))
        for thread in self._threads:
            thread.start()

    def deliver(self, updates: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yields a learner's index, an episode and its first errors, up to --actor-steps-per-update for each update."""
        if self._errors:
            raise self._errors[0]
        self._credit = min(self._most_credit, self._credit + (updates - self._updates) * self._steps_per_update)
        self._updates = updates
        if updates > self._published[0] and time.monotonic() > self._published_at + _PUBLISH_SECONDS:
            self._publish()
        while self._inbox and self._credit > 0:
            team, batch = self._inbox.popleft()
            self._waiting.remove(team)
            for learner, rows in enumerate(self._by_learner(batch)):
                while len(rows):
                    steps = int(rows[0, 0, episodes.STEPS_LEFT])
                    errors = rows[:steps, self._plans[learner].learned_from, -1].T.ravel()
                    yield learner, rows[: steps + 1, :, :-1], errors
                    ends, rows = rows[steps, 0, episodes.TRUNCATED] != episodes.GOES_ON, rows[steps + 1 :]
                    if learner == 0:  # the others get the same episodes
                        self._credit -= steps
                        self._totals = [self._totals[0] + steps, self._totals[1] + int(ends)]

    def take_totals(self) -> list[int]:
        """The steps and the episodes that have been delivered since the last call."""
        totals, self._totals = self._totals, [0, 0]
        return totals

    def dismiss(self) -> None:
        """Tells the actors to stop, and gives them a moment to say how far their logs got."""
        self._dismissed = True
        deadline = time.monotonic() + _DISMISS_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def close(self) -> None:
        for thread in self._threads:
            thread.join()

    def state(self) -> State:
        return {"bookmarks": self._progress}

    def _by_learner(self, batch: np.ndarray) -> Iterator[np.ndarray]:
        start = len(self._plans)
        for count, plan in zip(batch[:start], self._plans, strict=True):
            shape = int(count), plan.layout.agents, plan.layout.width + 1
            yield batch[start : (start := start + math.prod(shape))].reshape(shape)

    def _publish(self) -> None:
        # A new array each time: a thread may still be sending the last.
        state = weights_of(self._bundles)
        self._published = self._updates, pack({name: tensor.numpy(force=True) for name, tensor in state.items()})
        self._published_at = time.monotonic()

    def _attend(self, team: int, channel: Channel) -> None:
        try:
            while self._answer(team, channel):
                pass
        except BaseException as error:
            self._errors.append(error)

    def _answer(self, team: int, channel: Channel) -> bool:
        words, actor_progress = channel.receive_words()
        call, (version, weights) = Call(*words), self._published
        if call.version >= 0:  # an actor's first call has no progress to report, and fetches the saved one
            self._progress.by_team[str(team)] = actor_progress
        self.stop_requested |= bool(call.wants_stop)
        takes_batch = call.size > 0 and team not in self._waiting
        sends_weights = version > call.version and (takes_batch or call.size == 0) and not call.leaving
        answer = Answer(takes_batch, sends_weights, version, self._dismissed)
        channel.send_words(answer, self._progress.by_team[str(team)])
        if takes_batch:
            self._waiting.add(team)
            self._inbox.append((team, channel.receive(call.size)))
        if sends_weights:
            channel.send(weights)
        return not call.leaving
