"""One cycle of a match, and the kernels that run it over a batch."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, kernel
from hfo_marl.sim import motion, referee
from hfo_marl.sim.chance import uniform
from hfo_marl.sim.commands import apply_command, judge_kickable, recover
from hfo_marl.sim.observe import write_observation
from hfo_marl.sim.state import Record


@inlined
def _finish_cycle(settings: Record, match: Record, players: np.ndarray) -> None:
    """Everything that follows the agents' commands."""
    from_x, from_y = match.x, match.y
    if match.caught:
        match.vx = match.vy = match.ax = match.ay = 0.0
        match.caught = False
    motion.move_ball(match)
    for player in players:
        motion.move_player(match, player)
    motion.resolve_collisions(match, players)
    match.status = referee.judge(settings, match, players, from_x, from_y)
    for player in players:
        recover(player)
        judge_kickable(match, player)


@inlined
def _observe(settings: Record, match: Record, players: np.ndarray, observations: np.ndarray) -> None:
    for agent in range(settings.agents):
        write_observation(observations[agent], match, players, settings.attackers, agent)


@kernel
def step_matches(
    settings: np.ndarray, matches: np.ndarray, players: np.ndarray, commands: np.ndarray, observations: np.ndarray
) -> None:
    for index in range(len(matches)):
        match = matches[index]
        for agent in range(settings[0].agents):
            number, first, second = commands[index, agent, 0], commands[index, agent, 1], commands[index, agent, 2]
            apply_command(match, players[index, agent], int(number), np.float64(first), np.float64(second))
        _finish_cycle(settings[0], match, players[index])
        _observe(settings[0], match, players[index], observations[index])


@kernel
def scatter_body_angles(matches: np.ndarray, players: np.ndarray) -> None:
    """Later episodes inherit their body angles; the first has none to inherit."""
    for index in range(len(matches)):
        for player in players[index]:
            motion.face(player, uniform(matches[index], -180.0, 180.0))


@kernel
def restart_matches(
    settings: np.ndarray, matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, observations: np.ndarray
) -> None:
    for index in range(len(matches)):
        if not chosen[index]:
            continue
        match = matches[index]
        referee.line_up(settings[0], match, players[index])
        for _ in range(rules.HIDDEN_CYCLES):
            _finish_cycle(settings[0], match, players[index])
        # A start within the keeper's reach is judged by the first step, as an episode has at least one.
        match.status = rules.IN_GAME
        _observe(settings[0], match, players[index], observations[index])


@kernel
def place_match(
    settings: np.ndarray, match: Record, players: np.ndarray, ball: np.ndarray, rows: np.ndarray, observations: np.ndarray
) -> None:
    """Starts an episode from a given state, as if the hidden cycles had led there."""
    referee.clear_episode(match, players)
    match.x, match.y, match.vx, match.vy = ball[0], ball[1], ball[2], ball[3]
    for index in range(len(players)):
        player, row = players[index], rows[index]
        player.x, player.y, player.vx, player.vy = row[0], row[1], row[2], row[3]
        motion.face(player, row[4])
        player.stamina, player.effort, player.recovery = row[5], row[6], row[7]
        judge_kickable(match, player)
    match.age, match.untouched = rules.HIDDEN_CYCLES, rules.HIDDEN_CYCLES - 1
    referee.note_possession(match, players)
    _observe(settings[0], match, players, observations)
