"""How often each skill gives upstream's command in the same state.

Agents that choose skills at random play on upstream (HFO_HOME). The recordings are kept for the next time.
"""

import collections
from pathlib import Path

import numpy as np
from recording import record

from hfo_marl.game import high_features
from hfo_marl.game.scenario import Scenario
from hfo_marl.game.spec import spec_of
from hfo_marl.modelling.agreement import agreements, load_trial, our_commands, record_trial
from hfo_marl.system.tuning import tune_process

HIGH = {"feature_set": "high", "action_set": "high", "frames_per_trial": 200}
DEFENDING = {"offense_agents": 0, "defense_feature_set": "high", "defense_action_set": "high", "frames_per_trial": 200}
MATCHES = {
    "2v1": Scenario(offense_agents=2, defense_npcs=1, **HIGH),
    "3v2": Scenario(offense_agents=3, defense_npcs=2, **HIGH),
    "mid": Scenario(offense_agents=2, defense_npcs=2, **HIGH | {"action_set": "mid"}),
    "defense": Scenario(offense_npcs=2, defense_agents=1, defense_npcs=1, **DEFENDING),
}
EPISODES = 60
# How often each kind is drawn, by the start of its name.
WITHOUT_THE_BALL = {"move": 5, "intercept": 4, "go_to_ball": 1, "reduce": 2, "defend": 2, "mark": 1}
FAR_FROM_THE_GOAL = {"dribble": 10, "pass": 2, "kick_to": 3, "shoot": 0.2}
NEAR_THE_GOAL = {"dribble": 5, "pass": 1, "kick_to": 3, "shoot": 2}
NEAR = -0.5  # as a feature: 21 m
KEEPS_ITS_CHOICE = 0.8  # in this share of the steps


def random_team(scenario, random):
    actions = spec_of(scenario).first_group.actions
    shares = np.array(
        [
            [sum(share for name, share in table.items() if kind.name.startswith(name)) for kind in actions.kinds]
            for table in (WITHOUT_THE_BALL, FAR_FROM_THE_GOAL, NEAR_THE_GOAL)
        ]
    )
    choices = np.zeros((scenario.agents, len(shares), actions.move_size), dtype=np.float32)

    def draw(seat):
        for choice, own in zip(choices[seat], shares, strict=True):
            choice[0] = random.choice(len(own), p=own / own.sum()) if own.any() else 0
            choice[1:] = random.uniform((-0.2, -0.6, 0.5), (0.8, 0.6, 3.0))[: actions.move_size - 1]

    def moves(observations):
        for seat in np.flatnonzero(random.random(scenario.agents) > KEEPS_ITS_CHOICE):
            draw(seat)
        seen = observations[0]
        has_ball = (seen[:, high_features.KICKABLE] > 0) & (scenario.offense_agents > 0)
        return choices[np.arange(len(seen)), has_ball * (1 + (seen[:, high_features.GOAL_DISTANCE] < NEAR))][None]

    return moves


tune_process(threads=1)
folder, seed = Path("agent_log/skills"), 7  # the skills were developed on other seeds
folder.mkdir(parents=True, exist_ok=True)
for name, scenario in MATCHES.items():
    if not (path := folder / f"{name}_{seed}.npz").exists():
        team = random_team(scenario, np.random.default_rng(seed))
        record_trial(path, team, scenario, EPISODES, seed)

by_skill = collections.defaultdict(list)
for name in MATCHES:
    scenario, game = load_trial(folder / f"{name}_{seed}.npz")
    for skill, agree in agreements(scenario, game, our_commands(scenario, game)).items():
        by_skill[skill.upper()].extend(agree)
rows = [{"skill": skill, "steps": len(agree), "agreement": float(np.mean(agree))} for skill, agree in by_skill.items()]
record("skills", rows, episodes=EPISODES * len(MATCHES))
