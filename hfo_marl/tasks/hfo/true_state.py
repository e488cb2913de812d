"""The simulator's own numbers, as a centralized critic sees them. No server shows them."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import relaxed_kernel

_BALL_SIZE, _PLAYER_SIZE = 4, 8
_METRES = 20.0  # to a unit


def true_state_size(players: int) -> int:
    return _BALL_SIZE + _PLAYER_SIZE * players


@relaxed_kernel
def true_states(matches: np.ndarray, players: np.ndarray, first_seat: int, seats: int) -> np.ndarray:
    """[match, seat, number]: the ball, the seat's own player, then the others in order.

    Like the compact inputs, it is mirrored so that the ball is at y >= 0.
    """
    count = players.shape[1]
    states = np.empty((len(matches), seats, _BALL_SIZE + _PLAYER_SIZE * count), dtype=np.float32)
    for index in range(len(matches)):
        ball = matches[index]
        mirror = -1.0 if ball.y < 0 else 1.0
        for seat in range(seats):
            out, own = states[index, seat], first_seat + seat
            out[0], out[1] = (ball.x - rules.PITCH_LENGTH / 2) / _METRES, mirror * ball.y / _METRES
            out[2], out[3] = ball.vx, mirror * ball.vy
            for place in range(count):
                player = players[index, place - (place <= own) if place else own]
                start = _BALL_SIZE + _PLAYER_SIZE * place
                out[start], out[start + 1] = (player.x - ball.x) / _METRES, mirror * (player.y - ball.y) / _METRES
                out[start + 2], out[start + 3] = 2 * player.vx, 2 * mirror * player.vy
                out[start + 4], out[start + 5] = player.facing_x, mirror * player.facing_y
                out[start + 6] = player.stamina / rules.MAX_STAMINA
                out[start + 7] = player.frozen / rules.TACKLE_FREEZE_CYCLES
    return states
