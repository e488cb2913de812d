"""Three rule-based defenses that press, mark and tackle. They model no team of upstream's.

Self-play meets them, so that attackers see more ways to defend than its own defenders happen to find. Each episode's
`style` varies their habits, from sluggish to quick, so that a weak team wins some episodes and learns from them.

The other field players mark attackers. All can cut a dribbler off, which upstream's `INTERCEPT` cannot. In up to 0.4 of
an episode's steps they do nothing.

The player nearest to the ball, and the keeper:
    press: Runs at the ball from afar. The keeper stands about 5 m from the goal.
    mark: Marks an attacker without the ball, unless it can win the ball. The keeper stands 11 m out, and rushes.
    tackle: Blocks the way to the goal, and tackles from a chance of about 0.65. The keeper stands 8 m out, and tackles
        too.
"""

from typing import NamedTuple

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.commands import bearing, is_keeper, tackle_chance
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.lanes import clip, maximum, minimum
from hfo_marl.sim.motion import norm, squared_distance
from hfo_marl.sim.randomness import uniform
from hfo_marl.sim.scripted import situation
from hfo_marl.sim.scripted.players import catches
from hfo_marl.sim.scripted.situation import CYCLES, MEET_X, MEET_Y
from hfo_marl.sim.skills.intercepting import intercept
from hfo_marl.sim.skills.running import FAIL, Command, run_to
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import STYLE_SIZE, Record

_WIDEST_TACKLE = 45.0  # degrees from the body; a wider one has little power
_NEAR_ENOUGH = 0.8  # metres from its place
_MARKING_GAP = 2.5  # metres
_MOST_HESITATION = 0.4  # the share of cycles in which the most sluggish defense does nothing
_DEEPEST_LINE = 36.0  # the x that field players do not block beyond is drawn between 0 and this
# What each of a match's `style` draws means here.
_HESITATION, _LINE, _EAGERNESS, _KEEPERS_EAGERNESS, _KEEPERS_DEPTH, _TACKLING, _BLOCKING, _MARKING = range(STYLE_SIZE)


class Tactics(NamedTuple):
    """A *lead* is how many cycles sooner an attacker may have the ball, for the player still to run at it."""

    lead: float  # of the first field player
    keepers_lead: float
    keepers_depth: float  # metres from the goal's centre
    tackle_chance: float  # at least, for a tackle
    challenges: bool  # whether a field player goes to the ball. The others mark, and if none does the keeper comes out


TACTICS = {
    "press": Tactics(12.0, 2.0, 5.0, 0.9, True),
    "mark": Tactics(1.0, 5.0, 11.0, 0.9, False),
    "tackle": Tactics(1.0, 1.0, 8.0, 0.65, True),
}


@inlined
def _stand_at(match: Record, me: Record, x: float, y: float) -> Command:
    command = run_to(me, x, y, _NEAR_ENOUGH)
    return (actions.TURN_COMMAND, bearing(me, match.x, match.y), 0.0) if command[0] == FAIL[0] else command


@inlined
def _towards(x: float, y: float, to_x: float, to_y: float, metres: float) -> tuple[float, float]:
    share = minimum(1.0, metres / (norm(to_x - x, to_y - y) + 1e-6))
    return x + share * (to_x - x), y + share * (to_y - y)


@inlined
def _block(match: Record, me: Record, x: float, y: float) -> Command:
    """Runs to where it can first stand in the way of a dribble from (x, y) to the goal."""
    ahead = maximum(1.0, _DEEPEST_LINE * (1 + match.style[_LINE]) / 2 - x)
    block_x, block_y = _towards(x, y, rules.PITCH_LENGTH, 0.0, ahead)
    while ahead < 30 and norm(block_x - me.x, block_y - me.y) > (1.3 + 0.2 * match.style[_BLOCKING]) * ahead:
        ahead += 1.0
        block_x, block_y = _towards(x, y, rules.PITCH_LENGTH, 0.0, ahead)
    return _stand_at(match, me, block_x, block_y)


@inlined
def _to_mark(players: np.ndarray, index: int, on_the_ball: int, challenger: int) -> int:
    """The nearest attacker without the ball to whom no other marker is nearer, or -1."""
    marked, nearest = -1, np.inf
    for attacker in range(len(players)):
        gap = squared_distance(players[attacker], players[index])
        is_free = players[attacker].side == rules.OFFENSE and attacker != on_the_ball
        for mate in range(len(players)):
            is_marker = players[mate].side == rules.DEFENSE and not is_keeper(players[mate]) and mate != challenger
            is_free &= not (is_marker and squared_distance(players[attacker], players[mate]) < gap)
        if is_free and gap < nearest:
            marked, nearest = attacker, gap
    return marked


@subroutine
def _defend(match: Record, players: np.ndarray, index: int, chances: np.ndarray, tactics: Tactics) -> Command:
    me, on_the_ball, first = players[index], 0, -1  # the attacker and the field defender who can have the ball soonest
    for other in range(len(players)):
        if players[other].side == rules.OFFENSE:
            on_the_ball = other if chances[other, CYCLES] < chances[on_the_ball, CYCLES] else on_the_ball
        elif not is_keeper(players[other]) and (first < 0 or chances[other, CYCLES] < chances[first, CYCLES]):
            first = other
    if catches(match, me):
        return actions.CATCH_COMMAND, 0.0, 0.0
    if uniform(match, 0.0, 2.0) < _MOST_HESITATION * (1 + match.style[_HESITATION]):
        return FAIL
    is_late = chances[index, CYCLES] - chances[on_the_ball, CYCLES]
    is_likely = tackle_chance(match, me) > tactics.tackle_chance + 0.15 * match.style[_TACKLING]
    if is_likely and (is_late > 0 or chances[on_the_ball, CYCLES] == 0):
        touchline = np.copysign(rules.PITCH_HALF_WIDTH, match.y)
        return actions.TACKLE_COMMAND, clip(bearing(me, match.x - 10, touchline), -_WIDEST_TACKLE, _WIDEST_TACKLE), 0.0

    x: float = np.float64(chances[on_the_ball, MEET_X])
    y: float = np.float64(chances[on_the_ball, MEET_Y])
    if is_keeper(me):
        is_near = norm(rules.PITCH_LENGTH - chances[index, MEET_X], chances[index, MEET_Y]) < 22
        if is_near and is_late < tactics.keepers_lead + 2 * match.style[_KEEPERS_EAGERNESS]:
            return intercept(match, players, index, True)
        depth = minimum(
            tactics.keepers_depth * (1 + 0.5 * match.style[_KEEPERS_DEPTH]), 0.7 * norm(rules.PITCH_LENGTH - x, y)
        )
        x, y = _towards(rules.PITCH_LENGTH, 0.0, x, y, depth)
        return _stand_at(match, me, x, y)
    if index == first and is_late < tactics.lead + match.style[_EAGERNESS] and chances[index, CYCLES] < 15:
        return intercept(match, players, index, True)
    challenger = first if tactics.challenges else -1
    marked = -1 if index == challenger else _to_mark(players, index, on_the_ball, challenger)
    if marked < 0:
        return _block(match, me, x, y)
    # Between its man and a point that lies between the ball and the goal.
    share = 0.5 + 0.5 * match.style[_MARKING]
    x, y = _towards(
        players[marked].x, players[marked].y, x + share * (rules.PITCH_LENGTH - x), y * (1 - share), _MARKING_GAP
    )
    return _stand_at(match, me, x, y)


@subroutine
def script_sparring(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, tactics: Tactics, first: int, plain: np.ndarray
) -> None:
    """Writes the commands plain[match, player] for the `chosen` matches, and the defenders from `first` on."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        situation.find_chances(matches, players, block, chances)
        for row, index in enumerate(block):
            for defender in range(first, players.shape[1]):
                command = _defend(matches[index], players[index], defender, chances[:, :, row], tactics)
                plain[index, defender, 0], plain[index, defender, 1], plain[index, defender, 2] = command
