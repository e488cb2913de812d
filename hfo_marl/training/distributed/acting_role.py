"""An actor's side of Ape-X: it plays, gives its episodes their first priorities, sends them and takes new weights."""

import dataclasses
import time

import numpy as np
import torch

from hfo_marl.replay import episodes
from hfo_marl.replay.buffer import places_of, transitions
from hfo_marl.training.distributed.channel import PROGRESS_SIZE, Answer, Call, Channel, acting_tensors
from hfo_marl.training.distributed.exchange import ControlFlags
from hfo_marl.training.learner import LEARNING_SUMS, Storage, prepared
from hfo_marl.training.loop import INTERRUPTED, RankContext
from hfo_marl.training.reporting.logbook import Positions

_BASE_EPSILON = 0.4
_CALL_SECONDS = 1.0  # at the most between calls, so that a stop gets through and silence means a hang
_RETRY_SECONDS = 0.03


def fixed_epsilon(index: int, acting_teams: int, alpha: float) -> float:
    return _BASE_EPSILON ** (1 + alpha * index / max(1, acting_teams - 1))


class ActingRole:
    def __init__(self, context: RankContext, storage: Storage) -> None:
        ranks = context.ranks
        self._context = context
        self._storage = storage
        self._line = Channel(ranks.lines, ranks.agent)
        self._epsilon = fixed_epsilon(ranks.team_index - 1, ranks.teams - 1, context.config.apex.alpha)
        self._tensors = acting_tensors(context.mind)
        self._outbox: list[np.ndarray] = []
        self._version, self._weight_age = -1, 0
        self._called_at = 0.0
        self._told_to_stop = False

    def restore(self, saved_step: int) -> None:
        """An actor has no checkpoint."""

    def bring_up(self, saved_step: int | None) -> None:
        """An actor starts new matches, and its learner says how far its logs had got."""
        context = self._context
        context.ranks.world.together(lambda: None)  # the learners open their logs
        steps, episode_count, seconds, *positions = self._call(Call(), [0.0] * PROGRESS_SIZE)[1]
        counts = context.ranks.team.gather(np.array([steps, episode_count], dtype=np.int64))[0]
        context.counters.steps, context.counters.episodes = counts.tolist()
        context.stopwatch.by_phase[0] = seconds
        context.logbook.positions = dataclasses.replace(Positions(*map(int, positions)), states=0)
        context.logbook.open(context.counters.steps, may_be_shorter=True)
        context.take_first_turn(self._epsilon)

    def epsilon(self) -> float:
        return self._epsilon

    def notice(self) -> ControlFlags:
        return ControlFlags(interrupted=self._told_to_stop, due=time.monotonic() > self._called_at + _CALL_SECONDS)

    def learn(self) -> np.ndarray:
        return np.zeros(LEARNING_SUMS)

    def keep(self, episodes: list[np.ndarray], notice: ControlFlags) -> None:
        self._outbox += [prepared(episode, self._context.mind, self._storage) for episode in episodes]

    def progress(self) -> dict[str, float]:
        return {"updates": self._version, "weight_age": self._weight_age}

    def review(self, earlier_step: int, notice: ControlFlags) -> str | None:
        context = self._context
        if notice.interrupted:
            return INTERRUPTED
        if notice.due or sum(map(len, self._outbox)) >= context.config.apex.send_steps:
            batch = self._batch()
            context.stopwatch.lap("sample")
            context.ranks.team.together(lambda: self._hand_over(batch))
            context.stopwatch.lap("exchange")
        return None

    def save(self) -> None:
        self._context.logbook.sync()
        self._call(Call(version=self._version, leaving=True), self._bookmark())

    def finish(self, reason: str) -> str:
        return reason

    def _batch(self) -> np.ndarray:
        """The outbox's episodes in a row, with each transition's error in one more column."""
        layout, mind, options = self._storage.layout, self._context.mind, self._context.config.learning
        rows = np.concatenate([layout.empty(0), *self._outbox])
        self._outbox.clear()
        errors = np.zeros((*rows.shape[:2], 1), dtype=np.float32)
        steps = np.flatnonzero(rows[:, 0, episodes.STEPS_LEFT])
        places = places_of(steps, layout.agents, np.array(self._storage.learned_from))
        for start in range(0, len(places), options.batch_size):
            part = places[start : start + options.batch_size]
            batch = transitions(layout, rows, part, np.ones(len(part)), options.n_step, options.discount, mind.mixes[0])
            errors.ravel()[part] = mind.agents[0].errors(batch)
        return np.concatenate([rows, errors], axis=2)

    def _hand_over(self, batch: np.ndarray) -> None:
        """Waits for as long as the learner has no room, which is what holds a fast actor back."""
        while True:
            call = Call(len(batch), self._version, self._context.interrupted())
            answer, _ = self._call(call, self._bookmark(), batch)
            if answer.takes_batch or answer.stop or not len(batch):
                return
            time.sleep(_RETRY_SECONDS)

    def _bookmark(self) -> list[float]:
        context = self._context
        positions = dataclasses.astuple(context.logbook.note_positions())
        return [context.counters.steps, context.counters.episodes, context.stopwatch.seconds, *positions]

    def _call(self, call: Call, bookmark: list[float], batch: np.ndarray | None = None) -> tuple[Answer, list[float]]:
        self._line.send_words(call, bookmark)
        words, kept_bookmark = self._line.receive_words()
        answer = Answer(*words)
        if answer.takes_batch and batch is not None:
            self._line.send(batch)
            self._weight_age = answer.version - self._version
        if answer.sends_weights:
            sizes = [tensor.numel() for tensor in self._tensors]
            for tensor, values in zip(
                self._tensors, torch.from_numpy(self._line.receive(sum(sizes))).split(sizes), strict=True
            ):
                tensor.copy_(values.view_as(tensor))
            self._version = answer.version
        self._told_to_stop = bool(answer.stop)
        self._called_at = time.monotonic()
        return answer, kept_bookmark
