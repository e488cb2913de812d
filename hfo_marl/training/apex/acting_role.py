"""An actor's side of Ape-X: it plays, gives its episodes their first priorities, sends them and takes new weights."""

import dataclasses
import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from hfo_marl.distributed.exchange import ControlFlags
from hfo_marl.networks.packing import packed_size, unpack
from hfo_marl.replay.stores import StorePlan
from hfo_marl.training.apex.channel import POSITIONS, Answer, Call, Channel, progress_size, weights_of
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import CompletedStep
from hfo_marl.training.loop import INTERRUPTED, RankContext
from hfo_marl.training.reporting.episode_stats import Metrics
from hfo_marl.training.reporting.logbook import Positions
from hfo_marl.training.returns import with_returns

_BASE_EPSILON = 0.4
_CALL_SECONDS = 1.0  # the longest gap between calls, so that a stop gets through and silence means a hang
_RETRY_SECONDS = 0.03


def fixed_epsilon(index: int, acting_teams: int, alpha: float) -> float:
    return _BASE_EPSILON ** (1 + alpha * index / max(1, acting_teams - 1))


class ActingRole:
    def __init__(self, context: RankContext, plans: Sequence[StorePlan]) -> None:
        ranks = context.ranks
        self._context = context
        self._plans = plans
        self._channel = Channel(ranks.channels, ranks.team.rank, len(ranks.seats))
        self._epsilon = fixed_epsilon(ranks.team_index - 1, ranks.teams - 1, context.config.apex.alpha)
        self._outboxes: list[list[np.ndarray]] = [[] for _ in plans]
        self._version, self._weight_age = -1, 0
        self._called_at = 0.0
        self._told_to_stop = False

    def restore(self, saved_step: int) -> None:
        """An actor has no checkpoint."""

    def start(self, saved_step: int | None) -> None:
        """An actor starts new matches, and its learner says how far its logs had got."""
        context = self._context
        context.ranks.world.together(lambda: None)  # the learners open their logs
        steps, episode_count, seconds, *positions = self._call(Call(), [0.0] * progress_size(len(context.logbooks)))[1]
        counts = context.ranks.team.gather(np.array([steps, episode_count], dtype=np.int64))[0]
        context.counters.steps, context.counters.episodes = counts.tolist()
        context.stopwatch.by_phase[0] = seconds
        for logbook, saved in zip(context.logbooks, np.reshape(positions, (-1, POSITIONS)), strict=True):
            logbook.positions = Positions(*map(int, saved))
            logbook.open(context.counters.steps, may_be_shorter=True)
        context.decide_first_step(self._epsilon)

    def epsilon(self) -> float:
        return self._epsilon

    def flags(self) -> ControlFlags:
        return ControlFlags(interrupted=self._told_to_stop, due=time.monotonic() > self._called_at + _CALL_SECONDS)

    def learn(self) -> list[Metrics]:
        return [Metrics() for _ in self._plans]

    def keep(self, steps: Mapping[str, CompletedStep], flags: ControlFlags) -> None:
        for outbox, bundle, plan in zip(self._outboxes, self._context.bundles, self._plans, strict=True):
            outbox += with_returns(steps[bundle.group.name].finished, bundle, plan)

    def progress(self) -> dict[str, float]:
        return {"updates": self._version, "weight_age": self._weight_age}

    def review(self, earlier_step: int, flags: ControlFlags) -> str | None:
        context = self._context
        if flags.interrupted:
            return INTERRUPTED
        if flags.due or sum(map(len, self._outboxes[0])) >= context.config.apex.send_steps:
            batch = self._batch()
            context.stopwatch.lap("sample")
            context.ranks.team.together(lambda: self._hand_over(batch))
            context.stopwatch.lap("exchange")
        return None

    def save(self) -> None:
        for logbook in self._context.logbooks:
            logbook.sync()
        # If it leaves untold, its game is lost, and the learner should save too.
        self._call(Call(version=self._version, wants_stop=not self._told_to_stop, leaving=True), self._actor_progress())

    def finish(self, reason: str) -> str:
        return reason

    def _batch(self) -> np.ndarray:
        """Packs the outboxes into one message, which is empty if no episode has ended."""
        parts = list(map(self._emptied, self._outboxes, self._context.bundles, self._plans))
        counts = [len(rows) for rows in parts] if len(parts[0]) else []
        return np.concatenate([np.array(counts, dtype=np.float32), *(rows.ravel() for rows in parts)])

    @staticmethod
    def _emptied(outbox: list[np.ndarray], bundle: AgentBundle, plan: StorePlan) -> np.ndarray:
        """Empties the outbox into one array. An extra column has each transition's or window's TD error."""
        layout = plan.layout
        rows = np.concatenate([layout.empty(0), *outbox])
        drawable = [np.pad(plan.store_class.drawable(plan, episode), ((0, 1), (0, 0))) for episode in outbox]
        seats, steps = np.nonzero(np.concatenate([np.zeros((0, len(plan.learned_from))), *drawable]).T)
        indices = steps * layout.agents + np.array(plan.learned_from)[seats]
        outbox.clear()
        errors = np.zeros((*rows.shape[:2], 1), dtype=np.float32)
        for start in range(0, len(indices), plan.batch_size):
            part = indices[start : start + plan.batch_size]
            batch = plan.store_class.batch_at(plan, rows, part, np.ones(len(part), np.float32), bundle.mixes[0])
            errors.ravel()[batch.places] = bundle.agents[0].errors(batch)
        return np.concatenate([rows, errors], axis=2)

    def _hand_over(self, batch: np.ndarray) -> None:
        """Offers the batch until the learner has room for it. This back-pressure is what slows a fast actor down."""
        while True:
            call = Call(len(batch), self._version, self._context.interrupted())
            answer, _ = self._call(call, self._actor_progress(), batch)
            if answer.takes_batch or answer.stop or not len(batch):
                return
            time.sleep(_RETRY_SECONDS)

    def _actor_progress(self) -> list[float]:
        context = self._context
        positions = [
            position for logbook in context.logbooks for position in dataclasses.astuple(logbook.note_positions())
        ]
        return [context.counters.steps, context.counters.episodes, context.stopwatch.seconds, *positions]

    def _call(
        self, call: Call, actor_progress: list[float], batch: np.ndarray | None = None
    ) -> tuple[Answer, list[float]]:
        self._channel.send_words(call, actor_progress)
        words, kept_progress = self._channel.receive_words()
        answer = Answer(*words)
        if answer.takes_batch and batch is not None:
            self._channel.send(batch)
            self._weight_age = answer.version - self._version
        if answer.sends_weights:
            state = weights_of(self._context.bundles)
            like = {name: tensor.numpy(force=True) for name, tensor in state.items()}
            for name, array in unpack(self._channel.receive(packed_size(like)), like).items():
                state[name].copy_(torch.from_numpy(array))
            self._version = answer.version
        self._told_to_stop = bool(answer.stop)
        self._called_at = time.monotonic()
        return answer, kept_progress
