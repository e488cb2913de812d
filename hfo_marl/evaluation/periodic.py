"""Evaluates the team during a run, and keeps its best policy."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.transfer import Networks, export_networks
from hfo_marl.backends.hfo import connect
from hfo_marl.checkpointing import State
from hfo_marl.config import Config
from hfo_marl.evaluation import episodes as evaluation
from hfo_marl.processes.group import Group
from hfo_marl.runs.files import DamagedFileError, set_aside
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import TeamPolicy, load_policy
from hfo_marl.seeds import Stream, entropy
from hfo_marl.training.distributed.ranks import Ranks

# Of two policies that nearly always score, the quicker is better: a step is worth a thousandth of a goal.
_STEP_DISCOUNT = 0.999


@dataclasses.dataclass
class BestPolicy:
    last_step: int = -1
    best_step: int = -1
    best_score: float = -1.0
    best: dict[str, Any] | None = None


def _flattened(networks: Networks) -> np.ndarray:
    return np.concatenate([array.ravel() for array in networks.values()])


class PeriodicEvaluator:
    def __init__(self, config: Config, ranks: Ranks, agent: Agent, folder: RunFolder) -> None:
        self.verdicts = BestPolicy()
        self._config = config
        self._scenario = config.match.build()
        self._ranks = ranks
        self._agent = agent
        self._folder = folder
        self._shapes = {name: array.shape for name, array in export_networks(agent).items()}
        self._best_weights = np.zeros((ranks.team.size, len(self._own_weights())), dtype=np.float32)

    def evaluate(self, step: int, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        """Returns the summary on all ranks, which must all call it. Rank 0 plays, until its `give_up` says so."""
        weights = self._ranks.team.gather(self._own_weights())
        summary = self._ranks.lockstep.from_first(lambda: self._play(self._team(weights, step), step, give_up))
        if summary is None:
            return None
        self.verdicts.last_step = step
        score = summary["goal_rate"] * _STEP_DISCOUNT ** (summary["steps_to_goal"] or 0)
        if score >= self.verdicts.best_score:
            if self.verdicts.best and self.verdicts.best["episodes"] > summary["episodes"]:
                self._set_policy_aside()  # --eval-episodes was lowered, and this one may only have been lucky
            self.verdicts.best_step, self.verdicts.best_score, self.verdicts.best = step, score, summary
            self._best_weights[:] = weights
            self._save_best()
        return summary

    def return_to_best(self) -> None:
        """After a resume, policy.npz may be a later one than the checkpoint knows of."""
        if self._ranks.world.rank == 0 and not self._file_has_best():
            self._set_policy_aside()
        self._save_best()

    def save_unjudged(self, step: int) -> None:
        """Leaves a run that stops before its first evaluation with a policy all the same. All ranks must call it."""
        if self.verdicts.best is None:
            weights = self._ranks.team.gather(self._own_weights())
            if self._ranks.world.rank == 0:
                self._team(weights, step).save(self._folder.policy)

    def state(self) -> State:
        return {"verdicts": self.verdicts, "best_weights": self._best_weights}

    def _save_best(self) -> None:
        if self._ranks.world.rank == 0 and self.verdicts.best is not None:
            self._team(self._best_weights, self.verdicts.best_step).save(self._folder.policy)

    def _file_has_best(self) -> bool:
        if not self._folder.policy.exists():
            return False
        try:
            stored = load_policy(self._folder.policy).networks
        except DamagedFileError:
            return False
        return np.array_equal([_flattened(own) for own in stored], self._best_weights)

    def _set_policy_aside(self) -> None:
        if self._ranks.world.rank == 0 and self._folder.policy.exists():
            set_aside(self._folder.policy, self._folder.aside(0), copy=True)

    def _own_weights(self) -> np.ndarray:
        return _flattened(export_networks(self._agent))

    def _networks(self, weights: np.ndarray) -> Networks:
        parts = np.split(weights, np.cumsum([np.prod(shape) for shape in self._shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}

    def _team(self, weights: np.ndarray, step: int) -> TeamPolicy:
        about = {"head": self._agent.policy.head, "step": step, "settings": self._config.settings()}
        return TeamPolicy(self._scenario, [self._networks(own) for own in weights], about)

    def _play(self, team: TeamPolicy, step: int, give_up: Callable[[], bool]) -> dict[str, Any] | None:
        run, scenario = self._config.run, evaluation.with_an_end(self._scenario)
        backend = self._config.eval_backend
        if backend != "hfo":
            scenario = dataclasses.replace(scenario, fullstate=True)
        matches = evaluation.simulated_matches(run.eval_episodes) if backend == "builtin" else 1
        seed = entropy(run.seed, Stream.PERIODIC_EVALUATION, step)
        server = self._config.server.for_evaluation()
        log_stem = self._folder.path / "evaluation-server"
        with contextlib.closing(connect(backend, scenario, matches, seed, Group(), server, log_stem)) as connection:
            result = evaluation.evaluate(team.moves, connection, run.eval_episodes, lambda _: not give_up())
        return None if result is None else result.summary()
