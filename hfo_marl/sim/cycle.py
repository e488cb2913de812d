"""One cycle of a match, and the kernels that run it over a batch.

With None in place of `npc_weights`, Numba leaves the scripted players' code out, and a scenario without them
never waits for it to compile.
"""

from typing import Any

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, kernel, subroutine
from hfo_marl.sim import motion, referee
from hfo_marl.sim.chance import uniform
from hfo_marl.sim.commands import apply_command, count_down, recover
from hfo_marl.sim.observe import write_observation
from hfo_marl.sim.reach import judge_kickable
from hfo_marl.sim.scripted.players import decide, new_workspace
from hfo_marl.sim.state import Record


@subroutine
def _play_cycle(
    settings: Record, match: Record, players: np.ndarray, commands: np.ndarray, npc_weights: Any, workspace: tuple
) -> None:
    """`commands` are the agents'; there are none in the cycles that they do not see."""
    if npc_weights is not None:
        decide(match, players, settings.agents, npc_weights, workspace)
    for index in range(len(commands)):
        number, first, second = commands[index, 0], np.float64(commands[index, 1]), np.float64(commands[index, 2])
        apply_command(match, players[index], int(number), first, second)
    if npc_weights is not None:
        scripted = workspace[2]
        for index in range(settings.agents, len(players)):
            apply_command(match, players[index], int(scripted[index, 0]), scripted[index, 1], scripted[index, 2])

    from_x, from_y = match.x, match.y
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
    settings: np.ndarray,
    npc_weights: Any,
    matches: np.ndarray,
    players: np.ndarray,
    commands: np.ndarray,
    seen: np.ndarray,
) -> None:
    workspace = new_workspace(players.shape[1])
    for index in range(len(matches)):
        _play_cycle(settings[0], matches[index], players[index], commands[index], npc_weights, workspace)
        _observe(settings[0], matches[index], players[index], seen[index])


@kernel
def restart_matches(
    settings: np.ndarray,
    npc_weights: Any,
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    seen: np.ndarray,
) -> None:
    workspace, no_commands = new_workspace(players.shape[1]), np.empty((0, 3), dtype=np.float32)
    for index in range(len(matches)):
        if not chosen[index]:
            continue
        match = matches[index]
        for player in players[index]:
            count_down(player)  # upstream lines up a cycle after the episode's end
        referee.line_up(settings[0], match, players[index])
        for _ in range(rules.HIDDEN_CYCLES):
            _play_cycle(settings[0], match, players[index], no_commands, npc_weights, workspace)
        # A start within the keeper's reach is judged by the first step, as an episode has at least one.
        match.status = rules.IN_GAME
        _observe(settings[0], match, players[index], seen[index])


@kernel
def forget_earlier_episodes(matches: np.ndarray, players: np.ndarray) -> None:
    """Later episodes inherit their body angles and a tackle's freeze; the first has none to inherit."""
    for index in range(len(matches)):
        for player in players[index]:
            motion.face(player, uniform(matches[index], -180.0, 180.0))
            player.frozen = player.catch_ban = 0


@kernel
def place_match(
    settings: np.ndarray, match: Record, players: np.ndarray, ball: np.ndarray, rows: np.ndarray, seen: np.ndarray
) -> None:
    """Starts an episode from a given state, as if the hidden cycles had led there."""
    referee.clear_episode(match, players)
    match.x, match.y, match.vx, match.vy = ball[0], ball[1], ball[2], ball[3]
    for index in range(len(players)):
        player, row = players[index], rows[index]
        player.x, player.y, player.vx, player.vy = row[0], row[1], row[2], row[3]
        motion.face(player, row[4])
        player.stamina, player.effort, player.recovery = row[5], row[6], row[7]
        player.frozen = player.catch_ban = 0
        judge_kickable(match, player)
    match.age, match.untouched = rules.HIDDEN_CYCLES, rules.HIDDEN_CYCLES - 1
    referee.note_possession(match, players)
    _observe(settings[0], match, players, seen)
