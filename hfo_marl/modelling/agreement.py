"""Compares the simulator's skills with upstream's: in each recorded state, do both give the same command?"""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.config import ServerOptions
from hfo_marl.distributed.group import RankGroup
from hfo_marl.evaluation.episodes import PlayedStep, Team, play
from hfo_marl.game import actions, perception, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.modelling.examples import records_of
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.recorded_game import RecordedGame, effects
from hfo_marl.sim.simulator import Simulator
from hfo_marl.sim.state import EPISODE_SKILL_FIELDS, LASTING_SKILL_FIELDS
from hfo_marl.tasks.hfo.connections import MatchControls
from hfo_marl.tasks.hfo.task import HfoTask

SkillTrial = dict[
    str, np.ndarray
]  # by cycle: a log's `ball`, `players` and `commands`, and what the agents `asked` for

_MOST_HIDDEN_CYCLES = 12  # of the log, between two episodes as the agents see them
# Two commands agree if their effects differ by less than this.
_SAME_DASH = 0.1  # metres a cycle
_SAME_ANGLE = 10.0  # degrees
_SAME_KICK, _SAME_KICK_SHARE = 0.2, 0.1  # metres a cycle, or this share of the ball's speed
_HARD_KICKS = (actions.KICK_TO_COMMAND, actions.SHOOT_COMMAND, actions.PASS_COMMAND)
_MATCH_HISTORY = ["untouched", "holder_side", "vx_trace", "vy_trace"]
_PLAYER_HISTORY = ["command", "dash_trace", "turn_trace"]
_PREPARED = 0.9  # metres from the player


def record_trial(path: Path, team: Team, scenario: Scenario, episodes: int, seed: int) -> RecordedGame:
    """Plays on upstream, writes what `load_trial` reads, and returns the log. Both have the same cycles."""
    task = HfoTask(scenario, "hfo", ServerOptions(game_logs=True, server_restarts=0))  # a new server has a new log
    with tempfile.TemporaryDirectory() as logs:
        with contextlib.closing(task.open(1, [seed], RankGroup(), Path(logs, "server"))) as match:
            steps = list(play(team, match, episodes))
        recorded, _ = read_game_log(next(Path(logs).rglob("*.rcg")))
    assert recorded is not None
    agents_first = [recorded.scenario.roster.index(player) for player in scenario.roster]
    game = {
        "ball": recorded.ball,
        "players": recorded.players[:, agents_first],
        "commands": recorded.commands[:, agents_first],
    }
    game["asked"] = asked_commands(scenario, game, steps)
    np.savez_compressed(path, allow_pickle=False, scenario=json.dumps(dataclasses.asdict(scenario)), **game)
    return recorded


def load_trial(path: Path) -> tuple[Scenario, SkillTrial]:
    with np.load(path, allow_pickle=False) as stored:
        game = {name: stored[name] for name in ("ball", "players", "commands", "asked")}
        return Scenario(**json.loads(stored["scenario"].item())), game


def asked_commands(scenario: Scenario, game: SkillTrial, steps: Sequence[PlayedStep]) -> np.ndarray:
    """What the agents of one match asked for, as [cycle of the log, agent, 4]. It is NaN between episodes."""
    observations, moves = (
        np.concatenate([getattr(step, name) for step in steps]) for name in ("observations", "moves")
    )
    commands = MatchControls(scenario).commands(moves, observations)
    group = spec_of(scenario).group_of(0)
    seen = perception.locate(group, np.ascontiguousarray(observations[:, 0, : group.row_size]))[:, :2, :2]
    logged = np.stack([game["ball"][:, :2], game["players"][:, 0, :2]], axis=1)
    asked = np.full((len(logged), scenario.agents, actions.COMMAND_SIZE), np.nan, dtype=np.float32)
    ends = [1 + index for index, step in enumerate(steps) if step.result.status[0] != rules.IN_GAME]
    row = 0
    for start, stop in zip([0, *ends], ends, strict=False):
        length = stop - start
        rows = range(row, min(row + _MOST_HIDDEN_CYCLES, len(logged) - length + 1))
        if not rows:  # the log's end was not written
            break
        row = min(rows, key=lambda row: np.nanmean(np.abs(logged[row : row + length] - seen[start:stop])))
        asked[row : row + length] = 0
        asked[row : row + length, :, : commands.shape[2]] = commands[start:stop]
        row += length
    return asked


def our_commands(scenario: Scenario, game: SkillTrial) -> np.ndarray:
    """[cycle, agent, 3]: what the skills make of `asked`. They keep their state. NaN for a frozen player."""
    simulator = Simulator(scenario, 1, seed=0)
    ours = np.full((*game["asked"].shape[:2], actions.LOW_COMMAND_SIZE), np.nan, dtype=np.float32)
    tackles = game["commands"][..., 0] == actions.TACKLE_COMMAND
    matches, players = simulator.matches, simulator.players
    is_between_episodes = np.isnan(game["asked"][:, 0, 0])
    arrays = game["ball"], game["players"], game["commands"], np.zeros(tackles.shape), is_between_episodes
    logged_matches, logged_players = records_of(RecordedGame(scenario, {}, *arrays))
    for cycle in np.flatnonzero(~is_between_episodes):
        earlier_match, earlier_players = matches.copy(), players.copy()
        simulator.place(0, game["ball"][cycle], game["players"][cycle])
        players[list(LASTING_SKILL_FIELDS)] = earlier_players[list(LASTING_SKILL_FIELDS)]
        if np.isfinite(game["asked"][cycle - 1, 0, 0]):  # the episode goes on
            players[list(EPISODE_SKILL_FIELDS)] = earlier_players[list(EPISODE_SKILL_FIELDS)]
            matches[["age", "style", "cast"]] = earlier_match[["age", "style", "cast"]]
        matches[_MATCH_HISTORY] = logged_matches[_MATCH_HISTORY][cycle]
        players[_PLAYER_HISTORY] = logged_players[_PLAYER_HISTORY][cycle]
        is_frozen = tackles[max(0, cycle - rules.TACKLE_FREEZE_CYCLES) : cycle].any(axis=0)
        players["frozen"] = is_frozen
        simulator.step(game["asked"][cycle][None])
        ours[cycle] = np.where(
            is_frozen[: scenario.agents, None], np.nan, simulator.plain_commands[0, : scenario.agents]
        )
    return ours


def agreements(scenario: Scenario, game: SkillTrial, commands: np.ndarray) -> dict[str, np.ndarray]:
    """By skill: whether `our_commands` had the effect of upstream's, each time that a player asked for it."""
    ball, players = game["ball"], game["players"][:, : scenario.agents]
    ours = effects(commands, ball, players, by_client=False)
    given = game["commands"][:, : scenario.agents]
    theirs = effects(given, ball, players, by_client=True)
    agree = abs(ours.dash - theirs.dash) < _SAME_DASH
    agree &= abs((ours.turn - theirs.turn + 180) % 360 - 180) < _SAME_ANGLE
    same_ball = abs(ours.ball - theirs.ball) < np.maximum(_SAME_KICK, _SAME_KICK_SHARE * abs(theirs.ball))
    # A kick that prepares a harder one may put the ball anywhere within reach.
    to_ball = (ball[:, None, :2] - players[..., :2] - players[..., 2:4]) @ (1, 1j)
    both_kick = (commands[..., 0] == actions.KICK_COMMAND) & (given[..., 0] == actions.KICK_COMMAND)
    both_prepare = both_kick & (np.maximum(abs(to_ball + ours.ball), abs(to_ball + theirs.ball)) < _PREPARED)
    agree &= same_ball | (both_prepare & np.isin(game["asked"][..., 0], _HARD_KICKS))
    agree &= np.isnan(ours.tackle) == np.isnan(theirs.tackle)
    counts = np.isfinite(commands[..., 1])  # not between episodes, nor while frozen
    asked = {name: counts & (game["asked"][..., 0] == number) for name, number in actions.COMMANDS.items()}
    return {name: agree[chosen] for name, chosen in asked.items() if chosen.any()}
