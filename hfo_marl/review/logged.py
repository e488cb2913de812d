"""Cuts game logs into episodes, one at a time, so that a log of any length takes little RAM.

- Upstream's logs have the referee's calls in the .rcl. Without that file, the endings are worked out from the states.
  Their episodes have two steps more than an agent sees.
- A full match is cut at its stoppages, which are its endings. A report has a column for each team, in which that team
  attacks to the right. Shirt 1 counts as the keeper.
"""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, frames, rules
from hfo_marl.game.frames import BALL
from hfo_marl.review.episode import Episode
from hfo_marl.robocup.log_reading import Cycle, StateLog, hfo_scenario, partner, read_commands
from hfo_marl.robocup.shows import EVERYONE, SIDES, roster_in, rows_of
from hfo_marl.system.console import log

LONGEST = 30_000  # cycles of an episode, or of a replay
_LEAP = 2 * rules.BALL_MAX_SPEED  # metres that nothing moves in a cycle, unless the referee lines it up
_BALL_IS_OUT = ("kick_in", "corner_kick", "goal_kick")
# All others are fouls.
_AWARDED = ("goal", "free_kick", "indirect_free_kick", "penalty_kick", "kick_off", *_BALL_IS_OUT)


class LoggedMatch:
    """An .rcg file, with the commands of the .rcl beside it if there is one."""

    def __init__(self, path: Path) -> None:
        self._states = StateLog(partner(path, ".rcg"))
        self._cycles = self._with_commands()
        if (first := next(self._cycles, None)) is None:
            raise InputError(f"{self._states.path} has no cycle of a match.")
        self._cycles = itertools.chain([first], self._cycles)
        self._roster = roster_in(first.frame)
        self.scenario = hfo_scenario(self._roster)  # None for a full match
        self.names = {rules.OFFENSE: "left", rules.DEFENSE: "right"} | self._states.names

    def episodes(self, first_number: int = 0) -> Iterator[Episode]:
        """It can be called once."""
        numbers = itertools.count(first_number)
        yield from self._hfo_episodes(numbers) if self.scenario else self._passages(numbers)
        if next(numbers) == first_number:
            raise InputError(f"{self._states.path} has no whole episode.")

    def _with_commands(self) -> Iterator[Cycle]:
        path, earlier = partner(self._states.path, ".rcl"), None
        logged = read_commands(path) if path.is_file() else iter(())
        received, sent = next(logged, None), {}
        for cycle in self._states:
            if earlier is not None:
                _add_parameters(cycle.frame, earlier, sent, self._states.names)
            while received and received.cycle < cycle.number:
                received = next(logged, None)
            now = received if received and received.cycle == cycle.number else None
            earlier, sent = cycle.frame, now.commands if now else {}
            yield cycle._replace(status=cycle.status or (now.status if now else rules.IN_GAME))
        if earlier is not None and not self._states.is_complete:
            log.warning(f"{self._states.path} is cut short after cycle {cycle.number:,}.")

    def _hfo_episodes(self, numbers: Iterator[int]) -> Iterator[Episode]:
        rows, shown = rows_of(self._roster), list[np.ndarray]()
        for cycle in self._cycles:
            if np.isnan((frame := cycle.frame[rows])[:, frames.X]).any():  # a player has left
                return
            # Upstream's referee is heard only in the .rcl. Without that, an episode has ended where all are lined up.
            if shown and not cycle.status and abs(frame - shown[-1])[:, :2].max() > _LEAP:
                if len(shown) > 1:
                    yield Episode(next(numbers), self._roster, np.array(shown), self._judged(*shown[-2:]))
                shown = []
            self._extend(shown, frame, cycle)
            if cycle.status:
                if len(shown) > 1 and cycle.status != rules.SERVER_DOWN:
                    yield Episode(next(numbers), self._roster, np.array(shown), cycle.status)
                shown = []

    def _judged(self, before: np.ndarray, last: np.ndarray) -> int:
        """What the referee must have called."""
        (from_x, from_y), (x, y), line = before[BALL, :2], last[BALL, :2], rules.PITCH_LENGTH + rules.BALL_RADIUS
        if (
            from_x <= line < x
            and abs(np.interp(line, (from_x, x), (from_y, y))) <= rules.GOAL_HALF_WIDTH + rules.POST_RADIUS
        ):
            return rules.GOAL
        if not (0 <= from_x <= rules.PITCH_LENGTH and abs(from_y) <= rules.PITCH_HALF_WIDTH):
            return rules.OUT_OF_BOUNDS
        defenders = [row for row, (side, _) in enumerate(self._roster, 1) if side == rules.DEFENSE]
        gaps = [np.hypot(*(frame[defenders, :2] - frame[BALL, :2]).T) for frame in (before, last)]
        return rules.CAPTURED_BY_DEFENSE if (np.array(gaps) < rules.REACH).any() else rules.OUT_OF_TIME

    def _passages(self, numbers: Iterator[int]) -> Iterator[Episode]:
        shown, mode = list[np.ndarray](), ""
        for cycle in self._cycles:
            self._extend(shown, cycle.frame, cycle)
            if mode == "play_on" != cycle.mode:
                yield self._passage(next(numbers), np.array(shown), cycle.mode)
                shown = []
            mode = cycle.mode
        if len(shown) > 1:
            yield self._passage(next(numbers), np.array(shown), "end_of_the_log")

    def _passage(self, number: int, shown: np.ndarray, mode: str) -> Episode:
        roster = roster_in(np.fmax.reduce(shown))
        call, side = (mode[:-2], SIDES[mode[-1]]) if mode.endswith(("_l", "_r")) else (mode, rules.NOBODY)
        stoppage = call.replace("_", " ") + (
            f" {'for' if call in _AWARDED else 'by'} {self.names[side]}" if side else ""
        )
        status = rules.OUT_OF_BOUNDS if call in _BALL_IS_OUT else rules.OUT_OF_TIME
        of_left, of_right = (rules.GOAL if (call, side) == ("goal", team) else status for team in SIDES.values())
        shown = np.ascontiguousarray(shown[:, rows_of(roster)])
        turned = shown.copy()
        turned[..., : frames.BODY] *= -1
        turned[..., frames.BODY] += 180
        right = Episode(number, [(-side, shirt) for side, shirt in roster], turned, of_right, stoppage=stoppage)
        return Episode(number, roster, shown, of_left, stoppage=stoppage, turned=right)

    def _extend(self, shown: list[np.ndarray], frame: np.ndarray, cycle: Cycle) -> None:
        if len(shown) >= LONGEST:
            raise InputError(
                f"{self._states.path} has an episode of over {LONGEST:,} cycles, at cycle {cycle.number:,}."
            )
        shown.append(frame)


def _add_parameters(
    frame: np.ndarray, earlier: np.ndarray, sent: Mapping[str, tuple[float, float, float]], names: Mapping[int, str]
) -> None:
    """To the commands that the server has carried out."""
    for row, (side, shirt) in enumerate(EVERYONE, 1) if sent else ():
        if (command := sent.get(f"{names.get(side)}_{shirt}")) and command[0] == frame[row, frames.COMMAND]:
            frame[row, frames.COMMAND : frames.CONTACT] = command
            if command[0] == actions.TURN_COMMAND:
                frame[row, frames.FIRST] /= frames.inertia(earlier[row])
