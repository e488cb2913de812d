"""Shows agents states that the simulator has not played, such as those of a game log."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import kernel
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.observe import observe
from hfo_marl.sim.reach import judge_kickable
from hfo_marl.sim.referee import note_possession

_TOUCHING = 1e-3  # metres. A collision leaves two objects touching, and a log has four decimals


@kernel
def observe_as_placed(matches: np.ndarray, players: np.ndarray, observers: int, seen: np.ndarray) -> None:
    """Works out from the positions who has collided and who has the ball, and writes the low-level features."""
    for index in range(len(matches)):
        match = matches[index]
        for player in players[index]:
            gap = np.sqrt(squared_distance(match, player))
            player.hit_ball = abs(gap - rules.PLAYER_RADIUS - rules.BALL_RADIUS) < _TOUCHING
            player.hit_player = False
            for other in players[index]:
                gap = np.hypot(other.x - player.x, other.y - player.y)
                player.hit_player |= abs(gap - 2 * rules.PLAYER_RADIUS) < _TOUCHING
            judge_kickable(match, player)
        note_possession(match, players[index])
    observe(matches, players, np.arange(len(matches)), observers, seen)
