"""Turns a recording into situations, each with what upstream's player did in it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.modelling.game_log import RecordedGame, load_recording
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.state import BALL_COLUMNS, MATCH, PLAYER, PLAYER_COLUMNS

UNKNOWN = -1
_SAME_DIRECTION = 4.0  # degrees; a turn that ends this near a place was aimed at it


class Examples(NamedTuple):
    """A label is UNKNOWN, or a number NaN, where the command says nothing about it."""

    situations: np.ndarray
    choices: np.ndarray
    dash_ways: np.ndarray
    aims: np.ndarray
    dash_powers: np.ndarray
    kick_speeds: np.ndarray


def _off_by(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs((first - second + 180) % 360 - 180)


def _records(scenario: Scenario, game: RecordedGame) -> tuple[np.ndarray, np.ndarray]:
    matches, players = np.zeros(len(game["ball"]), MATCH), np.zeros(game["players"].shape[:2], PLAYER)
    for column, name in enumerate(BALL_COLUMNS):
        matches[name] = game["ball"][:, column]
    for column, name in enumerate(PLAYER_COLUMNS):
        players[name] = game["players"][..., column]
    players["facing_x"], players["facing_y"] = np.cos(np.radians(players["body"])), np.sin(np.radians(players["body"]))
    players["shirt"], players["side"] = scenario.shirts, scenario.sides
    tackled = game["commands"][..., 0] == actions.TACKLE_COMMAND
    for since in range(1, rules.TACKLE_FREEZE_CYCLES + 1):
        players["frozen"][since:][tackled[:-since]] = rules.TACKLE_FREEZE_CYCLES + 1 - since
    return matches, players


def _mirrored(game: RecordedGame) -> RecordedGame:
    commands = game["commands"].copy()
    commands[..., 1] *= np.where(np.isin(commands[..., 0], (actions.DASH_COMMAND, actions.KICK_COMMAND)), 1, -1)
    commands[..., 2] *= -1
    return {
        "ball": game["ball"] * (1, -1, 1, -1),
        "players": game["players"] * (1, -1, 1, -1, -1, 1, 1, 1),
        "commands": commands,
    }


def _examples(scenario: Scenario, game: RecordedGame, index: int) -> Examples:
    matches, players = _records(scenario, game)
    situations, chances = situation.describe_all(matches, players, index)
    me, (number, first, second) = players[:, index], game["commands"][:, index].T
    dashes, kicks, tackles = (number == n for n in (actions.DASH_COMMAND, actions.KICK_COMMAND, actions.TACKLE_COMMAND))
    turned = first / (1 + rules.TURN_INERTIA * np.hypot(me["vx"], me["vy"]))
    turns = (number == actions.TURN_COMMAND) & (np.abs(turned) > _SAME_DIRECTION)
    choices = np.select(
        [dashes & (np.abs(first) > 1), turns, tackles, kicks],
        [model.DASH, model.TURN, model.TACKLE, UNKNOWN],
        model.STAY,
    )

    ball_after = np.roll(matches["vx"] + 1j * matches["vy"], -1) / rules.BALL_DECAY
    heading = np.select([kicks, turns], [np.angle(ball_after, deg=True), me["body"] + turned], me["body"] + first)
    aims = np.rint(heading * model.COMPASS_POINTS / 360).astype(int) % model.COMPASS_POINTS
    for aim, x, y in ((model.AT_BALL, matches["x"], matches["y"]), (model.AT_MEETING, *chances[:, 1:].T)):
        aims[turns & (_off_by(heading, np.degrees(np.arctan2(y - me["y"], x - me["x"]))) < _SAME_DIRECTION)] = aim
    ways = np.where(first < 0, model.BACKWARDS, np.rint(second / 45).astype(int) % 8)
    examples = Examples(
        situations,
        choices,
        np.where(choices == model.DASH, ways, UNKNOWN),
        np.where(turns | kicks | tackles, aims, UNKNOWN),
        np.where(choices == model.DASH, np.abs(first) / rules.MAX_POWER, np.nan).astype(np.float32),
        np.where(kicks, np.abs(ball_after), np.nan).astype(np.float32),
    )
    on_pitch = (matches["x"] < rules.PITCH_LENGTH) & (np.abs(matches["y"]) < rules.PITCH_HALF_WIDTH)
    by_rule = (number == actions.CATCH_COMMAND) | (kicks & (scenario.sides[index] == rules.OFFENSE))
    usable = on_pitch & (me["frozen"] == 0) & ~by_rule & (number != actions.NOOP_COMMAND)
    if index < scenario.agents:
        usable &= game["asked"][:, index, 0] == actions.MOVE_COMMAND
    return Examples(*(column[usable] for column in examples))


def examples_in(path: Path, team: str) -> Iterator[tuple[int, Examples]]:
    """Yields the role and the examples of each of a team's players. A keeper is symmetric, so its count twice.

    An attacking agent that asks for MOVE plays as one of `base`.
    """
    scenario, game = load_recording(path)
    for index in range(scenario.players):
        attacks = scenario.sides[index] == rules.OFFENSE
        if index < scenario.agents:
            belongs = team == "base" and attacks and "asked" in game and scenario.action_set == "high"
        else:
            belongs = team == (scenario.offense_team if attacks else scenario.defense_team)
        if not belongs:
            continue
        in_the_field = model.BACK if scenario.defenders >= model.LARGE_DEFENSE else model.DEFENDER
        defends = model.KEEPER if scenario.shirts[index] == rules.KEEPER_SHIRT else in_the_field
        role = model.ATTACKER if attacks else defends
        yield role, _examples(scenario, game, index)
        if role == model.KEEPER:
            yield role, _examples(scenario, _mirrored(game), index)
