"""Lets scripted teams play for agents, in some matches of a batch in which every player is an agent."""

from collections.abc import Mapping

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario, script_names
from hfo_marl.game.team_model import TeamModel, load_model, shipped_model
from hfo_marl.game.teams import SCRIPTS, is_only_a_model
from hfo_marl.jit import subroutine
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.scripted.attackers import script_attackers
from hfo_marl.sim.scripted.model import Networks
from hfo_marl.sim.scripted.players import decide
from hfo_marl.sim.scripted.sparring import TACTICS, script_sparring
from hfo_marl.sim.stack import MOST_PLAYERS, stack_array

StandIns = list[TeamModel | str]  # models, and the names of sparring defenses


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


def stand_ins_for(scenario: Scenario, given: Mapping[int, TeamModel]) -> dict[int, StandIns]:
    """By side, in the order of `script_names`. A side's `given` model is that of all teams that the scenario names."""
    stand_ins: dict[int, StandIns] = {}
    for side in SCRIPTS:
        name = scenario.team_of(side)
        named = (given.get(side) or load_model(name)).by_team(name) if is_only_a_model(name) else {}
        stand_ins[side] = [
            script if script in TACTICS else named.get(script) or shipped_model(script)
            for script in script_names(scenario, side)
        ]
    return stand_ins


def take_over(
    scenario: Scenario,
    stand_ins: Mapping[int, StandIns],
    matches: np.ndarray,
    players: np.ndarray,
    chosen: np.ndarray,
    scripts: np.ndarray,
    plain: np.ndarray,
) -> None:
    """Overwrites plain[match, agent] in the `chosen` matches. `scripts` is as in `Simulator.hand_over`."""
    first_defender = scenario.offense_agents
    for column, (side, teams) in enumerate(stand_ins.items()):
        for number, team in enumerate(teams):
            if not len(scripted := chosen[scripts[chosen, column] == number]):
                continue
            if isinstance(team, str):
                script_sparring(matches, players, scripted, TACTICS[team], first_defender, plain)
            elif side == rules.OFFENSE:
                script_attackers(matches, players, scripted, team.for_kernels, team.habits, 0, first_defender, plain)
            else:
                _script_defenders(matches, players, scripted, team.for_kernels, first_defender, plain)
