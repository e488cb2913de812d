"""Played episodes as a GIF, or as a page with a player."""

import dataclasses
import html
import json
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from hfo_marl.game import drawing
from hfo_marl.game.actions import KIND_NAMES, TURN
from hfo_marl.game.rules import Status
from hfo_marl.game.scenario import Scenario

_PAGE = Path(__file__).with_name("player.html")
_FRAME_MILLISECONDS = 50  # twice as fast as a match
_LAST_FRAME_MILLISECONDS = 900
_COLOURS = 127
_TRANSPARENT = _COLOURS  # the index after theirs
_LEAVE_IN_PLACE = 1  # a frame is drawn over the one before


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


def _pictures(films: Sequence[Film], scenario: Scenario) -> Iterator[tuple[Image.Image, int]]:
    """Each with the milliseconds that it is shown for."""
    for number, film in enumerate(films, 1):
        for step, (ball, players) in enumerate(zip(film.balls, film.players, strict=True)):
            is_last = step == len(film.moves)
            caption = f"{scenario.name}, episode {number}, step {step}" + f": {film.outcome}" * is_last
            picture = drawing.draw_match(ball, players, scenario, caption)
            yield Image.fromarray(picture), _LAST_FRAME_MILLISECONDS if is_last else _FRAME_MILLISECONDS


def write_gif(films: Sequence[Film], scenario: Scenario, file: BinaryIO) -> None:
    """Writes a frame at a time: Pillow's `save` would hold them all in memory."""
    # One palette for all frames, so that a frame is stored as its few changed pixels.
    palette = next(_pictures(films, scenario))[0].quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    file.writelines(GifImagePlugin.getheader(palette.copy(), info={"loop": 0, "transparency": _TRANSPARENT})[0])
    shown = np.full(palette.size[::-1], _TRANSPARENT, dtype=np.uint8)
    for picture, duration in _pictures(films, scenario):
        pixels = np.asarray(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        box = Image.fromarray(pixels != shown).getbbox() or (0, 0, 1, 1)
        change = Image.fromarray(np.where(pixels == shown, np.uint8(_TRANSPARENT), pixels)).crop(box)
        how = {"duration": duration, "transparency": _TRANSPARENT, "disposal": _LEAVE_IN_PLACE}
        parts = GifImagePlugin.getdata(change, box[:2], **how)
        file.writelines(parts)
        parts.clear()  # older Pillows keep the list for a while
        shown = pixels
    file.write(b";")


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
