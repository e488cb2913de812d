"""The partial view: features of a match as an agent believes it to be. The figures are fitted to a recording.

Errors are independent from step to step. Scripted players and skills use the true state, but a skill's kick is
less exact.

Now and then an agent loses sight, for four steps, of the ball and the players that are over 3 m away. That is about 4%
of the steps, mostly at an episode's start. The noise has a random stream of its own, so the same low-level commands
give the same play in both views. On upstream, errors persist, and a defender loses sight of single players three to
five times as often.

Standard deviations:
    Of the agent: 4.5 cm in its position, and 0.5 degrees in its body angle.
    Of the ball and other players: 3.8% of the distance along the line of sight, and 0.9% across.
    Of a skill's kick: 3 degrees.
"""

import numpy as np

from hfo_marl.game import actions, features, rules
from hfo_marl.jit import inlined, subroutine
from hfo_marl.sim.motion import face, norm
from hfo_marl.sim.observe import observe
from hfo_marl.sim.randomness import next_bits, share_of
from hfo_marl.sim.state import Record

# Standard deviations. A place's are per metre of its distance, along the line of sight and across it.
_OWN_PLACE, _OWN_BODY = 0.045, 0.5
_ALONG, _ACROSS = 0.038, 0.009
_BALL_VELOCITY, _PLAYER_VELOCITY, _PLAYER_BODY = 0.03, 0.07, 4.0
_SKILLED_KICK = 3.0  # degrees; fitted to goal rates
# In a gap the agent has lost all that is farther than it can feel. Most gaps open an episode.
_GAP_AT_THE_START, _GAP_LATER, _GAP_CYCLES = 0.55, 0.002, 4
_FELT_DISTANCE = 3.0


@inlined
def _uniform(match: Record) -> float:
    """Between 0 and 1, from the partial view's own stream."""
    match.view_random, bits = next_bits(match.view_random)
    return share_of(bits)


@inlined
def _error(match: Record, deviation: float) -> float:
    """A random error with a roughly normal distribution."""
    return 2.0 * deviation * (_uniform(match) + _uniform(match) + _uniform(match) - 1.5)


@inlined
def _blur(match: Record, me: Record, body: Record, shift_x: float, shift_y: float, velocity_error: float) -> bool:
    """Moves a copy of an object to where `me` believes it is. Returns whether it is lost."""
    x, y, along, across = body.x - me.x, body.y - me.y, _error(match, _ALONG), _error(match, _ACROSS)
    body.x += shift_x + along * x - across * y
    body.y += shift_y + along * y + across * x
    body.vx += _error(match, velocity_error)
    body.vy += _error(match, velocity_error)
    return me.blind > 0 and norm(x, y) > _FELT_DISTANCE


@subroutine
def believe(
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    agent: int,
    believed_matches: np.ndarray,
    believed_players: np.ndarray,
    lost_ball: np.ndarray,
) -> None:
    """Writes the `chosen` matches as one agent believes them to be. A player whom it has lost is at x = NaN."""
    for index in chosen:
        match, me = matches[index], players[index, agent]
        is_first = match.age == rules.HIDDEN_CYCLES
        me.blind = 0 if is_first or not me.blind else me.blind - 1
        if _uniform(match) < (_GAP_AT_THE_START if is_first else _GAP_LATER):
            me.blind = _GAP_CYCLES
        shift_x, shift_y = _error(match, _OWN_PLACE), _error(match, _OWN_PLACE)
        believed_matches[index] = match
        lost_ball[index] = _blur(match, me, believed_matches[index], shift_x, shift_y, _BALL_VELOCITY)
        for other in range(players.shape[1]):
            believed_players[index, other] = players[index, other]
            player, is_me = believed_players[index, other], other == agent
            face(player, player.body + _error(match, _OWN_BODY if is_me else _PLAYER_BODY))
            if _blur(match, me, player, shift_x, shift_y, 0.0 if is_me else _PLAYER_VELOCITY):
                player.x = np.nan


@subroutine
def misjudge_kicks(matches: np.ndarray, chosen: np.ndarray, commands: np.ndarray, plain: np.ndarray) -> None:
    """Changes the kicks in plain[match, agent] that a skill has made of commands[match, agent]."""
    for index in chosen:
        for agent in range(commands.shape[1]):
            if commands[index, agent, 0] != plain[index, agent, 0] == actions.KICK_COMMAND:
                plain[index, agent, 2] += _error(matches[index], _SKILLED_KICK)


@subroutine
def observe_believed(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, agent: int, lost_ball: np.ndarray, seen: np.ndarray
) -> None:
    """Low-level features. Unlike the high-level ones, they say when the ball is lost."""
    observe(matches, players, chosen, 1 << agent, seen)
    for index in chosen:
        if lost_ball[index]:
            seen[index, agent, features.BALL_VALID] = -1.0
            for feature in range(features.BALL, features.BALL_PROXIMITY + 1):
                seen[index, agent, feature] = 0.0
