"""Records upstream's scripted players: `python -m hfo_marl.modelling.record --help`."""

import contextlib
import dataclasses
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.config import ServerOptions
from hfo_marl.config.parser import Parser
from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import Evaluation, PlayedStep, Team, describe, evaluate
from hfo_marl.game.scenario import TEAMS, Scenario, named_settings
from hfo_marl.modelling.agreement import asked_commands
from hfo_marl.modelling.game_log import RecordedGame, read_game, save_recording
from hfo_marl.modelling.striker import STRIKERS
from hfo_marl.runs.files import writable_file
from hfo_marl.runs.policies import load_policy
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags
from hfo_marl.system.console import run_command
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.task import HfoTask


def attackers_named(name: str, scenario: Scenario) -> tuple[Team, Scenario]:
    """A striker or a run, and the scenario with its features and actions."""
    if name in STRIKERS:
        team, level = STRIKERS[name]
        return team, dataclasses.replace(scenario, feature_set=level, action_set=level)
    policy = load_policy(name).side("offense")
    if policy.memory_size:
        raise InputError(f"{name} has memory, which recordings do not keep. Name a run without a GRU.")
    trained = policy.scenario
    return policy.moves, dataclasses.replace(scenario, feature_set=trained.feature_set, action_set=trained.action_set)


def _with_slips(team: Team, share: float, random: np.random.Generator) -> Team:
    def moves(observations: np.ndarray) -> np.ndarray:
        chosen = team(observations)
        slips = random.random(chosen.shape[:2]) < share
        chosen[slips, 1:] = random.uniform((0, -180), (100, 180), (slips.sum(), 2))
        return chosen

    return moves


def _read_logs(logs: Path, scenario: Scenario) -> RecordedGame:
    states = max(logs.rglob("*.rcg"), key=lambda path: path.stat().st_size)
    return read_game(states, states.with_suffix(".rcl"), scenario)


def _record_scripted(scenario: Scenario, episodes: int, seed: int, open_ports: bool) -> RecordedGame:
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch)
        flags = [*launcher_flags(scenario, seed, game_logs=logs), f"--trials={episodes}"]
        upstream = find_installation("hfo", scenario=scenario, open_ports=open_ports)
        with contextlib.closing(ServerProcess(upstream, flags, logs / "server.log")) as server:
            # With Helios the launcher lingers for minutes after its last episode.
            while server.is_running() and server.log.path.read_text().count("EndOfTrial") < episodes:
                time.sleep(0.5)
        return _read_logs(logs, scenario)


def record_agents(
    team: Team, scenario: Scenario, episodes: int, seed: int, open_ports: bool = False
) -> tuple[RecordedGame, Evaluation]:
    """Plays on upstream. The recording also has what the agents `asked` for."""
    steps: list[PlayedStep] = []
    server = ServerOptions(game_logs=True, server_restarts=0, open_ports=open_ports)  # a new server has a new log
    task = HfoTask(scenario, "hfo", server)
    with tempfile.TemporaryDirectory() as logs:
        with contextlib.closing(task.open(1, [seed], RankGroup(), Path(logs, "server"))) as match:
            result = evaluate(team, match, episodes, watch=steps.append)
        game = _read_logs(Path(logs), scenario)
    assert result is not None
    return {**game, "asked": asked_commands(scenario, game, steps)}, result


def record(arguments: Sequence[str]) -> None:
    parser = Parser(
        prog="python -m hfo_marl.modelling.record", description="Plays on upstream and keeps what all players did."
    )
    parser.add_argument("attackers", help="base or helios for upstream's own, striker or high-striker, or a run.")
    parser.add_argument("--scenario", required=True)
    parser.add_argument("--defense-team", choices=TEAMS, default="base")
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--slips", type=float, default=0.0, help="The share of actions that get random parameters.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True, help="The .npz file to write.")
    parser.add_argument("--open-ports", action="store_true", help="Start upstream's server without a private network.")
    options = parser.parse_fully(arguments)
    out = writable_file(options.out)
    scenario = Scenario(**named_settings(options.scenario), defense_team=options.defense_team)
    tune_process(threads=1)
    if options.attackers in TEAMS:
        scripted = {"offense_agents": 0, "offense_npcs": scenario.attackers, "offense_team": options.attackers}
        scenario = dataclasses.replace(scenario, **scripted)
        game = _record_scripted(scenario, options.episodes, options.seed, options.open_ports)
    else:
        team, scenario = attackers_named(options.attackers, scenario)
        if options.slips:
            if scenario.action_set != "low":
                raise InputError("--slips draws low-level parameters. Leave it out for these attackers.")
            team = _with_slips(team, options.slips, np.random.default_rng(options.seed))
        game, result = record_agents(team, scenario, options.episodes, options.seed, options.open_ports)
        print(describe(result.summary()))
    save_recording(out, scenario, game)
    print(f"Wrote {len(game['ball']):,} cycles to {options.out}")


if __name__ == "__main__":
    sys.exit(run_command(lambda: record(sys.argv[1:])))
