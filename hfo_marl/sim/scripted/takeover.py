"""Lets scripted teams play for agents, in some matches of a batch in which every player is an agent."""

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.team_model import shipped_model
from hfo_marl.game.teams import SCRIPTS
from hfo_marl.jit import subroutine
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.scripted.attackers import script_attackers
from hfo_marl.sim.scripted.model import Networks
from hfo_marl.sim.scripted.players import decide
from hfo_marl.sim.scripted.sparring import TACTICS, script_sparring
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array


@subroutine
def _script_defenders(
    matches: np.ndarray, players: np.ndarray, chosen: np.ndarray, networks: Networks, first: int, plain: np.ndarray
) -> None:
    commands = stack_array((MOST_PLAYERS, BLOCK, 3), np.float32)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        decide(matches, players, block, first, networks, commands)
        for row, index in enumerate(block):
            for defender in range(first, players.shape[1]):
                for column in range(3):
                    plain[index, defender, column] = commands[defender, row, column]


def take_over(
    scenario: Scenario,
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    scripts: np.ndarray,
    plain: np.ndarray,
) -> None:
    """Overwrites plain[match, agent] in the `chosen` matches. `scripts` is as in `Simulator.hand_over`."""
    first_defender = scenario.offense_agents
    for column, (side, names) in enumerate(SCRIPTS.items()):
        for number, name in enumerate(names):
            if not len(scripted := chosen[scripts[chosen, column] == number]):
                continue
            if side == rules.OFFENSE:
                model = shipped_model(name)
                networks = model.for_kernels
                script_attackers(matches, players, scripted, networks, model.habits, 0, first_defender, plain)
            elif name in TACTICS:
                script_sparring(matches, players, scripted, TACTICS[name], first_defender, plain)
            else:
                networks = shipped_model(name).for_kernels
                _script_defenders(matches, players, scripted, networks, first_defender, plain)
