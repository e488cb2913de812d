"""A drill: regions that the ball and the players start in, as a TOML file gives them.

A value is a number, or a range such as `[44, 50]` that is drawn from uniformly. What the file leaves out keeps its
usual start.

Tables and keys:
    mirror: If true, half of the starts have y turned into -y.
    [ball]: The ball.
    [offense.N], [defense.N]: The player with that shirt. Attackers take the first of 11, 7, 8, 9 and 10, and defenders
        of 1, 2, 3, 4 and 5.
    [offense.others], [defense.others]: All of a side's players that have no table, but for the keeper.
    x, y: Metres. A player may be 1 m beyond a line.
    from_ball: If true, the player's `x` and `y` count from the ball, and stop at the lines.
    vx, vy: Metres a step. What is placed is at rest otherwise.
    body, stamina: Degrees from +x towards +y; up to 8000. A placed player faces the ball otherwise.
"""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.errors import InputError, suggestion
from hfo_marl.game import frames, rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.starts import Starts
from hfo_marl.system.files import DamagedFileError, open_archive, write_archive

_FORMAT = 1
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("drills").glob("*.toml"))}
OFF_THE_PITCH = 1.0  # metres that a player may stand beyond a line, as for a corner
_COLUMNS = {"x": frames.X, "y": frames.Y, "vx": frames.VX, "vy": frames.VY}
_COLUMNS |= {"body": frames.BODY, "stamina": frames.STAMINA}


def pitch_limits(margin: float) -> dict[str, tuple[float, float]]:
    width = rules.PITCH_HALF_WIDTH + margin
    return {"x": (0 - margin, rules.PITCH_LENGTH + margin), "y": (-width, width)}


def off_the_pitch(rows: np.ndarray, margin: float) -> np.ndarray:
    """Which of the rows, that begin with x and y, are more than `margin` beyond a line."""
    low, high = np.transpose(list(pitch_limits(margin).values()))
    return ((rows[:, :2] < low) | (rows[:, :2] > high)).any(axis=1)


_BALL_LIMITS = pitch_limits(0) | dict.fromkeys(("vx", "vy"), (-rules.BALL_MAX_SPEED, rules.BALL_MAX_SPEED))
_PLAYER_LIMITS = pitch_limits(OFF_THE_PITCH)
_PLAYER_LIMITS |= dict.fromkeys(("vx", "vy"), (-rules.PLAYER_MAX_SPEED, rules.PLAYER_MAX_SPEED))
_PLAYER_LIMITS |= {"body": (-360.0, 360.0), "stamina": (0.0, rules.MAX_STAMINA)}
_FROM_THE_BALL = _PLAYER_LIMITS | dict.fromkeys("xy", (-2 * rules.PITCH_HALF_WIDTH, 2 * rules.PITCH_HALF_WIDTH))


@dataclasses.dataclass(frozen=True)
class Drill:
    name: str  # as it was given
    table: dict[str, Any]

    def save(self, path: Path) -> None:
        write_archive(path, {"format": _FORMAT, **dataclasses.asdict(self)}, {})

    def regions_for(self, scenario: Scenario) -> list[dict[str, Any]]:
        """The ball's, then each player's. It checks them all."""
        self._check_keys("", self.table, ["mirror", "ball", *GROUP_NAMES.values()])
        if not isinstance(self.table.get("mirror", False), bool):
            raise InputError(f"{self.name} must give mirror as true or false.")
        if not self.table.keys() - {"mirror"}:
            raise InputError(f"{self.name} places nothing. Add a table such as [ball], with x and y.")
        self._check_region("ball", ball := self.table.get("ball", {}))
        for side, team in GROUP_NAMES.items():
            shirts = sorted(shirt for of_side, shirt in scenario.roster if of_side == side)
            for shirt, region in self._table(team, self.table.get(team, {})).items():
                if shirt not in ("others", *map(str, shirts)):
                    tables = ", ".join(f"[{team}.{one}]" for one in (*shirts, "others"))
                    raise InputError(f"{self.name} has {team}.{shirt}, but the {team} of {scenario.name} is {tables}.")
                self._check_region(f"{team}.{shirt}", region)
        return [ball, *(self._region_of(*player) for player in scenario.roster)]

    def _region_of(self, side: int, shirt: int) -> dict[str, Any]:
        team, is_keeper = self.table.get(GROUP_NAMES[side], {}), (side, shirt) == (rules.DEFENSE, rules.KEEPER_SHIRT)
        return team.get(str(shirt), {} if is_keeper else team.get("others", {}))

    def _table(self, place: str, table: Any) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise InputError(f"{self.name} must give {place} as a table: [{place}], and then lines like x = [30, 40].")
        return table

    def _check_keys(self, place: str, table: dict[str, Any], known: list[str]) -> None:
        for key in sorted(table.keys() - set(known)):
            hint = suggestion(key, known) or f" It takes {', '.join(known)}."
            raise InputError(f"{self.name} has the unknown key '{key}'{f' in [{place}]' * bool(place)}.{hint}")

    def _check_region(self, place: str, region: Any) -> None:
        from_ball = self._table(place, region).get("from_ball", False)
        limits = _BALL_LIMITS if place == "ball" else _FROM_THE_BALL if from_ball else _PLAYER_LIMITS
        self._check_keys(place, region, [*limits, *["from_ball"] * (place != "ball")])
        if not isinstance(from_ball, bool) or (from_ball and not {"x", "y"} <= region.keys()):
            raise InputError(f"{self.name}: from_ball in [{place}] is true or false, and needs both x and y.")
        for key in (key for key in limits if key in region):
            ends, (low, high) = region[key] if isinstance(region[key], list) else [region[key]] * 2, limits[key]
            if len(ends) != 2 or not all(type(end) in (int, float) and math.isfinite(end) for end in ends):
                raise InputError(f"{self.name}: {key} in [{place}] must be a number, or two such as [30, 40].")
            if not low <= min(ends) <= max(ends) <= high:
                fault = "off the pitch" if key in "xy" else "not possible"
                raise InputError(
                    f"{self.name}: {key} = {region[key]} in [{place}] is {fault}. It goes from {low:g} to {high:g}."
                )


def load_drill(path: Path) -> Drill:
    """A run's copy."""
    with open_archive(path, _FORMAT) as (header, _):
        if not isinstance(header.get("table"), dict):
            raise DamagedFileError(f"{path} is not a run's copy of its drill.")
        return Drill(str(header.get("name")), header["table"])


class DrillStarts(Starts):
    """Draws each number uniformly. A player that is placed faces the ball, unless its region says otherwise."""

    drill: Drill

    def __init__(self) -> None:
        self._regions = self.drill.regions_for(self.scenario)

    def choose(self, ball: np.ndarray, players: np.ndarray) -> None:
        self._draw(self._regions[0], ball)
        for region, player in zip(self._regions[1:], players.swapaxes(0, 1), strict=True):
            self._draw(region, player)
            if region.get("from_ball"):
                player[:, :2] = (player[:, :2] + ball[:, :2]).clip(*zip(*pitch_limits(0).values(), strict=True))
            if region.keys() & {"x", "y"} and "body" not in region:
                player[:, frames.BODY] = np.degrees(np.arctan2(*(ball[:, :2] - player[:, :2]).T[::-1]))
        if self.drill.table.get("mirror"):
            is_mirrored = self.random.random(len(ball)) < 0.5
            ball[is_mirrored] *= frames.MIRROR_SIGNS[: frames.BODY]
            players[is_mirrored] *= frames.MIRROR_SIGNS

    def _draw(self, region: dict[str, Any], rows: np.ndarray) -> None:
        if region.keys() & {"x", "y"}:
            rows[:, [frames.VX, frames.VY]] = 0
        for key in (key for key in _COLUMNS if key in region):
            rows[:, _COLUMNS[key]] = self.random.uniform(np.min(region[key]), np.max(region[key]), len(rows))
