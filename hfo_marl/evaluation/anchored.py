"""Evaluates self-play against *anchors*, the scripted teams. They stay the same while the pools move."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hfo_marl.evaluation.episodes import Evaluation
from hfo_marl.evaluation.periodic import PeriodicEvaluator, Seeds
from hfo_marl.seeds import Stream


class AnchoredEvaluator(PeriodicEvaluator):
    """Each side has a best policy of its own, by its mean score against the other side's anchors.

    A summary is the first side's, and has the second side's under that side's name.
    """

    def evaluate(self, step: int, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        weights, spec, record = self._weights(), self._task.spec, self.record
        if (summaries := self._both_sides(weights, Stream.PERIODIC_EVALUATION, (step, step), give_up)) is None:
            return None
        second = spec.groups[1].name
        best = [record.best, record.best[second]] if record.best else summaries.copy()
        self._keep_if_better_measured(summaries[0])
        for side, group in enumerate(spec.groups):
            if summaries[side]["score"] >= best[side]["score"]:
                seats = spec.seats_of(group)
                best[side], self._best_weights[seats] = summaries[side], weights[seats]
        record.best = best[0] | {second: best[1]}
        record.best_step, record.best_score, record.last_step = best[0]["step"], best[0]["score"], step
        self._save_best()
        return summaries[0] | {second: summaries[1]}

    def evaluate_best(self, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        best, second = self.record.best, self._task.spec.groups[1].name
        assert best is not None
        summaries = self._both_sides(
            self._best_weights, Stream.BEST_POLICY, (best["step"], best[second]["step"]), give_up
        )
        return None if summaries is None else summaries[0] | {second: summaries[1]}

    def describe_best(self, summary: dict[str, Any]) -> str:
        lines = []
        for side, verb in ((summary, "scores"), (summary[self._task.spec.groups[1].name], "lets in")):
            rates = ", ".join(f"{name} {rate:.3f}" for name, rate in side["anchors"].items())
            lines.append(f"Best {side['side']}, from step {side['step']:,}, {verb} against: {rates}.")
        return "\n".join(lines)

    def _about_best(self) -> dict[str, Any]:
        second = self._task.spec.groups[1].name
        return {f"{second}_step": self.record.best[second]["step"]} if self.record.best else {}

    def _both_sides(
        self, weights: np.ndarray, stream: Stream, steps: tuple[int, int], give_up: Callable[[], bool]
    ) -> list[dict[str, Any]] | None:
        summaries = []
        for side, step in enumerate(steps):
            if (summary := self._against_anchors(weights, (stream, step), give_up, side)) is None:
                return None
            summaries.append(summary)
        return summaries

    def _against_anchors(
        self, weights: np.ndarray, seeds: Seeds, give_up: Callable[[], bool], side: int
    ) -> dict[str, Any] | None:
        task, results = self._task, {}
        anchors = task.scripts(task.spec.groups[1 - side])
        for name, number in anchors.items():
            episodes = -(-self._config.run.eval_episodes // len(anchors))
            scripts = [number, -1] if side else [-1, number]
            if (result := self._play(task.for_evaluation(), weights, seeds, give_up, episodes, scripts)) is None:
                return None
            results[name] = result
        whole = Evaluation.joined(list(results.values()))
        score = float(task.wins(whole.statuses).mean())
        return self._summary_of(whole) | {
            "side": task.spec.groups[side].name,
            "step": seeds[1],
            "score": 1 - score if side else score,
            "anchors": {name: result.summary()["goal_rate"] for name, result in results.items()},
        }
