"""Draws a moment of a match."""

import functools
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario

MARGIN = 4.0  # metres around the half pitch
PIXELS_PER_METRE = 6
COLOURS = {"grass": "#2f7d46", "line": "#dcebdd", "offense": "#ffd23f", "defense": "#3d5af1", "ball": "#ffffff"}
_OVERSAMPLING = 2  # Pillow does not smooth edges
_SCALE = PIXELS_PER_METRE * _OVERSAMPLING
_SIZE = (
    round((rules.PITCH_LENGTH + 2 * MARGIN + 0.5) * _SCALE),
    round(2 * (rules.PITCH_HALF_WIDTH + MARGIN) * _SCALE),
)

# Rectangles as (x, y, x, y): the half pitch, the penalty box, the goal box and the goal.
MARKINGS = (
    (0.0, -rules.PITCH_HALF_WIDTH, rules.PITCH_LENGTH, rules.PITCH_HALF_WIDTH),
    (rules.BOX_X, -rules.BOX_HALF_WIDTH, rules.PITCH_LENGTH, rules.BOX_HALF_WIDTH),
    (47.0, -9.16, rules.PITCH_LENGTH, 9.16),
    (rules.PITCH_LENGTH, -rules.GOAL_HALF_WIDTH, rules.PITCH_LENGTH + 2.44, rules.GOAL_HALF_WIDTH),
)
CENTRE_CIRCLE_RADIUS = 9.15


def _point(x: float, y: float) -> tuple[float, float]:
    return (x + MARGIN) * _SCALE, (y + rules.PITCH_HALF_WIDTH + MARGIN) * _SCALE


def _disc(x: float, y: float, radius: float) -> list[tuple[float, float]]:
    return [_point(x - radius, y - radius), _point(x + radius, y + radius)]


@functools.cache
def _font(metres: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(metres * _SCALE)


@functools.cache
def _pitch() -> Image.Image:
    image = Image.new("RGB", _SIZE, COLOURS["grass"])
    pen = ImageDraw.Draw(image)
    for left, top, right, bottom in MARKINGS:
        pen.rectangle([_point(left, top), _point(right, bottom)], outline=COLOURS["line"], width=_OVERSAMPLING)
    pen.arc(_disc(0, 0, CENTRE_CIRCLE_RADIUS), -90, 90, fill=COLOURS["line"], width=_OVERSAMPLING)
    return image


def draw_match(ball: np.ndarray, players: np.ndarray, scenario: Scenario, caption: str = "") -> np.ndarray:
    """Returns an RGB array. `ball` begins with x, y and a player's row with x, y, vx, vy, body; NaN hides either."""
    image = _pitch().copy()
    pen = ImageDraw.Draw(image)
    for (side, shirt), (x, y, _, _, body, *_) in zip(scenario.roster, players, strict=True):
        if math.isnan(x):
            continue
        fill, ink = (COLOURS["offense"], "black") if side == rules.OFFENSE else (COLOURS["defense"], "white")
        if not math.isnan(body):  # high-level features show nobody else's
            nose = _point(x + 2.0 * math.cos(math.radians(body)), y + 2.0 * math.sin(math.radians(body)))
            pen.line([_point(x, y), nose], fill=fill, width=2 * _OVERSAMPLING)
        pen.ellipse(_disc(x, y, 1.2), fill=fill)
        pen.text(_point(x, y), str(shirt), fill=ink, font=_font(1.6), anchor="mm")
    if not math.isnan(ball[0]):
        pen.ellipse(_disc(ball[0], ball[1], 0.6), fill=COLOURS["ball"], outline="black", width=_OVERSAMPLING)
    pen.text(_point(0, -rules.PITCH_HALF_WIDTH - MARGIN / 2), caption, fill="white", font=_font(2.2), anchor="lm")
    return np.array(image.reduce(_OVERSAMPLING))
