"""Goal rates between the scripted teams, beside upstream's: `scripted_teams.py [--fit TEAM]`.

With --fit it first searches for `Habits` that bring a team's rates nearer, and writes them into its shipped model.
"""

import sys

import numpy as np

from hfo_marl.game import rules
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.game.team_model import SHIPPED, shipped_model
from hfo_marl.sim.simulator import Simulator

ON_UPSTREAM = {  # by offense and defense
    ("base", "base"): {"1v1": 0.81, "2v1": 0.83, "2v2": 0.62, "3v3": 0.41, "4v5": 0.22, "1v1-near": 0.81},
    ("base", "helios"): {"1v1": 0.78, "2v2": 0.27},
    ("helios", "base"): {"1v1": 0.97, "2v2": 0.82, "3v3": 0.63, "4v5": 0.43},
    ("helios", "helios"): {"1v1": 0.85, "2v2": 0.23, "3v3": 0.25, "4v5": 0.14},
}
STRIDES = np.array([0.4, 0.4, 0.1, 2.5, 0.3, 0.3, 0.3, 1.0, 5.0])  # of the search, for each of the nine settings
TRUST = {"base": 1.0, "helios": 0.5}  # in each defense's model: attackers should not make up for its flaws
GENERATIONS, CANDIDATES, PARENTS = 8, 12, 4


def goal_rate(offense, defense, name, episodes, seed):
    settings = named_settings(name)
    settings |= {"offense_agents": 0, "offense_npcs": settings["offense_agents"]}
    simulator = Simulator(Scenario(**settings, offense_team=offense, defense_team=defense), episodes, seed)
    simulator.step(no_commands := np.zeros((episodes, 0, 3), dtype=np.float32))
    while (playing := simulator.matches["status"] == rules.IN_GAME).any():
        simulator._play(np.flatnonzero(playing), no_commands)
    return np.mean(simulator.matches["status"] == rules.GOAL)


def misfit(team, settings, seed):
    shipped_model(team).habits[:] = settings.round(2)
    cells = [(pair, name, rate) for pair, rates in ON_UPSTREAM.items() for name, rate in rates.items()]
    return sum(
        TRUST[pair[1]] * (goal_rate(*pair, name, 300, seed) - rate) ** 2
        for pair, name, rate in cells
        if pair[0] == team
    )


def fit(team):
    random, centre = np.random.default_rng(0), shipped_model(team).habits[0].copy()
    for generation in range(GENERATIONS):
        candidates = centre + STRIDES * 0.9**generation * random.normal(size=(CANDIDATES, len(centre)))
        misfits = [misfit(team, settings, 1 + generation) for settings in candidates]
        centre = candidates[np.argsort(misfits)[:PARENTS]].mean(axis=0)
        print(f"{min(misfits):.3f} {centre.round(2)}", flush=True)
    shipped_model(team).habits[:] = centre.round(2)
    shipped_model(team).save(SHIPPED / f"{team}.npz")


if sys.argv[1:]:
    fit(sys.argv[2])
for (offense, defense), rates in ON_UPSTREAM.items():
    cells = [f"{name} {goal_rate(offense, defense, name, 4000, 0):.2f} ({rate})" for name, rate in rates.items()]
    print(f"{offense} against {defense}: {', '.join(cells)}", flush=True)
