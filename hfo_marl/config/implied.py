"""Completes the options that a user has given to a whole line-up, by what they imply or a stored policy had."""

from typing import Any

from hfo_marl.config.lineup import Settings
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.game.teams import (
    SPARRING,
    TEAM_OPTIONS,
    TEAMS,
    has_team_file,
    is_only_a_model,
    plays_on_upstream,
    teams_in,
)

DEFAULT_AGENTS = 2
_COUNTS = ("offense_agents", "offense_npcs", "defense_agents", "defense_npcs")
_ATTACKERS = {"offense_agents", "offense_npcs"}


def implied_backend(given: Settings) -> dict[str, str]:
    """A real team plays only on upstream, and a model never there."""
    names = [name for option in TEAM_OPTIONS.values() if (name := given.get(option))]
    if any(map(has_team_file, names)):
        return {"backend": "hfo"}
    return {"backend": "builtin"} if any(name in SPARRING or is_only_a_model(name) for name in names) else {}


def only_defenders_learn(given: Settings) -> bool:
    """From options that may not make a whole line-up yet."""
    if not given.get("defense_agents") or given.get("offense_agents"):
        return False
    if given.get("scenario") is None or given.get("offense_agents") == 0:
        return True
    return (given.get("offense_npcs") or 0) >= named_settings(given["scenario"])["offense_agents"]


def sides_by_role(attackers_learn: bool) -> dict[str, str]:
    """The name of the side that each guest plays for."""
    learners, others = ("offense", "defense") if attackers_learn else ("defense", "offense")
    return {"teammate": learners, "opponent": others}


def default_scenario(given: Settings, attackers: int = DEFAULT_AGENTS) -> str:
    """So many `attackers` learn if no count is given. A count that is not given is 0, as for upstream's launcher."""
    agents, npcs, defense_agents, defense_npcs = (given.get(name) or 0 for name in _COUNTS)
    if defense_agents and not agents + npcs:
        raise InputError(
            "--defense-agents needs attackers. Add --offense-npcs N for scripted ones, or --offense-agents N for ones "
            "that learn too."
        )
    agents = agents or (0 if defense_agents else attackers)
    npcs = npcs or int(bool(agents and given.get("teammate")))
    defenders = defense_agents + defense_npcs or agents * bool(given.get("self_play"))
    return f"{agents + npcs}v{defenders}"


def implied_players(given: Settings, attackers: int = DEFAULT_AGENTS) -> dict[str, Any]:
    """What makes the given options a whole line-up: a scenario, and what self-play or a guest implies."""
    if given.get("offense_agents") == 0 and not given.get("defense_agents"):
        raise InputError("--offense-agents 0 leaves nobody to learn. Give 1 or more, or add --defense-agents.")
    scenario = given.get("scenario") or default_scenario(given, attackers)
    implied: dict[str, Any] = {"scenario": scenario}
    named, attackers_learn = named_settings(scenario), not only_defenders_learn({**given, **implied})
    if given.get("self_play") and named["defense_npcs"]:
        implied |= {"defense_agents": named["defense_npcs"], "agent_play_goalie": True, "defense_action_set": "high"}
    if given.get("teammate") and attackers_learn and all(given.get(name) is None for name in _ATTACKERS):
        if named["offense_agents"] == 1:
            raise InputError(f"{scenario} has no place for a --teammate. Name a larger --scenario.")
        implied["offense_npcs"] = 1
    for role, side in sides_by_role(attackers_learn).items():
        if (name := given.get(role)) in TEAMS:
            if given.get(f"{side}_team", name) != name:
                raise InputError(f"--{role} {name} and --{side}-team name different teams. Leave one out.")
            implied[f"{side}_team"] = name
    return implied


def kept_for_training(trained: Scenario, stored: Settings, given: Settings) -> dict[str, Any]:
    """For a warm start: the `trained` features and actions, and its players unless the `given` options name any."""
    kept: dict[str, Any] = {"action_set": trained.action_set}
    if trained.feature_set != "low":  # which is the default, but is refused where only defenders learn
        kept["feature_set"] = trained.feature_set
    players = [given.get(name) for name in ("scenario", *_COUNTS)]
    if given.get("self_play"):
        kept = kept if trained.offense_agents else {}
        kept |= {"defense_action_set": trained.action_sets[-1]} if trained.defense_agents else {}
        kept |= {} if any(players) else {"scenario": stored["scenario"]}
    elif all(value is None for value in players):
        kept |= {"scenario": stored["scenario"], "offense_npcs": trained.offense_npcs}
        kept |= {name: stored[name] for name in ("defense_agents", "agent_play_goalie")}
        if given.get("teammate") and not trained.offense_npcs:
            del kept["offense_npcs"]
    if trained.defense_action_set and {**kept, **given}.get("defense_agents"):
        kept["defense_action_set"] = trained.defense_action_set
    return kept


def kept_for_playing(trained: Scenario, stored: Settings, given: Settings) -> dict[str, Any]:
    """For an evaluation: the `stored` settings, as far as the `given` options leave room for them.

    A side that was scripted stays so in another scenario, and one that learned may be scripted by either flag.
    """
    kept, names_attackers = dict(stored), bool(given.keys() & _ATTACKERS)
    for option in TEAM_OPTIONS.values() if given.get("backend") == "hfo" else ():  # it plays one team of a list
        kept[option] = next(filter(plays_on_upstream, teams_in(kept[option])), kept[option])
    if names_attackers:  # one count follows from the other
        kept = {name: value for name, value in kept.items() if name not in _ATTACKERS}
    elif not trained.offense_agents:
        kept |= {"offense_agents": 0, "offense_npcs": None}
    if kept.get("feature_set") == "low":  # which is the default, but is refused where only defenders play
        del kept["feature_set"]
    defenders = named_settings(given.get("scenario", trained.name))["defense_npcs"]
    if "defense_agents" in given:
        kept.pop("defense_npcs", None)
    elif trained.defense_agents and "defense_npcs" in given:
        kept["defense_agents"] = max(0, defenders - given["defense_npcs"])
    if not {**kept, **given}.get("defense_agents"):
        kept["agent_play_goalie"] = False
    sides = sides_by_role(bool(trained.offense_agents))
    for role in given.keys() & sides:
        kept.pop(f"{sides[role]}_team", None)
    counts = {f"{sides['teammate']}_agents", f"{sides['teammate']}_npcs"}
    if "teammate" in given and not getattr(trained, f"{sides['teammate']}_npcs") and not given.keys() & counts:
        kept = {name: value for name, value in kept.items() if name not in counts}
        if sides["teammate"] == "defense":
            kept["defense_agents"] = max(1, defenders - 1)
    return kept
