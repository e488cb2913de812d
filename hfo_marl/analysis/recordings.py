"""Played episodes as a GIF, or as an HTML page that plays them."""

import dataclasses
import html
import json
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hfo_marl.analysis.gifs import LAST_FRAME_MILLISECONDS, Frame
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


def gif_frames(recordings: Sequence[Recording], scenario: Scenario) -> Iterator[Frame]:
    for number, recording in enumerate(recordings, 1):
        for step, (ball, players) in enumerate(zip(recording.balls, recording.players, strict=True)):
            is_last = step == len(recording.commands)
            caption = f"{scenario.name}, episode {number}, step {step}" + f": {recording.outcome}" * is_last
            frame = drawing.draw_match(ball, players, scenario, caption)
            yield frame, LAST_FRAME_MILLISECONDS if is_last else _FRAME_MILLISECONDS


def _rounded(values: np.ndarray) -> list:
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(2)).tolist()


def _worded(command: np.ndarray, side: int) -> str:
    """A command in words. A point is given in metres on the pitch as it is drawn."""
    name, parameters = _COMMAND_NAMES[int(command[0])], command[1:].tolist()
    x = high_features.MIDDLE_X + side * high_features.X_RANGE * parameters[0]
    y = side * high_features.Y_RANGE * parameters[1]
    return _WORDINGS.get(name, name.replace("_", " ")).format(*parameters, x=x, y=y)


def write_html(recordings: Sequence[Recording], scenario: Scenario, title: str, file: BinaryIO) -> None:
    match = {
        "shirts": scenario.shirts,
        "sides": scenario.sides,
        "agents": scenario.agents,
        "markings": drawing.MARKINGS,
        "circle": drawing.CENTRE_CIRCLE_RADIUS,
        "colours": drawing.COLOURS,
        "episodes": [
            {
                "outcome": recording.outcome,
                "balls": _rounded(np.array(recording.balls)[:, :2]),
                "players": _rounded(np.array(recording.players)[:, :, [0, 1, 4]]),
                "actions": [list(map(_worded, commands, scenario.sides)) for commands in recording.commands],
            }
            for recording in recordings
        ],
    }
    page = string.Template(_PAGE.read_text(encoding="utf-8"))
    data = json.dumps(match, separators=(",", ":"))
    file.write(page.substitute(title=html.escape(title), match=data).encode(errors="replace"))
