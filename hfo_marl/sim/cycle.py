"""The cycles of a batch of matches.

With None in place of `networks`, Numba leaves the scripted players' code out, and a scenario without them
never waits for it to compile.
"""

from typing import Any

import numpy as np

from hfo_marl.game import rules
from hfo_marl.jit import inlined, prefetch, subroutine
from hfo_marl.sim import motion, referee
from hfo_marl.sim.commands import apply_command, recover
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.history import remember_ball
from hfo_marl.sim.lanes import minimum
from hfo_marl.sim.observe import observe
from hfo_marl.sim.randomness import uniform
from hfo_marl.sim.reach import judge_kickable
from hfo_marl.sim.scripted.players import decide
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array
from hfo_marl.sim.state import Record

NO_COMMANDS = np.empty((0, 0, 3), dtype=np.float32)
_CACHED_MATCHES = 256  # about as many as stay in a core's own cache from one cycle to the next
_BENCH_X, _BENCH_SPACING = -20.0, 2.0  # in the other half, where the low-level features show nobody
_FOR_GOOD = 10**9  # cycles


@inlined
def _finish_cycle(settings: Record, match: Record, players: np.ndarray) -> int:
    """Does all that follows the commands, and returns the status."""
    from_x, from_y = match.x, match.y
    remember_ball(match)
    motion.move_ball(match)
    for player in players:
        motion.move_player(match, player)
    motion.resolve_collisions(match, players)
    status = referee.judge(settings, match, players, from_x, from_y)
    for player in players:
        recover(player)
        judge_kickable(match, player)
    return status


@subroutine
def play_matches(
    settings: np.ndarray,
    networks: Any,
    matches: np.ndarray,
    players: np.ndarray,
    seen: np.ndarray,
    chosen: np.ndarray,
    commands: np.ndarray,
) -> None:
    """Plays the first players' commands in the matches whose indices are `chosen`. With NO_COMMANDS it restarts those.

    One kernel does both, as a second would compile the whole cycle again.
    """
    restarting = len(commands) == 0
    first_npc = settings[0].agents if restarting else commands.shape[1]
    npc_commands = stack_array((MOST_PLAYERS, BLOCK, 3), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        if restarting:
            for index in block:
                referee.line_up(settings[0], matches[index], players[index])
        for _ in range(rules.HIDDEN_CYCLES if restarting else 1):
            if networks is not None:
                decide(matches, players, block, first_npc, networks, npc_commands)
            for agent in range(commands.shape[1]):
                for index in block:
                    apply_command(matches[index], players[index], agent, commands[index, agent])
            if networks is not None:
                for npc in range(first_npc, players.shape[1]):
                    for row, index in enumerate(block):
                        apply_command(matches[index], players[index], npc, npc_commands[npc, row])
            for row, index in enumerate(block):
                # The scripted players' networks take so long that the processor stops reading ahead by itself.
                if networks is not None and len(chosen) > _CACHED_MATCHES:
                    in_the_next_block = chosen[minimum(start + BLOCK + row, len(chosen) - 1)]
                    prefetch(seen, index)
                    prefetch(matches, in_the_next_block)
                    prefetch(players, in_the_next_block)
                status = _finish_cycle(settings[0], matches[index], players[index])
                # A start within the keeper's reach is judged by the first step, as an episode has at least one.
                matches[index].status = rules.IN_GAME if restarting else status
        observe(matches, players, block, settings[0].low_observers, seen)


@inlined
def _start_afresh(player: Record, body: float) -> None:
    motion.face(player, body)
    player.frozen = player.catch_ban = 0
    player.shot_y = player.shot_speed = 0.0


@subroutine
def forget_earlier_episodes(matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, widest: float) -> None:
    """Later episodes inherit body angles, a tackle's freeze and shots. The first draws its angles, up to `widest`."""
    for index in chosen:
        for player in players[index]:
            _start_afresh(player, uniform(matches[index], -widest, widest))


@subroutine
def place_matches(
    settings: np.ndarray,
    matches: np.ndarray,
    all_players: np.ndarray,
    seen: np.ndarray,
    chosen: np.ndarray,
    balls: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Starts an episode in each `chosen` match from a state of its own, as if the hidden cycles had led there."""
    for start in range(len(chosen)):
        match, players, ball = matches[chosen[start]], all_players[chosen[start]], balls[start]
        referee.clear_episode(match, players)
        match.x, match.y, match.vx, match.vy = ball[0], ball[1], ball[2], ball[3]
        for index in range(len(players)):
            player, row = players[index], rows[start, index]
            player.x, player.y, player.vx, player.vy = row[0], row[1], row[2], row[3]
            _start_afresh(player, row[4])
            player.stamina, player.effort, player.recovery = row[5], row[6], row[7]
            judge_kickable(match, player)
        match.age, match.untouched = rules.HIDDEN_CYCLES, rules.HIDDEN_CYCLES - 1
        referee.note_possession(match, players)
    observe(matches, all_players, chosen, settings[0].low_observers, seen)


@subroutine
def bench_players(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, benched: np.ndarray, observers: int, seen: np.ndarray
) -> None:
    """Takes players out of a match, so that a large scenario can be played with smaller teams.

    `benched` is [match, player]. A benched player stands frozen, and any other that was benched is freed.
    """
    for index in chosen:
        for place, player in enumerate(players[index]):
            if benched[index, place]:
                player.x, player.y, player.vx, player.vy = _BENCH_X, _BENCH_SPACING * place, 0.0, 0.0
                player.frozen, player.kickable = _FOR_GOOD, False
            elif player.frozen > _FOR_GOOD // 2:
                player.frozen = 0
    observe(matches, players, chosen, observers, seen)
