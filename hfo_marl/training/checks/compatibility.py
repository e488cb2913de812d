"""Refuses the options that a run's algorithm cannot honour."""

from collections.abc import Collection

from hfo_marl.agents.acting.hfo_encoders import is_low_level_offense
from hfo_marl.agents.agent57 import Agent57
from hfo_marl.agents.algorithms import ALGORITHMS
from hfo_marl.agents.dqn import Dqn, QLearning
from hfo_marl.agents.ppo import Ppo
from hfo_marl.agents.recurrent import RecurrentAgent
from hfo_marl.agents.recurrent_teams import RecurrentVdn
from hfo_marl.agents.vdn import Vdn
from hfo_marl.config import Config
from hfo_marl.config.algorithms import VALUE_BASED
from hfo_marl.config.classes import is_users
from hfo_marl.config.declaring import flag
from hfo_marl.errors import InputError
from hfo_marl.specs import HFO, GameSpec, GroupSpec
from hfo_marl.training.modules import action_size, algorithm_of

_WIDEST_LOGGED_ROW = 900  # a log has 1,000 columns at most


def check_algorithm(config: Config, spec: GameSpec, typed: Collection[str], preset: str | None) -> None:
    """`typed` are the options that the user gave. Any other that is refused comes from `preset`."""
    algorithm, learning = algorithm_of(config), config.learning
    _check_memory(config, spec)
    for group in spec.groups:
        if action_size(config, group) is None:
            raise InputError(f"--algorithm {learning.algorithm} {_why_it_cannot_play(config, spec, group)}")
    if learning.algorithm == "mappo" and not learning.central_critic:
        raise InputError("--algorithm mappo has a centralized critic. Leave --no-central-critic out, or use ippo.")
    if issubclass(algorithm, Vdn | RecurrentVdn) and not (learning.share_weights and learning.share_experience):
        raise InputError(
            f"--algorithm {learning.algorithm} trains one network on the whole team's steps. Leave "
            "--no-share-weights and --no-share-experience out, or use dqn."
        )
    if config.run.state_log_size and spec.row_size > _WIDEST_LOGGED_ROW:
        raise InputError(
            f"--state-log-size keeps observations of up to {_WIDEST_LOGGED_ROW} numbers, and these have "
            f"{spec.row_size:,}. Leave it out, and watch episodes with `hfo-marl replay`."
        )
    _check_abilities(config, typed, preset)


def _why_it_cannot_play(config: Config, spec: GameSpec, group: GroupSpec) -> str:
    if issubclass(algorithm_of(config), QLearning):
        fix = "Add --action-set high, or use" if spec.name == HFO else "Use"
        return f"chooses among actions without parameters, and those of '{group.seats[0]}' have some. {fix} td3 or ppo."
    what, lacking = spec.name, "action_size_for"
    if is_low_level_offense(group):
        lacking = "action_size"
    elif spec.name == HFO:
        action_set = config.match.build().action_sets[spec.seats_of(group).start]
        what = f"the {group.name} with {group.observations.feature_set}-level features and {action_set}-level actions"
    able = ", ".join(name for name in ALGORITHMS if name not in VALUE_BASED)
    return f"cannot play {what}, as it has no `{lacking}`. Add that, or use one of {able}, which all can."


def _check_abilities(config: Config, typed: Collection[str], preset: str | None) -> None:
    algorithm = algorithm_of(config)
    learning, exploration, on_policy = config.learning, config.exploration, algorithm.on_policy
    greedy, curious = exploration.epsilon_greedy, exploration.intrinsic_name is not None
    # An option, whether it is refused, what is wrong with it, and the flag that mends it.
    rules = (
        ("central_critic", learning.central_critic and not algorithm.can_centralize, "", "--no-central-critic"),
        ("central_critic", learning.central_critic and learning.algorithm == "ippo", "", "--no-central-critic"),
        ("kicks", learning.kicks == "aimed" and not algorithm.can_aim, " aimed", "--kicks plain"),
        ("topology", on_policy and config.run.topology == "apex", " apex", "--topology team"),
        ("prioritized", on_policy and learning.prioritized, "", "--no-prioritized"),
        ("retention", on_policy and learning.retention, "", "--no-retention"),
        ("warmup_steps", on_policy and learning.warmup_steps > 0, " above 0", "--warmup-steps 0"),
        ("epsilon_start", on_policy and greedy and exploration.epsilon_start > 0, " above 0", "--epsilon-start 0"),
        ("epsilon_final", on_policy and greedy and exploration.epsilon_final > 0, " above 0", "--epsilon-final 0"),
        ("explorer", on_policy and curious and exploration.explorer != "none", " other than none", "--explorer none"),
    )
    for name, is_refused, what, mended in rules:
        refusal = f"--algorithm {learning.algorithm} cannot use {flag(name)}{what}"
        if is_refused and preset and name not in typed:
            raise InputError(f"{refusal}, which --preset {preset} sets. Leave the preset out, or add {mended}.")
        if is_refused:
            raise InputError(f"{refusal}. Leave that out, or use td3.")


def _check_memory(config: Config, spec: GameSpec) -> None:
    algorithm, learning, memory = algorithm_of(config), config.learning, config.memory
    name = f"--algorithm {learning.algorithm}{' --whole-episodes' if algorithm is Ppo else ''}"
    is_recurrent = issubclass(algorithm, RecurrentAgent)
    if memory.gru_size and not is_recurrent:
        asked = "--network gru" if learning.network == "gru" else f"--gru-size {memory.gru_size}"
        fix = "r2d2, which is dqn with memory" if algorithm is Dqn else "ppo, vdn, qmix, r2d2 or agent57"
        fix = "a subclass of R2d2, Agent57 or RecurrentPpo" if is_users(learning.algorithm) else fix
        raise InputError(f"{name} cannot use memory, and so no {asked}. Leave that out, or use {fix}.")
    if is_recurrent and not memory.gru_size:
        raise InputError(f"{name} needs memory. Give a --gru-size above 0, or use dqn or ppo.")
    if learning.network == "gru" and not memory.gru_size:
        raise InputError("--network gru needs a --gru-size above 0. For no memory, use --network mlp or cnn.")
    if is_recurrent and config.exploration.intrinsic_name and config.exploration.explorer != "none":
        raise InputError(
            f"With memory there is no second policy, and so no --explorer {config.exploration.explorer}. Leave it "
            "out, or use agent57, whose evaluated policy is not curious either."
        )
    if memory.arms > 1 and not issubclass(algorithm, Agent57):
        raise InputError(f"{name} has one policy, and so no --arms {memory.arms}. Leave that out, or use agent57.")
    if memory.reward_input and memory.gru_size and spec.name == HFO:
        raise InputError(
            "HFO gives its players no rewards, so a policy cannot count on them. Leave --reward-input out."
        )
