"""Trigonometry in degrees. Unlike the C library, these series give the same last bit on all machines."""

import math

import numpy as np

from hfo_marl.jit import inlined
from hfo_marl.sim.lanes import clip, fma, maximum, minimum, where

# Taylor coefficients, the highest power first, enough for 14 digits within the reduced ranges below.
_COS_SERIES = np.array([(-1) ** term / math.factorial(2 * term) for term in range(7, -1, -1)])
_SIN_SERIES = np.array([(-1) ** term / math.factorial(2 * term + 1) for term in range(7, -1, -1)])
_ATAN_SERIES = np.array([(-1) ** term / (2 * term + 1) for term in range(5, -1, -1)])
_QUARTER_COS, _QUARTER_SIN = np.array([1.0, 0.0, -1.0, 0.0]), np.array([0.0, 1.0, 0.0, -1.0])
_SLOPES = 8  # an arctangent starts from the nearest of the slopes 0, 1/8, ..., 1
# Rounded, as the last bit of an arctangent differs between machines.
_SLOPE_DEGREES = np.degrees(np.arctan(np.arange(_SLOPES + 1) / _SLOPES)).round(11)


@inlined
def nearest_integer(number: float) -> np.int64:
    """Rounds a number. It is defined for NaN and huge ones too, which machines would each convert in their own way."""
    return np.int64(np.rint(clip(number, -1e18, 1e18)))


@inlined
def wrapped(degrees: float) -> float:
    """The same angle in [-180, 180]."""
    return degrees - 360.0 * np.rint(degrees * (1 / 360))


@inlined
def unit_vector(degrees: float) -> tuple[float, float]:
    """The cosine and the sine."""
    quarters = nearest_integer(degrees * (1 / 90))
    rest = clip(degrees - 90.0 * quarters, -46.0, 46.0) * (math.pi / 180)  # only a huge angle is clipped
    cos = sin = 0.0
    for term in range(len(_COS_SERIES)):
        cos, sin = fma(cos, rest * rest, _COS_SERIES[term]), fma(sin, rest * rest, _SIN_SERIES[term])
    sin *= rest
    turn_cos, turn_sin = _QUARTER_COS[quarters & 3], _QUARTER_SIN[quarters & 3]
    return cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin


@inlined
def angle_of(x: float, y: float) -> float:
    """A vector's direction in [-180, 180], and 0 for the zero vector."""
    slope = clip(minimum(abs(x), abs(y)) / maximum(abs(x), abs(y)), 0.0, 1.0)
    nearest = np.rint(slope * _SLOPES)
    rest = (slope * _SLOPES - nearest) / (_SLOPES + slope * nearest)  # the tangent of the angle from that slope
    series = 0.0
    for term in range(len(_ATAN_SERIES)):
        series = fma(series, rest * rest, _ATAN_SERIES[term])
    degrees = _SLOPE_DEGREES[np.int64(nearest)] + series * rest * (180 / math.pi)
    degrees = where(abs(y) > abs(x), 90.0 - degrees, degrees)
    return math.copysign(where(x < 0, 180.0 - degrees, degrees), y)
