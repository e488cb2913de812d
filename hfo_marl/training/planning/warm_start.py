"""The settings that a run takes over from the policy that --init-from names."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config import Config
from hfo_marl.config.classes import algorithm_named, is_users
from hfo_marl.config.declaring import as_flag, as_text, flag
from hfo_marl.config.implied import kept_for_training, only_defenders_learn
from hfo_marl.config.options import HYPERPARAMETERS
from hfo_marl.config.settings import Sourced, from_settings
from hfo_marl.errors import InputError
from hfo_marl.runs.policies import load_for_run
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.system.console import log
from hfo_marl.tasks.task import task_for

# They decide the networks' shapes, or what those see.
_FIXED = "inputs hidden game network network_args gru_size reward_input"
_FIXED_IN_AN_ALGORITHM = "arms split_values dueling value_rescaling"
_FIXED_IN_AN_ENV = """one_group frame_size grayscale frame_stack channel_axis nested_pictures standardize_observations
    mask_method env_state branch_actions"""


class WarmStart:
    """`kept` are the source's options that the new run gets unless they are given. `env` are its game's, merged."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._source = source = _starting_side(load_for_run(given["init_from"], given), given)
        stored = from_settings(source.about["settings"]).settings()
        self.is_a_clone = stored["algorithm"] == "bc"
        self.kept = _fixed_by_networks(stored, given)
        if given.get("algorithm") == stored["algorithm"] and isinstance(head := source.about["head"], dict):
            hyperparameters = stored.get(HYPERPARAMETERS, {})  # those that are its head's decide the actor's outputs
            self.kept |= {name: hyperparameters[name] for name in head["arguments"].keys() & hyperparameters.keys()}
        self.env = Sourced("warm start", source.env_options(given) if stored["env"] else {})
        if source.scenario is not None:
            self.kept |= kept_for_training(source.scenario, stored, given)
            if source.scenario.defenders:  # or else a run that adds some gets the default, which is to aim
                self.kept["kicks"] = stored["kicks"]
            if stored["reward"] == "passing":  # any other would undo its play
                self.kept["reward"] = "passing"
            match = {**self.kept, **given}
            if only_defenders_learn(match) or {match.get("feature_set", "low"), match["action_set"]} != {"low"}:
                self.kept.pop("kicks", None)
        if "algorithm" in given and not algorithm_named(given["algorithm"]).can_aim:
            self.kept.pop("kicks", None)

    def check_fits(self, config: Config) -> None:
        if self._source.scenario is None:
            self._source.playing(task_for(config).spec)
        else:
            self._source.check_carries_to(config.lineup.scenario, may_lack_a_side=config.league.self_play)


def _starting_side(source: TeamPolicy, given: Mapping[str, Any]) -> TeamPolicy:
    """Without --self-play, a run goes on from one side of a self-play run: the attackers, unless it says otherwise."""
    if not source.about["settings"]["self_play"] or source.scenario is None or given.get("self_play"):
        return source
    if only_defenders_learn(given):
        return source.side("defense")
    return source if given.get("defense_agents") else source.side("offense")


def _fixed_by_networks(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Refuses any of them that was given another value."""
    names = _FIXED.split() + _FIXED_IN_AN_ENV.split() * bool(stored["env"])
    # An MLP's plain kicks can become aimed ones. No other change is possible.
    is_set = (
        stored["kicks"] != "plain"
        or given.get("kicks") == "planned"
        or stored["network"] != "mlp"
        or stored["gru_size"] > 0
    )
    names += ["kicks"] * (is_set and ("algorithm" not in given or algorithm_named(given["algorithm"]).can_aim))
    algorithm = stored["algorithm"]
    if is_users(algorithm) and "algorithm" not in given:  # a file must not decide which code is imported
        raise InputError(
            f"--init-from was trained with a class of its own. To import it, add --algorithm {algorithm}. Or name "
            "another algorithm, which takes its actor."
        )
    is_same = given.get("algorithm", algorithm) == algorithm
    names += _FIXED_IN_AN_ALGORITHM.split() * is_same
    for name in names:
        if as_text(given.get(name, stored[name])) != as_text(stored[name]):
            raise InputError(f"--init-from has networks for {as_flag(name, stored[name])}. Leave {flag(name)} out.")
    if "algorithm" not in given and (given.get("dataset") or not ALGORITHMS[algorithm].is_offline):
        names.append("algorithm")
    return {name: stored[name] for name in names}


def note_new_kicks(config: Config) -> None:
    """Says so if the run's attackers will not kick as those of --init-from do."""
    if not config.run.init_from or config.learning.kicks != "aimed":
        return
    source = load_for_run(config.run.init_from, config.settings())
    if source.about["settings"]["kicks"] == "plain" and source.scenario and source.scenario.offense_agents:
        log.info(
            "the plain kicks of --init-from become aimed ones. The team keeps its dashes and turns, and learns to "
            "kick anew. To keep its kicks, add --kicks plain."
        )
