"""A scripted player's command: a rule for catching, and the fitted model for the rest."""

import numpy as np

from hfo_marl.game import actions, rules
from hfo_marl.game.team_model import WIDTH
from hfo_marl.jit import inlined
from hfo_marl.sim.commands import foul_chance, is_keeper
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.motion import squared_distance
from hfo_marl.sim.randomness import add_gumbel_noise
from hfo_marl.sim.scripted import situation
from hfo_marl.sim.scripted.model import CHOICES, Networks, run_networks
from hfo_marl.sim.scripted.outputs import command_of
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import WAVERING, Record

_CATCH_DISTANCE = 1.25


@inlined
def catches(match: Record, player: Record) -> bool:
    in_box = rules.BOX_X + 1 < match.x <= rules.PITCH_LENGTH and abs(match.y) < rules.BOX_HALF_WIDTH - 1
    return is_keeper(player) and in_box and squared_distance(match, player) < _CATCH_DISTANCE**2


@inlined
def _choose(
    match: Record, player: Record, meeting: tuple[float, float], outputs: np.ndarray
) -> tuple[int, float, float]:
    """`meeting` is where the player can first have the ball, and `outputs` are its network's."""
    if player.frozen or (player.kickable and player.side == rules.OFFENSE):  # attackers.py has their kicks
        return actions.NOOP_COMMAND, 0.0, 0.0
    if catches(match, player):
        return actions.CATCH_COMMAND, 0.0, 0.0
    if player.side == rules.DEFENSE:  # a team need not keep the margin that upstream's client does
        player.kickable = squared_distance(match, player) <= rules.REACH**2
    # Each episode has a temperature from 0 to 1: a real player is steadier than its model's doubts make it seem.
    add_gumbel_noise(match, outputs, CHOICES, match.noise * (0.5 + 0.5 * match.style[WAVERING]))
    return command_of(match, player, meeting, outputs, foul_chance(match, player) > 0, player.kickable)


@inlined
def _is_frozen(players: np.ndarray, block: np.ndarray, index: int) -> bool:
    """In all of a block's matches, as a benched player is."""
    for match in block:  # noqa: SIM110 (Numba has no generators)
        if not players[match, index].frozen:
            return False
    return True


@inlined
def decide(
    matches: np.ndarray, players: np.ndarray, block: np.ndarray, first: int, networks: Networks, commands: np.ndarray
) -> None:
    """Writes commands[player, match in the block] for the players from `first` on, all from the same state."""
    chances = stack_array((MOST_PLAYERS, 3, BLOCK), np.float32)
    values = stack_array((BLOCK, WIDTH), np.float32)
    situation.find_chances(matches, players, block, chances)
    for index in range(first, players.shape[1]):
        if not _is_frozen(players, block, index):
            situation.describe(matches, players, block, chances, index, values)
            run_networks(networks, matches, players, block, index, values)
        for row in range(len(block)):
            meeting = chances[index, situation.MEET_X, row], chances[index, situation.MEET_Y, row]
            command = _choose(matches[block[row]], players[block[row], index], meeting, values[row])
            commands[index, row, 0], commands[index, row, 1], commands[index, row, 2] = command
