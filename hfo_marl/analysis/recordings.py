"""Played episodes as a GIF, or as a page with a player."""

import dataclasses
import html
import json
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hfo_marl.analysis.gifs import LAST_FRAME_MILLISECONDS, gif_writer
from hfo_marl.game import actions, drawing, high_features
from hfo_marl.game.rules import Status
from hfo_marl.game.scenario import Scenario

_PAGE = Path(__file__).with_name("player.html")
_FRAME_MILLISECONDS = 50  # twice as fast as a match
_COMMAND_NAMES = {number: name for name, number in actions.COMMANDS.items()}
# For the commands that have parameters. The others are called by their names.
_WORDINGS = {
    "dash": "dash {0:z.0f} at {1:z.0f}°",
    "turn": "turn {0:z.0f}°",
    "tackle": "tackle at {0:z.0f}°",
    "kick": "kick {0:z.0f} at {1:z.0f}°",
    "kick_to": "kick to ({x:z.1f}, {y:z.1f}) at speed {2:.1f}",
    "move_to": "move to ({x:z.1f}, {y:z.1f})",
    "dribble_to": "dribble to ({x:z.1f}, {y:z.1f})",
    "pass": "pass to {0:.0f}",
    "mark": "mark {0:.0f}",
}


@dataclasses.dataclass
class Recording:
    """One episode. It has a frame before each step, and one after the last."""

    balls: list[np.ndarray] = dataclasses.field(default_factory=list)
    players: list[np.ndarray] = dataclasses.field(default_factory=list)  # x, y, vx, vy, body; NaN where nobody saw
    commands: list[np.ndarray] = dataclasses.field(default_factory=list)  # [agent, 3 or 4]
    status: Status = Status.IN_GAME

    @property
    def outcome(self) -> str:
        return self.status.name.replace("_", " ").lower()


def _pictures(films: Sequence[Recording], scenario: Scenario) -> Iterator[tuple[np.ndarray, int]]:
    """Each with the milliseconds that it is shown for."""
    for number, film in enumerate(films, 1):
        for step, (ball, players) in enumerate(zip(film.balls, film.players, strict=True)):
            is_last = step == len(film.commands)
            caption = f"{scenario.name}, episode {number}, step {step}" + f": {film.outcome}" * is_last
            picture = drawing.draw_match(ball, players, scenario, caption)
            yield picture, LAST_FRAME_MILLISECONDS if is_last else _FRAME_MILLISECONDS


def write_gif(films: Sequence[Recording], scenario: Scenario, file: BinaryIO) -> None:
    with gif_writer(file) as gif:
        for picture, milliseconds in _pictures(films, scenario):
            gif.add(picture, milliseconds)


def _rounded(values: np.ndarray) -> list:
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(2)).tolist()


def _worded(command: np.ndarray, side: int) -> str:
    """A point is given in metres on the pitch as it is drawn."""
    name, parameters = _COMMAND_NAMES[int(command[0])], command[1:].tolist()
    x = high_features.MIDDLE_X + side * high_features.X_RANGE * parameters[0]
    y = side * high_features.Y_RANGE * parameters[1]
    return _WORDINGS.get(name, name.replace("_", " ")).format(*parameters, x=x, y=y)


def write_player(films: Sequence[Recording], scenario: Scenario, title: str, file: BinaryIO) -> None:
    match = {
        "shirts": scenario.shirts,
        "sides": scenario.sides,
        "agents": scenario.agents,
        "markings": drawing.MARKINGS,
        "circle": drawing.CENTRE_CIRCLE_RADIUS,
        "colours": drawing.COLOURS,
        "episodes": [
            {
                "outcome": film.outcome,
                "balls": _rounded(np.array(film.balls)[:, :2]),
                "players": _rounded(np.array(film.players)[:, :, [0, 1, 4]]),
                "actions": [list(map(_worded, commands, scenario.sides)) for commands in film.commands],
            }
            for film in films
        ],
    }
    page = string.Template(_PAGE.read_text(encoding="utf-8"))
    data = json.dumps(match, separators=(",", ":"))
    file.write(page.substitute(title=html.escape(title), match=data).encode(errors="replace"))
