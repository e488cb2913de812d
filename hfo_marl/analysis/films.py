"""Played episodes as a GIF, or as a page with a player."""

import dataclasses
import html
import json
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from hfo_marl.game import drawing
from hfo_marl.game.actions import KIND_NAMES, TURN
from hfo_marl.game.rules import Status
from hfo_marl.game.scenario import Scenario

_PAGE = Path(__file__).with_name("player.html")
_FRAME_MILLISECONDS = 50  # twice as fast as a match
_LAST_FRAME_MILLISECONDS = 900


@dataclasses.dataclass
class Film:
    """One episode. It has a frame before each step, and one after the last."""

    balls: list[np.ndarray] = dataclasses.field(default_factory=list)
    players: list[np.ndarray] = dataclasses.field(default_factory=list)  # x, y, vx, vy, body; NaN where nobody saw
    moves: list[np.ndarray] = dataclasses.field(default_factory=list)
    status: Status = Status.IN_GAME

    @property
    def outcome(self) -> str:
        return self.status.name.replace("_", " ").lower()


def write_gif(films: Sequence[Film], scenario: Scenario, file: BinaryIO) -> None:
    def pictures() -> Iterator[Image.Image]:
        for number, film in enumerate(films, 1):
            for step, (ball, players) in enumerate(zip(film.balls, film.players, strict=True)):
                ending = f": {film.outcome}" if step == len(film.moves) else ""
                caption = f"{scenario.name}, episode {number}, step {step}{ending}"
                yield Image.fromarray(drawing.draw_match(ball, players, scenario.shirts, scenario.attackers, caption))

    # One palette for all frames, so that a frame is stored as its few changed pixels.
    palette = next(pictures()).quantize(128, Image.Quantize.MAXCOVERAGE)
    frames = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures())
    durations = [
        time for film in films for time in [_FRAME_MILLISECONDS] * len(film.moves) + [_LAST_FRAME_MILLISECONDS]
    ]
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)


def _rounded(values: np.ndarray) -> list:
    return np.where(np.isnan(values), np.array(None), values.astype(float).round(2)).tolist()


def _worded(move: np.ndarray) -> str:
    kind, power, direction = int(move[0]), move[1], round(float(move[2]))
    return f"turn {direction}°" if kind == TURN else f"{KIND_NAMES[kind]} {power:.0f} at {direction}°"


def write_player(films: Sequence[Film], scenario: Scenario, title: str, file: BinaryIO) -> None:
    match = {
        "shirts": scenario.shirts,
        "agents": scenario.offense_agents,
        "attackers": scenario.attackers,
        "markings": drawing.MARKINGS,
        "circle": drawing.CENTRE_CIRCLE_RADIUS,
        "colours": drawing.COLOURS,
        "episodes": [
            {
                "outcome": film.outcome,
                "balls": _rounded(np.array(film.balls)[:, :2]),
                "players": _rounded(np.array(film.players)[:, :, [0, 1, 4]]),
                "actions": [[_worded(move) for move in moves] for moves in film.moves],
            }
            for film in films
        ],
    }
    page = string.Template(_PAGE.read_text(encoding="utf-8"))
    data = json.dumps(match, separators=(",", ":"))
    file.write(page.substitute(title=html.escape(title), match=data).encode(errors="replace"))
