"""The match report's figures, as SVG with a caption. Each takes a `Survey` as JSON, and counts in metres."""

import html
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hfo_marl.game import drawing, rules
from hfo_marl.review.player import spaced
from hfo_marl.review.survey import CELL, CELLS, WIDEST_GAP

Survey = Mapping[str, Any]

# Okabe and Ito's, which people with colour blindness can tell apart.
_SHOT_COLOURS = {"goal": "#009e73", "saved_shot": "#0072b2", "blocked_shot": "#e69f00", "wide_shot": "#d55e00"}
_LOSS_COLOURS = {"tackled": "#d55e00", "lost_to_defender": "#0072b2", "intercepted_pass": "#009e73"}
_LOSS_COLOURS |= {"lost_to_keeper": "#e69f00", "pass_out": "#56b4e9", "dribbled_out": "#cc79a7"}
_SHADES = {"ball": "#1d2329", "offense": "#c77700", "defense": "#2743d6"}
_NODE_RADIUS = 2.4


def _pitch(survey: Survey, label: str, shapes: Iterable[str], caption: str) -> str:
    left, half = -rules.PITCH_LENGTH * bool(survey["is_whole"]) - 3, rules.PITCH_HALF_WIDTH + 3
    radius, width = drawing.CENTRE_CIRCLE_RADIUS, rules.PITCH_LENGTH + 4 - left
    lines = [f"M{x} {y}H{right}V{bottom}H{x}Z" for x, y, right, bottom in drawing.markings(bool(survey["is_whole"]))]
    lines += [f"M0 {-radius}A1 1 0 0 {sweep} 0 {radius}" for sweep in ((0, 1) if survey["is_whole"] else (1,))]
    return (
        f'<svg class="pitch" viewBox="{left} {-half} {width} {2 * half}" role="img" aria-label="{label}">'
        f'<path class="lines" d="{"".join(lines)}"/>{"".join(shapes)}</svg><figcaption>{caption}</figcaption>'
    )


def _dots(survey: Survey, kind: str, colours: Mapping[str, str], label: str) -> str:
    points, counts = survey[kind], {name: int(survey["stops"].get(name, 0)) for name in colours}
    dots = [
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r=".6" fill="{colours[result]}" opacity=".7">'
        f"<title>Episode {episode:d}: {spaced(result)}</title></circle>"
        for x, y, result, episode in points
    ]
    if not dots:
        return _pitch(survey, label, [], "There were none.")
    keys = [
        f'<span class="key"><i style="background:{colours[name]}"></i>{spaced(name)} {count:,}</span>'
        for name, count in counts.items()
        if count
    ]
    distance = np.median([np.hypot(rules.PITCH_LENGTH - x, y) for x, y, *_ in points])
    first = f" A sample of {len(points)} is drawn." * (len(points) < sum(counts.values()))
    return _pitch(survey, label, dots, f"{' '.join(keys)}<br>The median is {distance:.0f} m from the goal.{first}")


def shots(survey: Survey) -> str:
    return _dots(survey, "shots", _SHOT_COLOURS, "Where shots were taken")


def losses(survey: Survey) -> str:
    return _dots(survey, "losses", _LOSS_COLOURS, "Where the ball was lost")


def positions(survey: Survey, name: str) -> str:
    counts = np.array(survey["cells"][name], dtype=float)
    if not counts.any():
        return _pitch(survey, "Positions", [], "There were none.")
    darkness = (counts / np.quantile(counts[counts > 0], 0.98)).clip(max=1) ** 0.7  # or a keeper would outshine all
    cells = [
        f'<rect x="{(column - CELLS[0] / 2) * CELL}" y="{(row - CELLS[1] / 2) * CELL}" width="{CELL}" height="{CELL}" '
        f'opacity="{0.85 * darkness[column, row]:.2f}"/>'
        for column, row in np.argwhere(darkness > 0.02)
    ]
    shapes = [f'<g fill="{_SHADES[name]}" shape-rendering="crispEdges">', *cells, "</g>"]
    return _pitch(survey, "Positions", shapes, "Darker is more time.")


def _apart(places: np.ndarray) -> np.ndarray:
    """Moves points, which are complex numbers, until there is room for an arrow between any two."""
    room, around = 30 / np.sqrt(len(places) or 1), np.exp(2j * np.pi * np.linspace(0, 1, len(places), endpoint=False))
    is_crowded = (abs(places[:, None] - places) < room / 2).sum(axis=1) > 1
    places = places + room / 4 * around * is_crowded  # or a bunch would end up in a line
    for first, second in list(itertools.combinations(range(len(places)), 2)) * 30:
        gap = places[second] - places[first]
        push = gap / abs(gap) * max(0, room - abs(gap)) / 2
        places[first], places[second] = places[first] - push, places[second] + push
    return places


def pass_network(survey: Survey) -> str:
    players, passes = sorted(survey["players"]), survey["passes"]
    places = dict(
        zip((shirt for shirt, *_ in players), _apart(np.array([x + 1j * y for _, x, y, _ in players])), strict=True)
    )
    most, shapes = max((count for *_, count in passes), default=1), []
    for passer, receiver, count in passes:
        way = (places[receiver] - places[passer]) / abs(places[receiver] - places[passer])
        start, end = places[passer] + way * (_NODE_RADIUS + 1j), places[receiver] + way * (1j - _NODE_RADIUS)
        width = 0.1 + 0.4 * count / most
        side = [start + 1j * way * width, end + way * (1j * width - 1.8), end + way * (1j * (width + 0.5) - 1.8)]
        outline = [*side, end, *(start + way**2 * np.conj(corner - start) for corner in side[::-1])]
        corners = " ".join(f"{corner.real:.2f},{corner.imag:.2f}" for corner in outline)
        shapes.append(
            f'<polygon points="{corners}" fill="#55606a"><title>{passer:d} to {receiver:d}: {count:,}</title></polygon>'
        )
    for shirt, place in places.items():
        at = f'transform="translate({place.real:.1f} {place.imag:.1f})"'
        shapes.append(f'<g {at}><circle r="{_NODE_RADIUS}" class="node"/><text y=".9">{shirt:d}</text></g>')
    shapes += [
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r=".5"><title>{shirt:d}</title></circle>' for shirt, x, y, _ in players
    ]
    touches = sum(count for *_, count in players) or 1
    shares = ", ".join(f"{shirt:d}: {count / touches:.0%}" for shirt, *_, count in players)
    widest = f"Passes in the widest arrow: {most:,}." if passes else "There were no passes."
    return _pitch(survey, "Passes between the players", shapes, f"{widest} Touches by shirt: {html.escape(shares)}.")


def spacing(survey: Survey) -> str:
    counts = np.array(survey["gaps"], dtype=float)
    if not counts.any():
        return "<figcaption>There is one attacker.</figcaption>"
    bars = [
        f'<rect x="{metres}" y="{-height:.2f}" width=".9" height="{height:.2f}"><title>{share:.1%}</title></rect>'
        for metres, (height, share) in enumerate(zip(24 * counts / counts.max(), counts / counts.sum(), strict=True))
    ]
    labels = [f'<text x="{metres}" y="2.8">{metres} m</text>' for metres in range(0, WIDEST_GAP + 1, 10)]
    median = 1 + np.searchsorted(counts.cumsum(), counts.sum() / 2)
    return (
        f'<svg class="bars" viewBox="-3 -25 {WIDEST_GAP + 6} 29" role="img" aria-label="Distances between teammates">'
        f'<g fill="{_SHADES["offense"]}">{"".join(bars)}</g>{"".join(labels)}</svg><figcaption>It is within '
        f"{median} m half of the time, and within 5 m for {counts[:5].sum() / counts.sum():.0%}.</figcaption>"
    )
