"""Who plays on each side, where --env, --self-play, --opponent or --teammate decide it."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config.options import ENV, TWO_SIDED_GAME, Config
from hfo_marl.config.presets import only_defenders_learn
from hfo_marl.errors import InputError
from hfo_marl.game.rules import DEFENSE
from hfo_marl.game.scenario import SPARRING, TEAMS, named_settings
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.specs import HFO


def implied_by(given: Mapping[str, Any], ranks: int) -> dict[str, Any]:
    """What those options imply for a new run's settings, which have a scenario."""
    implied: dict[str, Any] = {}
    is_hfo, defenders = given.get("game", HFO) == HFO, named_settings(given["scenario"])["defense_npcs"]
    if given.get("self_play") or given.get("env"):
        implied = {"one_process": True}
        if ranks > 1 and "one_process" not in given:
            implied["topology"] = "data-parallel"
        if is_hfo and defenders:
            implied |= {"defense_agents": defenders, "agent_play_goalie": True, "defense_action_set": "high"}
    own, other = ("defense", "offense") if only_defenders_learn(given) else ("offense", "defense")
    names_attackers = given.get("offense_agents") is not None or given.get("offense_npcs") is not None
    if given.get("teammate") and own == "offense" and not names_attackers:
        if named_settings(given["scenario"])["offense_agents"] == 1:
            raise InputError(f"{given['scenario']} has no place for a --teammate. Name a larger --scenario.")
        implied["offense_npcs"] = 1
    for role, side in (("teammate", own), ("opponent", other)):
        if (name := given.get(role)) in TEAMS:
            if given.get(f"{side}_team", name) != name:
                raise InputError(f"--{role} {name} and --{side}-team name different teams. Leave one out.")
            implied[f"{side}_team"] = name
        elif name and given.get("backend", "builtin") != "builtin" and given.get("topology") != "apex":
            implied["one_process"] = True
    return implied


def check(config: Config) -> None:
    if config.league.self_play:
        _check_self_play(config)
    run, match = config.run, config.match.build()
    if config.learning.grow_goals and (run.game != HFO or run.backend != "builtin" or match.defense_agents):
        raise InputError("--grow-goals is for attackers that learn alone, on HFO's simulator. Leave it out.")
    for role, side, name in config.guests():
        if run.game != HFO:
            raise InputError(f"--{role} is for HFO, not {config.game_flag}. Leave it out.")
        if not getattr(match, f"{GROUP_NAMES[side]}_npcs"):
            raise InputError(
                f"--{role} replaces the scripted players of the {GROUP_NAMES[side]}, and this {match.name} match has "
                f"none. Name a --scenario with more players there, or lower --{GROUP_NAMES[side]}-agents."
            )
        if name in SPARRING and (
            side != DEFENSE or match.defense_agents or (match.offense_npcs and not _is_a_run(run.teammate))
        ):
            raise InputError(
                f"--{role} {name} is a whole defense, and meets no scripted attacker. Name a run, base or helios."
            )
        if name in SPARRING and {run.backend, config.eval_backend} != {"builtin"}:
            raise InputError(f"--{role} {name} plays only on the simulator. Use --backend builtin, or name a run.")
        if name not in TEAMS and run.backend != "builtin" and not run.one_process and match.agents > 1:
            raise InputError(f"On a server, --{role} {name} needs all seats in one process. Use --one-process.")


def _is_a_run(name: str | None) -> bool:
    return name is not None and name not in TEAMS


def _check_self_play(config: Config) -> None:
    run, match = config.run, config.match.build()
    if run.opponent or run.teammate:
        raise InputError("--self-play chooses each side's players itself. Leave --opponent and --teammate out.")
    if run.game == ENV:
        raise InputError("--self-play has no pools for a game of --env, whose groups all learn anyway. Leave it out.")
    if run.game not in (HFO, TWO_SIDED_GAME):
        raise InputError(f"--self-play needs two sides, and {run.game} has one. Try --game {TWO_SIDED_GAME}.")
    if run.game == HFO and not match.defenders:
        raise InputError(f"--self-play needs defenders, and {match.name} has none. Name a --scenario such as 2v2.")
    if run.game == HFO and match.agents < match.players:
        raise InputError(
            "In --self-play all players learn. Leave the flags for npcs and agents out, and give --scenario."
        )
    if {run.backend, config.eval_backend} != {"builtin"}:
        raise InputError(
            "--self-play runs on the simulator, as a server cannot change its teams between episodes. Leave --backend "
            "and --eval-backend out, and afterwards use `hfo-marl evaluate RUN --backend hfo`."
        )
    if run.topology == "apex" or not run.one_process:
        raise InputError(
            "In --self-play each rank holds all seats, and further ranks are data-parallel. Leave --topology apex and "
            "--no-one-process out."
        )
