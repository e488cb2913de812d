"""The scout: a process that plays a run's policies against the real teams, and refits the run's models of them.

The trainer sends it one line of JSON for each job, and gets one back. It stops when its standard input closes.
"""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import logging
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.adapting.rounds import AdaptFolder
from hfo_marl.config import Config
from hfo_marl.config.settings import from_settings
from hfo_marl.distributed.group import RankGroup
from hfo_marl.distributed.signals import in_background
from hfo_marl.errors import HfoMarlError, InputError, RunError, SharedError, describe_os_error
from hfo_marl.evaluation.episodes import Evaluation, evaluate, matches_for, with_opponents, with_reward
from hfo_marl.game.team_model import TeamModel, joined_models
from hfo_marl.game.teams import TEAM_OPTIONS
from hfo_marl.modelling.examples import RoleExamples, by_role, examples_in, newest
from hfo_marl.modelling.fit import fit_model
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.recorded_game import load_recording
from hfo_marl.runs.players import load_stored_players
from hfo_marl.runs.policies import load_for_run
from hfo_marl.seeds import Stream, entropy
from hfo_marl.server.process import server_logs
from hfo_marl.system.console import log
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.task import HfoTask

_MODEL_EPISODES = 4  # on the model, for each against the team
_RECENT_EMPHASIS = 3  # of the newest round's examples, which are nearest to what the policy does now
_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 5.0  # for its servers
_LEAVING_SECONDS = 60.0  # for that, and to keep what they have recorded


class Scout:
    """The trainer's handle on the process."""

    def __init__(self, folder: AdaptFolder) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(folder.path.absolute())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the trainer
        )
        assert self._process.stdin and self._process.stdout
        self._jobs, self._answers = self._process.stdin, self._process.stdout

    def start(self, **job: Any) -> concurrent.futures.Future[dict[str, Any]]:
        """The arguments and the result are those of `Scouting.do`."""
        with contextlib.suppress(BrokenPipeError):  # the missing answer will tell
            print(json.dumps(job), file=self._jobs, flush=True)
        return in_background(self._answer)

    def _answer(self) -> dict[str, Any]:
        if not (line := self._answers.readline()):
            raise RunError(f"The process that plays the real team has ended, with exit code {self._process.wait()}.")
        if "error" in (answer := json.loads(line)):
            raise SharedError(answer["error"], answer["exit_code"])
        return answer

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._jobs.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LEAVING_SECONDS)
        self._process.kill()
        self._process.wait()


class Scouting:
    """What the process does. `dismissed` is set once the trainer has gone."""

    def __init__(self, folder: AdaptFolder, dismissed: threading.Event) -> None:
        self._folder = folder
        self._config = config = from_settings(folder.read_config()["settings"])
        real = HfoTask.of(config, load_stored_players(config, folder)).for_evaluation()
        self._teams = {
            label: TeamScout(folder, config, label, one, dismissed) for label, one in real.each_opponent().items()
        }

    def do(self, policy: str, episodes: int, servers: int, fit_updates: int, seed: Sequence[int]) -> dict[str, Any]:
        """Plays a policy file against each team and against its model. With `fit_updates` it then refits the models."""
        real, on_model, fits = {}, {}, {}
        for number, (label, team) in enumerate(self._teams.items()):
            own_seed = [*seed, number] if label else seed
            real[label] = team.play_the_team(self._folder.path / policy, episodes, servers, own_seed, fit_updates > 0)
            on_model[label] = team.play_its_model(self._folder.path / policy, episodes, [*own_seed, servers])
            for role, fit in team.refit(fit_updates, own_seed).items() if fit_updates else ():
                fits[f"{label}/{role}" if label else role] = fit
        if fit_updates:
            copy = self._folder.copy_of(TEAM_OPTIONS[self._config.lineup.side_of("opponent")])
            joined_models([team.model for team in self._teams.values()], str(copy)).save(copy, {"roles": fits})
        summaries = {
            "real": self._summary(real, self._config.eval_backend),
            "model": self._summary(on_model, "builtin"),
        }
        return summaries | {"fit": fits or None}

    def _summary(self, results: Mapping[str, Evaluation], backend: str) -> dict[str, Any]:
        def summary_of(result: Evaluation, team: TeamScout) -> dict[str, Any]:
            task = dataclasses.replace(team.real, backend=backend)
            is_the_runs = task.reward_name == self._config.learning.reward
            return with_reward(result.summary(), task.reward_name if is_the_runs else None) | task.conditions

        whole = summary_of(Evaluation.joined(list(results.values())), next(iter(self._teams.values())))
        return with_opponents(
            whole, {label: summary_of(results[label], one) for label, one in self._teams.items() if label}
        )


class TeamScout:
    """Plays one team, keeps the recordings, and fits its model to them."""

    def __init__(
        self, folder: AdaptFolder, config: Config, label: str, real: HfoTask, dismissed: threading.Event
    ) -> None:
        self._folder, self._config, self._label, self.real, self._dismissed = folder, config, label, real, dismissed
        self._side = config.lineup.side_of("opponent")
        self.model: TeamModel = real.models[self._side]
        self._examples: RoleExamples = []
        self._read: set[Path] = set()  # the recordings that those are of

    def play_its_model(self, policy: Path, episodes: int, seed: Sequence[int]) -> Evaluation:
        modelled = dataclasses.replace(self.real, backend="builtin")
        return self._play(modelled, policy, _MODEL_EPISODES * episodes, seed, self._folder.path)

    def _play(self, task: HfoTask, policy: Path, episodes: int, seed: Sequence[int], logs: Path) -> Evaluation:
        team = load_for_run(policy, self._config.settings())
        matches, seed = matches_for(episodes, task), entropy(self._config.run.seed, Stream.SCOUTING, *seed)
        with contextlib.closing(task.open(matches, seed, RankGroup(), logs / f"server{seed[-1]}-")) as game:
            result = evaluate(team, game, episodes, lambda _: not self._dismissed.is_set())
        self._check_still_wanted()
        assert result is not None
        return result

    def play_the_team(
        self, policy: Path, episodes: int, servers: int, seed: Sequence[int], is_recorded: bool
    ) -> Evaluation:
        """Each server has a thread, so that none waits while another is restarted. A team would leave it."""
        server = dataclasses.replace(self.real.server, game_logs=is_recorded)
        task = dataclasses.replace(
            self.real, server=server, teams_have_played=bool(self._folder.recordings(self._label))
        )
        shares = [len(share) for share in np.array_split(range(episodes), min(servers, episodes))]
        with server_logs() as logs:
            parts = [
                in_background(functools.partial(self._play, task, policy, share, [*seed, index], logs))
                for index, share in enumerate(shares)
            ]
            try:
                while (ended := concurrent.futures.wait(parts, _POLL_SECONDS)).not_done:
                    for part in ended.done:
                        part.result()
                    self._check_still_wanted()
                return Evaluation.joined([part.result() for part in parts])
            except BaseException:
                self._dismissed.set()
                concurrent.futures.wait(parts, _CLOSING_SECONDS)  # one that is starting its server does not notice
                raise
            finally:
                self._keep_recordings(logs)

    def _keep_recordings(self, logs: Path) -> None:
        for states in sorted(logs.glob("*/*.rcg")):
            with contextlib.suppress(InputError):  # a player has crashed at the kick-off
                if recording := read_game_log(states)[0]:
                    recording.save(self._folder.new_recording(self._label))
            for large in (states, states.with_suffix(".rcl")):
                large.unlink(missing_ok=True)

    def _check_still_wanted(self) -> None:
        if self._dismissed.is_set():
            raise RunError("Stopped.")

    def refit(self, updates: int, seed: Sequence[int]) -> dict[str, Any]:
        recent: RoleExamples = []
        for path in (path for path in self._folder.recordings(self._label) if path not in self._read):
            recent = newest(recent + examples_in(load_recording(path), self._side))
            self._read.add(path)
        stressed = [(role, part._replace(emphasis=part.emphasis * _RECENT_EMPHASIS)) for role, part in recent]
        examples, self._examples = by_role(newest(self._examples + stressed)), newest(self._examples + recent)
        fitted, report = fit_model(
            self.model, examples, updates, [self._config.run.seed, *seed], self._dismissed.is_set
        )
        self._check_still_wanted()
        self.model.networks[:] = fitted.networks
        return report


def _serve(folder: AdaptFolder) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a user's class may print
    jobs: queue.Queue[str] = queue.Queue()
    dismissed = threading.Event()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        dismissed.set()
        jobs.put("")

    threading.Thread(target=listen, daemon=True).start()
    log.setLevel(logging.ERROR)  # the rounds' table counts the lost episodes
    tune_process(threads=1)
    scouting = None
    for job in iter(jobs.get, ""):
        try:
            scouting = scouting or Scouting(folder, dismissed)
            answer = scouting.do(**json.loads(job))
        except (HfoMarlError, OSError) as error:
            message = describe_os_error(error) if isinstance(error, OSError) else str(error)
            answer = {"error": message, "exit_code": getattr(error, "exit_code", 1)}
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(AdaptFolder(Path(sys.argv[1])))
    os._exit(0)  # a thread may still be reading
