"""Fits the shipped models of `base` and Helios anew: `refit_teams.py FOLDER [TEAM...]`.

It first records on upstream (HFO_HOME) whatever FOLDER still lacks, which takes about 25 minutes of one core. Any
further recordings in a folder named OFFENSE+DEFENSE+ANYTHING count too, such as those of `hfo-marl adapt`.
"""

import contextlib
import dataclasses
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from hfo_marl.commands.fit_team import describe_fit
from hfo_marl.config import ServerOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.episodes import evaluate
from hfo_marl.game import rules
from hfo_marl.game.actions import MOVE_COMMAND
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.game.spec import spec_of
from hfo_marl.game.team_model import SHIPPED, shipped_model
from hfo_marl.game.teams import TEAMS
from hfo_marl.modelling.agreement import load_trial, record_trial
from hfo_marl.modelling.examples import by_role, examples_in
from hfo_marl.modelling.fit import fit_model
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.recorded_game import load_recording
from hfo_marl.modelling.striker import attackers_named, high_striker_moves
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.hfo.task import HfoTask

UPDATES = 20_000
MOVE_SCENARIOS, MOVE_EPISODES = ("2v1", "3v2"), 200
# By defense: the attackers, the scenario, the episodes, and the share of actions that get random parameters.
GAMES = {
    "helios": """
        2v2 2v2 450 0, 2v2 2v2 300 0.1, 3v3 3v3 200 0, 4v5 4v5 100 0, 1v1 1v1 200 0.03, 2v1-near 2v1-near 250 0.05,
        helios 1v1 120 0, helios 2v2 250 0, helios 3v3 200 0, helios 4v5 150 0, base 2v2 150 0, base 3v3 120 0,
        striker 2v2 150 0.1, striker 1v1-near 250 0.1, high-striker 2v2 100 0""",
    "base": """
        2v2 2v2 240 0.05, 3v3 3v3 240 0.03, 4v5 4v5 240 0.02, 4v5 4v5 200 0, 1v1 1v1 150 0.05,
        1v1-near 1v1-near 300 0.05, 2v1-near 2v1-near 300 0.05,
        base 1v1 150 0, base 2v1 150 0, base 2v2 300 0, base 3v3 200 0, base 4v5 150 0,
        helios 2v2 200 0, helios 3v3 120 0, helios 4v5 80 0, striker 2v2 210 0.1, striker 1v1-near 300 0.1,
        high-striker 2v1 120 0, high-striker 2v2 210 0, high-striker 3v2 200 0""",
}


def play_scripted(scenario, episodes, seed, logs):
    """Without an agent no game of ours sees the match, so it only waits for the server."""
    flags, log = [*launcher_flags(scenario, seed, game_logs=logs / "game"), f"--trials={episodes}"], logs / "server.log"
    with contextlib.closing(ServerProcess(find_installation("hfo", scenario=scenario), flags, log)) as server:
        while server.is_running() and log.read_text().count("EndOfTrial") < episodes:
            time.sleep(0.5)


def play_agents(team, scenario, episodes, slips, seed, logs):
    random = np.random.default_rng(seed)

    def slipping(observations):
        moves = team(observations)
        if (slipped := random.random(moves.shape[:2]) < slips).any():
            moves[slipped, 1:] = random.uniform((0, -180), (100, 180), (slipped.sum(), 2))
        return moves

    task = HfoTask(scenario, "hfo", ServerOptions(game_logs=True))
    with contextlib.closing(task.open(1, [seed], RankGroup(), logs / "server")) as game:
        evaluate(slipping, game, episodes)


def record(folder, defense, attackers, name, episodes, slips):
    scenario, seed = Scenario(**named_settings(name), defense_team=defense), zlib.crc32(folder.name.encode()) % 2**31
    with tempfile.TemporaryDirectory() as logs:
        if attackers in TEAMS:
            scripted = {"offense_agents": 0, "offense_npcs": scenario.attackers, "offense_team": attackers}
            play_scripted(dataclasses.replace(scenario, **scripted), int(episodes), seed, Path(logs))
        else:
            play_agents(*attackers_named(attackers, scenario), int(episodes), float(slips), seed, Path(logs))
        games = [read_game_log(path)[0] for path in Path(logs).rglob("*.rcg")]
    folder.mkdir(parents=True)
    for number, game in enumerate(filter(None, games)):
        game.save(folder / f"recording-{number}.npz")


def moves_after_other_skills(home, name):
    """Examples of MOVE by agents who often run to the ball instead. Else a network would trust its own last course."""
    scenario = Scenario(**named_settings(name), feature_set="high", action_set="high", frames_per_trial=200)
    kinds = [kind.name for kind in spec_of(scenario).first_group.actions.kinds]
    random, straying = np.random.default_rng(0), np.zeros((1, scenario.agents, 1), dtype=bool)

    def team(observations):
        straying[:] ^= random.random(straying.shape) < np.where(straying, 0.2, 0.15)
        moves = high_striker_moves(observations)
        return np.where(straying & (moves == kinds.index("move")), kinds.index("go_to_ball"), moves)

    trial, recording = (home / f"moves-{name}-{part}.npz" for part in ("trial", "game"))
    if not recording.exists():
        record_trial(trial, team, scenario, MOVE_EPISODES, seed=1).save(recording)
    return examples_in(load_recording(recording), rules.OFFENSE, load_trial(trial)[1]["asked"][..., 0] == MOVE_COMMAND)


def refit(home, team):
    sides = {rules.OFFENSE: f"{team}+*", rules.DEFENSE: f"*+{team}+*"}
    files = [(side, path) for side, name in sides.items() for path in sorted(home.glob(f"{name}/**/recording-*.npz"))]
    if team == "base":  # an agent's MOVE is the play of one of its attackers
        files += [(rules.OFFENSE, path) for path in sorted(home.glob("high-striker+*/recording-*.npz"))]
    parts, episodes = [], dict.fromkeys(sides, 0)
    for side, path in files:
        parts += examples_in(game := load_recording(path), side)
        episodes[side] += game.episodes
    for name in MOVE_SCENARIOS if team == "base" else ():
        parts += 2 * moves_after_other_skills(home, name)
    model, report = fit_model(shipped_model(team), by_role(parts), UPDATES, [0])
    model.save(SHIPPED / f"{team}.npz", {"roles": report})
    print(f"{team}: {episodes[rules.DEFENSE]:,} episodes in defense, {episodes[rules.OFFENSE]:,} in offense")
    print(describe_fit(report), flush=True)


tune_process(threads=1)
home = Path(sys.argv[1])
for defense, games in GAMES.items():
    for attackers, name, episodes, slips in map(str.split, games.split(",")):
        if not (folder := home / f"{attackers}+{defense}+{name}-{slips}").exists():
            record(folder, defense, attackers, name, episodes, slips)
for team in sys.argv[2:] or TEAMS:
    refit(home, team)
