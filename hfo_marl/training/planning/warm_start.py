"""The settings that a run takes over from the policy that --init-from names."""

from collections.abc import Callable, Mapping
from typing import Any

from hfo_marl.config import Config, env_options, presets
from hfo_marl.config.algorithms import PPO_FORMS
from hfo_marl.config.classes import hyperparameter_defaults
from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.settings import from_settings
from hfo_marl.config.sources import Sourced
from hfo_marl.config.upgrade import upgraded
from hfo_marl.errors import InputError
from hfo_marl.runs.env_policies import check_fits, game_of
from hfo_marl.runs.policies import TeamPolicy, load_policy
from hfo_marl.system.console import log
from hfo_marl.tasks.choosing import spec_for

_FIXED_BY_NETWORKS = (
    "algorithm",
    "inputs",
    "hidden",
    "game",
    "network",
    "network_args",
    "gru_size",
    "reward_input",
    "arms",
    "split_values",
    "dueling",
    "value_rescaling",
)
_PLAYERS = ("scenario", "offense_agents", "offense_npcs", "defense_agents", "defense_npcs")


def starting_side(source: TeamPolicy, given: Mapping[str, Any]) -> TeamPolicy:
    """Without --self-play, a run goes on from one side of a self-play run: the attackers, unless it says otherwise."""
    if not upgraded(source.about["settings"])["self_play"] or source.scenario is None or given.get("self_play"):
        return source
    if presets.only_defenders_learn(given):
        return source.side("defense")
    return source if given.get("defense_agents") else source.side("offense")


def inheriting_settings(given: dict[str, Any], with_defaults: Callable[[dict[str, Any]], Sourced]) -> Sourced:
    source = load_policy(given["init_from"], network=given.get("network"))
    source = starting_side(source, given)
    stored = from_settings(upgraded(source.about["settings"])).settings()
    # An MLP's plain kicks can become aimed ones, but not the other way.
    keeps_kicks = stored["kicks"] == "aimed" or stored["network"] != "mlp" or stored["gru_size"] > 0
    inherited = {name: stored[name] for name in _FIXED_BY_NETWORKS + ("kicks",) * keeps_kicks}
    inherited |= {name: stored[name] for name in env_options.FIXED_BY_NETWORKS if stored["env"]}
    if stored["algorithm"] in PPO_FORMS and given.get("algorithm") in PPO_FORMS:  # they have the same networks
        del inherited["algorithm"]
    # A user's hyper-parameter may have a built-in option's name.
    declared = hyperparameter_defaults(given)
    inherited = {name: value for name, value in inherited.items() if name not in declared}
    for name, value in inherited.items():
        if as_text(given.get(name, value)) != as_text(value):
            raise InputError(f"--init-from has networks for {flag(name)} {as_text(value)}. Leave {flag(name)} out.")
    if ":" in stored["algorithm"] and "algorithm" not in given:  # a file must not decide which code is imported
        raise InputError(
            f"--init-from was trained with a class of its own. To import it, add --algorithm {stored['algorithm']}."
        )
    if stored["env"]:
        settings = with_defaults(inherited | given | game_of(source, given))
        check_fits(source, spec_for(from_settings(settings.values)))
        return settings
    if source.scenario is None:
        return with_defaults(inherited | given)
    match = {name: value for name, value in given.items() if name not in declared}
    like_before = _inherited_match(source.scenario, stored, match)
    inherited |= {name: value for name, value in like_before.items() if name not in declared}
    if source.scenario.defenders:  # or else a run that adds some gets the default, which is to aim
        inherited["kicks"] = stored["kicks"]
    if not presets.allows_aimed_kicks(inherited | match):
        inherited.pop("kicks", None)
    config = from_settings((settings := with_defaults(inherited | given)).values)
    source.check_carries_to(config.match.build(), may_lack_a_side=config.league.self_play)
    return settings


def note_new_kicks(config: Config) -> None:
    """Says so if the run's attackers will not kick as those of --init-from do."""
    if not config.run.init_from or config.learning.kicks != "aimed":
        return
    source = load_policy(config.run.init_from, network=config.learning.network)
    if upgraded(source.about["settings"])["kicks"] == "aimed" or not (
        source.scenario and source.scenario.offense_agents
    ):
        return
    log.info(
        "the plain kicks of --init-from become aimed ones. The team keeps its dashes and turns, and learns to "
        "kick anew. To keep its kicks, add --kicks plain."
    )


def _inherited_match(trained: Any, stored: Mapping[str, Any], match: dict[str, Any]) -> dict[str, Any]:
    """The options that keep the `trained` scenario's features and actions, and its players unless `match` names any."""
    like_before: dict[str, Any] = {"action_set": trained.action_set}
    if trained.feature_set != "low":  # which is the default, but is refused where only defenders learn
        like_before["feature_set"] = trained.feature_set
    if match.get("self_play"):
        like_before = {name: value for name, value in like_before.items() if trained.offense_agents}
        like_before |= {"defense_action_set": trained.action_sets[-1]} if trained.defense_agents else {}
        like_before |= {} if any(map(match.get, _PLAYERS)) else {"scenario": stored["scenario"]}
    elif all(match.get(name) is None for name in _PLAYERS):
        like_before |= {"scenario": stored["scenario"], "offense_npcs": trained.offense_npcs}
        like_before |= {name: stored[name] for name in ("defense_agents", "agent_play_goalie")}
        if match.get("teammate") and not trained.offense_npcs:
            del like_before["offense_npcs"]
    if trained.defense_action_set and (like_before | match).get("defense_agents"):
        like_before["defense_action_set"] = trained.defense_action_set
    return like_before
