"""Draws a moment of a match."""

import functools
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hfo_marl.game import rules
from hfo_marl.game.frames import BALL, Roster

MARGIN = 4.0  # metres around the half pitch
PIXELS_PER_METRE = 6
COLOURS = {"grass": "#2f7d46", "line": "#dcebdd", "offense": "#ffd23f", "defense": "#3d5af1", "ball": "#ffffff"}
COLOURS |= {"tackle": "#ff3b30", "catch": "#7ff0ff"}
_OVERSAMPLING = 2  # Pillow does not smooth edges
_SCALE = PIXELS_PER_METRE * _OVERSAMPLING

# Rectangles as (x, y, x, y): the half pitch, the penalty box, the goal box and the goal.
_MARKINGS = (
    (0.0, -rules.PITCH_HALF_WIDTH, rules.PITCH_LENGTH, rules.PITCH_HALF_WIDTH),
    (rules.BOX_X, -rules.BOX_HALF_WIDTH, rules.PITCH_LENGTH, rules.BOX_HALF_WIDTH),
    (47.0, -9.16, rules.PITCH_LENGTH, 9.16),
    (rules.PITCH_LENGTH, -rules.GOAL_HALF_WIDTH, rules.PITCH_LENGTH + 2.44, rules.GOAL_HALF_WIDTH),
)
CENTRE_CIRCLE_RADIUS = 9.15


@functools.cache
def _font(metres: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(metres * _SCALE)


def markings(is_whole: bool) -> list[tuple[float, float, float, float]]:
    """Of the half pitch, or of the whole one."""
    return [*_MARKINGS, *[(-right, top, -left, bottom) for left, top, right, bottom in _MARKINGS] * is_whole]


def _point(x: float, y: float, is_whole: bool) -> tuple[float, float]:
    return (x + MARGIN + rules.PITCH_LENGTH * is_whole) * _SCALE, (y + rules.PITCH_HALF_WIDTH + MARGIN) * _SCALE


def _disc(x: float, y: float, radius: float, is_whole: bool) -> list[tuple[float, float]]:
    return [_point(x - radius, y - radius, is_whole), _point(x + radius, y + radius, is_whole)]


@functools.cache
def _pitch(is_whole: bool) -> Image.Image:
    width, height = _point(rules.PITCH_LENGTH + MARGIN + 0.5, rules.PITCH_HALF_WIDTH + MARGIN, is_whole)
    image = Image.new("RGB", (round(width), round(height)), COLOURS["grass"])
    pen, line, half_arc = ImageDraw.Draw(image), COLOURS["line"], 180 if is_whole else 90
    for left, top, right, bottom in markings(is_whole):
        pen.rectangle([_point(left, top, is_whole), _point(right, bottom, is_whole)], outline=line, width=_OVERSAMPLING)
    pen.arc(_disc(0, 0, CENTRE_CIRCLE_RADIUS, is_whole), -half_arc, half_arc, fill=line, width=_OVERSAMPLING)
    return image


def draw_match(frame: np.ndarray, roster: Roster, caption: str = "", is_whole: bool = False) -> np.ndarray:
    """Returns an RGB array of the half pitch, or of the whole one. A player who has tackled has a red ring."""
    image = _pitch(is_whole).copy()
    pen = ImageDraw.Draw(image)
    point, disc = functools.partial(_point, is_whole=is_whole), functools.partial(_disc, is_whole=is_whole)
    for (side, shirt), (x, y, _, _, body, *_, frozen) in zip(roster, frame[1:].tolist(), strict=True):
        if math.isnan(x):
            continue
        fill, ink = (COLOURS["offense"], "black") if side == rules.OFFENSE else (COLOURS["defense"], "white")
        nose = point(x + 2.0 * math.cos(math.radians(body)), y + 2.0 * math.sin(math.radians(body)))
        pen.line([point(x, y), nose], fill=fill, width=2 * _OVERSAMPLING)
        pen.ellipse(disc(x, y, 1.2), fill=fill, outline=COLOURS["tackle"] if frozen else None, width=2 * _OVERSAMPLING)
        pen.text(point(x, y), str(shirt), fill=ink, font=_font(1.6), anchor="mm")
    if not math.isnan((ball := frame[BALL])[0]):
        pen.ellipse(disc(ball[0], ball[1], 0.6), fill=COLOURS["ball"], outline="black", width=_OVERSAMPLING)
    pen.text((MARGIN * _SCALE, MARGIN * _SCALE / 2), caption, fill="white", font=_font(2.2), anchor="lm")
    return np.array(image.reduce(_OVERSAMPLING))
