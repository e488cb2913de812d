"""Evaluates the team during a run, and keeps its policies: the best, the last, and snapshots."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.agents.policy import HeadDescription
from hfo_marl.agents.transfer import Networks
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import (
    Evaluation,
    describe,
    describe_opponents,
    evaluate,
    matches_for,
    with_opponents,
    with_reward,
)
from hfo_marl.networks.packing import forms_of, pack, packed_size, unpack, zeros_of
from hfo_marl.runs.folder import RunFolder, read_about
from hfo_marl.runs.policies import load_for_run
from hfo_marl.runs.results import describe_conditions
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.seeds import Stream, entropy, seeded
from hfo_marl.system.files import UnreadableFileError, set_aside
from hfo_marl.tasks.task import Task

_PARTS = 2  # of an evaluation, which ranks play side by side
Seeds = tuple[Stream, int]  # the stream, and the policy's step


@dataclasses.dataclass
class BestPolicy:
    last_step: int = -1  # of any evaluation
    best_step: int = -1
    best_score: float = -1.0
    best: dict[str, Any] | None = None  # its evaluation's summary


class SeatExport(NamedTuple):
    """How to save one seat's policy."""

    head: HeadDescription
    networks: Callable[[], Networks]


def about_policy(heads: Mapping[str, HeadDescription], config: Config, step: int) -> dict[str, Any]:
    """`heads` are by the groups' names."""
    (_, first), *others = heads.items()
    further = {f"{name}_head": head for name, head in others}
    return {"head": first, **further, "step": step, "settings": config.settings()}


class PeriodicEvaluator:
    """All ranks of `lockstep` must call each method together. The first two share the play, and the first writes.

    What is evaluated is built from the arrays that are saved, so that a result holds for the file.
    `exports` has one for each seat of this process.
    """

    def __init__(
        self,
        config: Config,
        task: Task,
        team: RankGroup,
        lockstep: RankGroup,
        exports: Sequence[SeatExport],
        folder: RunFolder,
    ) -> None:
        self.record = BestPolicy()
        self._config = config
        self._task = task
        self._team = team
        self._lockstep = lockstep
        self._writes = lockstep.rank == 0
        self._exports = exports
        self._folder = folder
        # Another rank's seat may be of another group, with other networks.
        held = [(export.head, forms_of(export.networks())) for export in exports]
        seats = [seat for of_a_rank in team.gather_json(held) for seat in of_a_rank]
        self._heads = {task.spec.group_of(seat).name: head for seat, (head, _) in enumerate(seats)}
        self._likes = [zeros_of(forms) for _, forms in seats]
        self._sizes = [packed_size(like) for like in self._likes]
        self._best_weights = np.zeros((len(seats), max(self._sizes)), dtype=np.float32)

    @property
    def own_heads(self) -> list[str]:
        """The users' classes among the policy's heads."""
        return [head["class"] for head in self._heads.values() if isinstance(head, dict)]

    def evaluate(self, step: int, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        """Returns the summary on all ranks, or None if a player's `give_up` said so."""
        weights = self._weights()
        if (summary := self._summary(weights, (Stream.PERIODIC_EVALUATION, step), give_up)) is None:
            return None
        self._keep_if_best(weights, step, summary, self._task.score(summary))
        return summary

    def take_result(self, policy: TeamPolicy, summary: dict[str, Any], score: float) -> None:
        """As `evaluate`, for a snapshot that was played elsewhere. This process must hold all seats."""
        self._keep_if_best(self._packed(policy.networks), policy.about["step"], summary, score)

    def _keep_if_best(self, weights: np.ndarray, step: int, summary: dict[str, Any], score: float) -> None:
        self.record.last_step = step
        if self.record.best is None or not self._task.has_a_best_policy or score >= self.record.best_score:
            self._keep_if_better_measured(summary)
            self.record.best_step, self.record.best_score, self.record.best = step, score, summary
            self._best_weights[:] = weights
            self._save_best()

    def evaluate_best(self, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        """Plays the best policy on fresh seeds. The evaluation that chose it was the luckiest of many."""
        return self._summary(self._best_weights, (Stream.BEST_POLICY, self.record.best_step), give_up)

    def describe_best(self, summary: dict[str, Any]) -> str:
        """The closing lines on what `evaluate_best` returned."""
        result = describe(summary) + describe_conditions(summary, name_side=False)
        kept = "Best" if self._task.has_a_best_policy else "Latest"
        return f"{kept} policy, from step {self.record.best_step:,}: {result}.{describe_opponents(summary)}"

    def return_to(self, step: int) -> None:
        """Sets aside the policy files that are newer than a resumed checkpoint. It needs no other rank."""
        if self._writes:
            if not self._file_has_best():
                self._set_aside(self._folder.policy)
            if read_about(self._folder.last_policy).get("step") != step:
                self._set_aside(self._folder.last_policy)
            for later in (due for due in self._folder.snapshot_steps() if due > step):
                set_aside(self._folder.snapshot(later), self._folder.aside(0))
        self._save_best()

    def save_last(self, step: int) -> None:
        self._save_current(self._folder.last_policy, step)

    def save_snapshot(self, due: int, step: int) -> None:
        if self._writes:
            self._folder.snapshot_folder.mkdir(exist_ok=True)
        self._save_current(self._folder.snapshot(due), step)

    def save_unevaluated(self, step: int) -> None:
        """Leaves a run that stops before its first evaluation with a best policy all the same."""
        if self.record.best is None:
            self._save_current(self._folder.policy, step)

    def state(self) -> State:
        return {"verdicts": self.record, "best_weights": self._best_weights}

    def _save_current(self, path: Path, step: int) -> None:
        weights = self._weights()
        self._lockstep.from_first(lambda: self._policy(weights, step).save(path))

    def _save_best(self) -> None:
        if self._writes and self.record.best is not None:
            best = self._policy(self._best_weights, self.record.best_step)
            best.about |= self._about_best()
            best.save(self._folder.policy)

    def _about_best(self) -> dict[str, Any]:
        """What its file says beside `about_policy`."""
        return {}

    def _keep_if_better_measured(self, summary: Mapping[str, Any]) -> None:
        """Keeps a copy of the old best policy if --eval-episodes was lowered, as the new one may have been lucky."""
        if self.record.best and self.record.best["episodes"] > summary["episodes"]:
            self._set_aside(self._folder.policy)

    def _file_has_best(self) -> bool:
        try:
            stored = load_for_run(self._folder.policy, self._config.settings()).networks
        except UnreadableFileError:
            raise
        except InputError:
            return False
        best = (weights[:size] for weights, size in zip(self._best_weights, self._sizes, strict=True))
        return [pack(networks).tobytes() for networks in stored] == [weights.tobytes() for weights in best]

    def _set_aside(self, path: Path) -> None:
        if self._writes and path.exists():
            set_aside(path, self._folder.aside(0), copy=True)

    def _weights(self) -> np.ndarray:
        """[seat, weight] of the whole team. A smaller network's row ends in zeros."""
        held = self._packed([export.networks() for export in self._exports])
        return self._team.gather(held).reshape(self._best_weights.shape)

    def _packed(self, seats: Sequence[Networks]) -> np.ndarray:
        return np.stack([np.pad(weights, (0, max(self._sizes) - len(weights))) for weights in map(pack, seats)])

    def _policy(self, weights: np.ndarray, step: int) -> TeamPolicy:
        networks = [unpack(row[:size], like) for row, size, like in zip(weights, self._sizes, self._likes, strict=True)]
        return TeamPolicy(self._task.description, networks, about_policy(self._heads, self._config, step))

    def _summary(self, weights: np.ndarray, seeds: Seeds, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        """Several opponents share the episodes evenly."""
        whole, results = self._task.for_evaluation(), {}
        for label, task in (tasks := whole.each_opponent()).items():
            episodes = -(-self._config.run.eval_episodes // len(tasks))
            if (result := self._play(task, weights, seeds, give_up, episodes)) is None:
                return None
            results[label] = result
        each = {label: self._summary_of(results[label]) | task.conditions for label, task in tasks.items() if label}
        summary = self._summary_of(Evaluation.joined(list(results.values()))) | whole.conditions
        return with_opponents(summary, each)

    def _summary_of(self, result: Evaluation) -> dict[str, Any]:
        """It has no return if evaluations do not play the run's reward, as with a class of the user's."""
        name = self._task.reward_name
        return with_reward(result.summary(), name if self._task.for_evaluation().reward_name == name else None)

    def _play(
        self,
        task: Task,
        weights: np.ndarray,
        seeds: Seeds,
        give_up: Callable[[], bool],
        episodes: int,
        scripts: Sequence[int] = (),
    ) -> Evaluation | None:
        """Ranks share the episodes in fixed parts, so that the result does not depend on the number of ranks.

        `scripts` is a row for `Game.hand_over`.
        """
        ranks, (stream, step) = self._lockstep, seeds
        count = min(episodes, _PARTS) if task.backend == "builtin" else 1  # or each would need a server, or workers

        def play_part(part: int) -> list[list] | None:
            owed = episodes // count + (part < episodes % count)
            seed = entropy(self._config.run.seed, stream, step, part)
            matches = matches_for(owed, task, episodes_each=1)  # all at once is quickest
            game = task.open(matches, seed, RankGroup(), self._folder.path / "evaluation-server")
            with contextlib.closing(game), seeded(seed):
                if scripts:
                    game.hand_over(np.tile(scripts, (matches, 1)))
                result = evaluate(self._policy(weights, step), game, owed, lambda _: not give_up())
            return None if result is None else [array.tolist() for array in result.arrays()]

        played_here = ranks.together(lambda: [play_part(part) for part in range(ranks.rank, count, ranks.size)])
        parts = [part for played in ranks.gather_json(played_here) for part in played]
        if None in parts:
            return None
        return Evaluation.joined([Evaluation(task.spec, *map(np.array, part)) for part in parts])
