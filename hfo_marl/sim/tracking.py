"""Detects events in frames, and so in the same way on every back end and in logs. It follows the attackers' ball.

A kick is *meant for a teammate* if one is 2 m nearer than the kicker to where the ball will be in a second. Such a kick
is a shot only if it would reach the line in 1.5 s. Any other kick is a dribble. A shot that is deflected into the goal
counts as blocked or saved, and its episode as a goal.

Events:
    A touch: An attacker's kick, or tackle, reaches the ball.
    A pass: One attacker kicks, and the next other player to have the ball within reach is a teammate, at least 3 m
        away. That distance is its length. A *long pass* is over 5 m.
    A shot: A kick of at least 1.5 m a step would cross the goal line within 14 m of the goal's centre, and no attacker
        plays the ball again first. The kick that scores is always one.
    A save: The keeper gets to a shot on target.
    An interception: A defender gets to a kick that was meant for a teammate, without a tackle.
    A tackle: A defender's tackle reaches the ball.
"""

import math

import numpy as np

from hfo_marl.game import events, rules
from hfo_marl.game.events import Ending
from hfo_marl.game.frames import BALL, CONTACT, TACKLED, Roster, X, Y
from hfo_marl.jit import inlined, kernel
from hfo_marl.sim.motion import norm

# What is remembered of an episode. KICKER is the attacker who last played the ball, and SENDER the same until anybody
# else has had it within reach. CAUSE is how the attackers have lost it since, if they have.
_MEMORY_SIZE = 8
_KICKER, _SENDER, _HOLDER, _AIM, _KICK_X, _KICK_Y, _KICK_AGE, _CAUSE = range(_MEMORY_SIZE)
_DRIBBLE, _PASS, _RECEIVED, _WIDE, _ON_TARGET = range(5)  # where a kick was going

_SLOWEST_SHOT = 1.5  # metres a cycle; a dribbler follows at 1
_WIDEST_SHOT = 2 * rules.GOAL_HALF_WIDTH  # from the goal's centre
_RECEIVERS_LEAD = 2.0  # metres by which a teammate is nearer than the kicker to where a pass is going
# How many times its first step a ball rolls in a second, in one and a half, and at all.
_ROLLS_SOON, _ROLLS_QUICKLY, _ROLLS = ((1 - rules.BALL_DECAY**n) / (1 - rules.BALL_DECAY) for n in (10, 15, math.inf))


@inlined
def _distance(frame: np.ndarray, row: int, x: float, y: float) -> float:
    return norm(frame[row, X] - x, frame[row, Y] - y)


@inlined
def _aim(roster: np.ndarray, before: np.ndarray, after: np.ndarray, kicker: int) -> int:
    x, y = before[BALL, X], before[BALL, Y]
    step_x, step_y = after[BALL, X] - x, after[BALL, Y] - y
    soon_x, soon_y = x + _ROLLS_SOON * step_x, y + _ROLLS_SOON * step_y
    within, has_receiver = _distance(before, kicker, soon_x, soon_y) - _RECEIVERS_LEAD, False
    for row in range(1, len(roster)):
        has_receiver |= roster[row, 0] == rules.OFFENSE and _distance(before, row, soon_x, soon_y) < within
    if step_x > 0 and norm(step_x, step_y) >= _SLOWEST_SHOT:
        to_line = (rules.PITCH_LENGTH - x) / step_x
        miss = abs(y + to_line * step_y)
        if miss <= _WIDEST_SHOT and to_line < (_ROLLS_QUICKLY if has_receiver else _ROLLS):
            return _ON_TARGET if miss <= rules.GOAL_HALF_WIDTH else _WIDE
    return _PASS if has_receiver else _DRIBBLE


@inlined
def _holder(roster: np.ndarray, frame: np.ndarray) -> int:
    """As the referee has it: of those within reach, the lowest-numbered defender, or else the highest attacker."""
    holder = best = 0
    for row in range(1, len(roster)):
        claim = roster[row, 1] if roster[row, 0] == rules.OFFENSE else 100 - roster[row, 1]
        if claim > best and _distance(frame, row, frame[BALL, X], frame[BALL, Y]) < rules.REACH:
            holder, best = row, claim
    return holder


@inlined
def _nearest_defender(roster: np.ndarray, frame: np.ndarray) -> int:
    nearest, least = 0, math.inf
    for row in range(1, len(roster)):
        distance = _distance(frame, row, frame[BALL, X], frame[BALL, Y])
        if roster[row, 0] == rules.DEFENSE and distance < least:
            nearest, least = row, distance
    return nearest


@inlined
def _note_pass(roster: np.ndarray, frame: np.ndarray, memory: np.ndarray, out: np.ndarray) -> None:
    holder = _holder(roster, frame) or int(memory[_HOLDER])
    memory[_HOLDER] = holder
    if memory[_SENDER] and holder and holder != memory[_SENDER]:
        length = _distance(frame, BALL, memory[_KICK_X], memory[_KICK_Y])
        if roster[holder, 0] == rules.OFFENSE and length >= events.SHORTEST_PASS:
            out[events.PASS], out[events.RECEIVER], out[events.PASS_LENGTH] = memory[_SENDER], holder, length
            memory[_AIM] = _RECEIVED if memory[_AIM] == _PASS else memory[_AIM]
        memory[_SENDER] = 0


@inlined
def _lost_to(defender: int, is_keeper: bool, has_tackled: bool, aim: float, out: np.ndarray) -> int:
    if aim == _ON_TARGET and is_keeper:
        out[events.SAVE] = defender
        return Ending.SAVED_SHOT.value
    if aim >= _WIDE:
        return Ending.WIDE_SHOT.value if is_keeper else Ending.BLOCKED_SHOT.value
    if has_tackled:
        return Ending.TACKLED.value
    if aim == _PASS:
        out[events.INTERCEPTION] = defender
        return Ending.INTERCEPTED_PASS.value
    return Ending.LOST_TO_KEEPER.value if is_keeper else Ending.LOST_TO_DEFENDER.value


@inlined
def _captor(roster: np.ndarray, before: np.ndarray, after: np.ndarray) -> int:
    """The referee calls a capture a cycle late, unless it is the keeper's."""
    nearest = _nearest_defender(roster, after)
    return nearest if roster[nearest, 1] == rules.KEEPER_SHIRT else _nearest_defender(roster, before)


@inlined
def _settle(
    roster: np.ndarray, frame: np.ndarray, status: int, rival: int, memory: np.ndarray, out: np.ndarray
) -> None:
    """Notes what has become of the attackers' last kick. `rival` is a defender who has just got the ball, or 0."""
    aim = memory[_AIM]
    if status == rules.GOAL:
        cause = Ending.GOAL.value
    elif rival:
        cause = _lost_to(rival, roster[rival, 1] == rules.KEEPER_SHIRT, frame[rival, CONTACT] == TACKLED, aim, out)
    elif status != rules.OUT_OF_BOUNDS:
        return
    elif aim >= _WIDE:
        cause = Ending.WIDE_SHOT.value
    else:
        cause = Ending.DRIBBLED_OUT.value if aim == _DRIBBLE else Ending.PASS_OUT.value
    memory[_CAUSE] = out[events.STOPPED] = cause
    out[events.SHOT] = memory[_KICKER] if aim >= _WIDE or status == rules.GOAL else 0


@inlined
def _ending(status: int, memory: np.ndarray) -> int:
    if status == rules.GOAL:
        return Ending.GOAL.value
    if not memory[_KICKER]:
        return Ending.NEVER_TOUCHED.value
    if status == rules.OUT_OF_TIME:
        return Ending.OUT_OF_TIME.value
    is_tackled_out = status == rules.OUT_OF_BOUNDS and memory[_CAUSE] == Ending.TACKLED.value
    return Ending.TACKLED_OUT.value if is_tackled_out else int(memory[_CAUSE]) or Ending.UNKNOWN.value


@kernel
def _track(
    roster: np.ndarray, before: np.ndarray, after: np.ndarray, status: np.ndarray, memories: np.ndarray
) -> np.ndarray:
    """With one memory the steps are consecutive, and else each is of another match."""
    found = np.zeros((len(status), events.EVENT_COLUMNS), dtype=np.float32)
    for step in range(len(status)):
        memory, out, earlier, frame = memories[step if len(memories) > 1 else 0], found[step], before[step], after[step]
        kicker = kickers = rival = 0
        for row in range(1, len(roster)):
            if frame[row, CONTACT] > 0 and roster[row, 0] == rules.OFFENSE:
                kicker, kickers = row, kickers + 1
            elif frame[row, CONTACT] > 0 and not out[events.TACKLE]:
                rival = row
                out[events.TACKLE] = row if frame[row, CONTACT] == TACKLED else 0
        memory[_KICK_AGE] += 1
        if kicker:
            out[events.TOUCH] = memory[_KICKER] = kicker
            memory[_SENDER] = kicker if kickers == 1 else 0
            memory[_AIM] = _DRIBBLE if rival else _aim(roster, earlier, frame, kicker)  # two kicks add up
            memory[_KICK_X], memory[_KICK_Y] = earlier[BALL, X], earlier[BALL, Y]
            memory[_KICK_AGE] = memory[_CAUSE] = 0
        out[events.KICK_AGE] = memory[_KICK_AGE]
        if status[step] == rules.IN_GAME:
            _note_pass(roster, frame, memory, out)
        elif status[step] == rules.CAPTURED_BY_DEFENSE and not rival:
            rival = _captor(roster, earlier, frame)
        if memory[_KICKER] and not memory[_CAUSE]:
            _settle(roster, frame, status[step], rival, memory, out)
        if status[step] != rules.IN_GAME:
            is_unseen = status[step] == rules.SERVER_DOWN or (status[step] != rules.GOAL and math.isnan(frame[BALL, X]))
            out[events.ENDING] = Ending.UNKNOWN.value if is_unseen else _ending(status[step], memory)
            for column in range(_MEMORY_SIZE):
                memory[column] = 0
    return found


class EventTracker:
    """Follows a batch of matches. It forgets an episode that ends; to forget another, zero its row of `memory`."""

    def __init__(self, roster: Roster, matches: int = 1) -> None:
        self.memory = np.zeros((matches, _MEMORY_SIZE), dtype=np.float32)
        self._roster = np.array([(rules.NOBODY, 0), *roster], dtype=np.int64)  # by a frame's rows

    def track(self, before: np.ndarray, after: np.ndarray, status: np.ndarray) -> np.ndarray:
        """Returns the events [match, column] of a step, from its frames [match, object, column].

        A tracker of one match also takes many steps in a row.
        """
        return _track(self._roster, before, after, status.astype(np.int32), self.memory)
