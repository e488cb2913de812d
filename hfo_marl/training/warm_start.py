"""The settings that a run takes over from the policy that --init-from names."""

from collections.abc import Callable
from typing import Any

from hfo_marl.config import Config
from hfo_marl.config.algorithms import PPO_FORMS
from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.settings import from_settings
from hfo_marl.config.upgrade import upgraded
from hfo_marl.errors import InputError
from hfo_marl.runs.policies import load_policy

_FIXED_BY_NETWORKS = ("algorithm", "inputs", "hidden", "game", "network", "network_args")
_PLAYERS = ("scenario", "offense_agents", "offense_npcs", "defense_npcs")


def inheriting_config(given: dict[str, Any], with_defaults: Callable[[dict[str, Any]], Config]) -> Config:
    source = load_policy(given["init_from"], network=given.get("network"))
    stored = from_settings(upgraded(source.about["settings"])).settings()
    # An MLP's plain kicks can become aimed ones, but not the other way.
    keeps_kicks = stored["kicks"] == "aimed" or stored["network"] != "mlp"
    inherited = {name: stored[name] for name in _FIXED_BY_NETWORKS + ("kicks",) * keeps_kicks}
    if stored["algorithm"] in PPO_FORMS and given.get("algorithm") in PPO_FORMS:  # they have the same networks
        del inherited["algorithm"]
    for name, value in inherited.items():
        if as_text(given.get(name, value)) != as_text(value):
            raise InputError(f"--init-from has networks for {flag(name)} {as_text(value)}. Leave {flag(name)} out.")
    if ":" in stored["algorithm"] and "algorithm" not in given:  # a file must not decide which code is imported
        raise InputError(
            f"--init-from was trained with a class of its own. To import it, add --algorithm {stored['algorithm']}."
        )
    if source.scenario is None:
        return with_defaults({**inherited, **given})
    if all(given.get(name) is None for name in _PLAYERS):
        inherited |= {"scenario": stored["scenario"], "offense_npcs": source.scenario.offense_npcs}
    config = with_defaults({**inherited, **given})
    scenario = config.match.build()
    if scenario.attackers < source.scenario.attackers or scenario.defense_npcs < source.scenario.defense_npcs:
        raise InputError(
            f"--init-from cannot carry a policy to fewer players, as from {source.scenario.name} to {scenario.name}."
        )
    return config
