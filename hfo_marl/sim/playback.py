"""Between the simulator's records and frames: it shows its own, and lets agents observe those of a game log."""

import numpy as np

from hfo_marl.game import frames, rules
from hfo_marl.jit import kernel
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.observe import observe
from hfo_marl.sim.reach import judge_kickable
from hfo_marl.sim.referee import note_possession

_TOUCHING = 1e-3  # metres. A collision leaves two objects touching, and a log has four decimals


@kernel
def frames_of(matches: np.ndarray, players: np.ndarray) -> np.ndarray:
    shown = np.zeros((len(matches), 1 + players.shape[1], frames.COLUMNS), dtype=np.float32)
    for index in range(len(matches)):
        match, ball = matches[index], shown[index, frames.BALL]
        ball[frames.X], ball[frames.Y], ball[frames.VX], ball[frames.VY] = match.x, match.y, match.vx, match.vy
        for place in range(players.shape[1]):
            player, row = players[index, place], shown[index, 1 + place]
            row[frames.X], row[frames.Y], row[frames.VX], row[frames.VY] = player.x, player.y, player.vx, player.vy
            row[frames.BODY], row[frames.STAMINA] = player.body, player.stamina
            row[frames.EFFORT], row[frames.RECOVERY] = player.effort, player.recovery
            for column in range(len(player.command)):
                row[frames.COMMAND + column] = player.command[column]
            row[frames.CONTACT], row[frames.FROZEN] = player.contact, player.frozen
    return shown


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
