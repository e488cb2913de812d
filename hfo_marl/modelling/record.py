"""Records upstream's scripted players: `python -m hfo_marl.modelling.record --help`."""

import contextlib
import dataclasses
import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.backends.hfo import HfoTask
from hfo_marl.config import ServerOptions
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError, run_command
from hfo_marl.evaluation.episodes import Team, describe, evaluate
from hfo_marl.game.scenario import TEAMS, Scenario, named_settings
from hfo_marl.modelling.game_log import read_game
from hfo_marl.modelling.striker import STRIKERS
from hfo_marl.processes.group import Group
from hfo_marl.processes.tuning import tune_process
from hfo_marl.runs.policies import load_policy
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags

FORMAT = 1


def attackers_named(name: str, scenario: Scenario) -> tuple[Team, Scenario]:
    """A striker or a run, and the scenario with its features and actions."""
    if name in STRIKERS:
        team, level = STRIKERS[name]
        return team, dataclasses.replace(scenario, feature_set=level, action_set=level)
    policy = load_policy(name).side("offense")
    if policy.memory_size:
        raise InputError(f"{name} has memory, which recordings do not keep. Name a run without a GRU.")
    own = policy.scenario
    return policy.moves, dataclasses.replace(scenario, feature_set=own.feature_set, action_set=own.action_set)


def _with_slips(team: Team, share: float, random: np.random.Generator) -> Team:
    def moves(observations: np.ndarray) -> np.ndarray:
        chosen = team(observations)
        slips = random.random(chosen.shape[:2]) < share
        chosen[slips, 1:] = random.uniform((0, -180), (100, 180), (slips.sum(), 2))
        return chosen

    return moves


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
    options = parser.parse_fully(arguments)
    scenario = Scenario(**named_settings(options.scenario), defense_team=options.defense_team)
    tune_process(threads=1)
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch)
        if options.attackers in TEAMS:
            scripted = {"offense_agents": 0, "offense_npcs": scenario.attackers, "offense_team": options.attackers}
            scenario = dataclasses.replace(scenario, **scripted)
            flags = [*launcher_flags(scenario, options.seed, game_logs=logs), f"--trials={options.episodes}"]
            with contextlib.closing(ServerProcess(find_installation("hfo"), flags, logs / "server.log")) as server:
                # With Helios the launcher lingers for minutes after its last episode.
                while server.is_running() and server.log.path.read_text().count("EndOfTrial") < options.episodes:
                    time.sleep(0.5)
        else:
            team, scenario = attackers_named(options.attackers, scenario)
            if options.slips:
                if scenario.action_set != "low":
                    raise InputError("--slips draws low-level parameters. Leave it out for these attackers.")
                team = _with_slips(team, options.slips, np.random.default_rng(options.seed))
            task = HfoTask(scenario, "hfo", ServerOptions(game_logs=True))
            with contextlib.closing(task.open(1, [options.seed], Group(), logs / "server")) as match:
                if result := evaluate(team, match, options.episodes):
                    print(describe(result.summary()))
        states = max(logs.rglob("*.rcg"), key=lambda path: path.stat().st_size)
        game = read_game(states, states.with_suffix(".rcl"), scenario)
    np.savez_compressed(
        options.out, allow_pickle=False, format=FORMAT, scenario=json.dumps(dataclasses.asdict(scenario)), **game
    )
    print(f"Wrote {len(game['ball']):,} cycles to {options.out}")


if __name__ == "__main__":
    sys.exit(run_command(lambda: record(sys.argv[1:])))
