"""Plays the shipped teams against real ones on upstream (HFO_HOME), and against their models on the simulator.

examples/wrighteagle.toml starts WrightEagleBASE. The same command goes on where it stopped.
"""

from functools import partial
from pathlib import Path

from common import REAL_TEAMS, evaluated, in_parallel
from recording import record

HOME = Path("agent_log/shipped_teams")
MODELS = {"Helios": "helios", "WrightEagleBASE": "wrighteagle", "base": "base"}
# The team, its opponent, and the episodes on upstream. The longest come first.
MATCHES = [
    *(("4v5", opponent, 300) for opponent in REAL_TEAMS),
    *((team, opponent, 400) for team in ("3v3", "2v2") for opponent in REAL_TEAMS),
    *((team, "Helios", 200) for team in ("3v3-defense", "2v2-defense")),
    *(("1v1", opponent, 200) for opponent in REAL_TEAMS),
    *((team, "base", 100) for team in ("2v1-near", "1v1-near", "2v0", "1v0")),
]
# For comparison, Helios defends against its own attackers.
OWN_ATTACKS = {"3v3": 150, "2v2": 150}
SEED = 36


def match(team: str, opponent: str, episodes: int) -> dict:
    option, play = "offense_team" if "defense" in team else "defense_team", partial(evaluated, team, seed=SEED)
    real = play(HOME / f"{team} {opponent}.json", backend="hfo", episodes=episodes, **{option: REAL_TEAMS[opponent]})
    model = play(HOME / f"{team} {opponent} model.json", episodes=1000, **{option: MODELS[opponent]})
    return {
        "team": team,
        "opponent": opponent,
        "episodes": episodes,
        "lost_episodes": real["lost_episodes"],
        "upstream": real["goal_rate"],
        "simulator": model["goal_rate"],
        "long_passes": real["events"]["long_passes"],
    }


def own_attack(scenario: str, episodes: int) -> dict:
    options = {"scenario": scenario, "defense_team": "helios", "backend": "hfo", "episodes": episodes, "seed": SEED}
    result = evaluated("helios", HOME / f"Helios {scenario}.json", **options)
    return {"scenario": scenario, "episodes": episodes, "upstream": result["goal_rate"]}


if __name__ == "__main__":
    rows = in_parallel(
        [*(partial(own_attack, *one) for one in OWN_ATTACKS.items()), *(partial(match, *one) for one in MATCHES)]
    )
    record("shipped_teams", rows[len(OWN_ATTACKS) :], helios_against_itself=rows[: len(OWN_ATTACKS)])
