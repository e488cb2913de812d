"""Whether a run can work, as far as that is known before anything is built. Training and sweeps both use it."""

import inspect

import torch

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.choices import encoder_of, torch_optimizer, torso_for
from hfo_marl.agents.registry import agent_class
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.algorithms.ppo import PpoAlgorithm
from hfo_marl.config import Config
from hfo_marl.config.classes import algorithm_named, declared_names
from hfo_marl.config.declaring import as_flag
from hfo_marl.config.requests import Request
from hfo_marl.errors import InputError
from hfo_marl.specs import HFO, GameSpec
from hfo_marl.tasks.task import Task
from hfo_marl.training.checks.idle_options import idle_options, note_surprises, warn_of_idle
from hfo_marl.training.demonstrations import check_dataset
from hfo_marl.training.layouts import AnyPlan, action_size, plan_store, weight_sets
from hfo_marl.training.planning.warm_start import note_new_kicks

_MOST_EPISODES = 10_000_000
_WIDEST_LOGGED_ROW = 900  # a log has 1,000 columns at most


def check_parts(config: Config, task: Task, request: Request, seats: range) -> list[AnyPlan]:
    """Returns the plan of each learner's store in a process that holds `seats`."""
    if config.run.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU and a CUDA build of torch; none was found. Use --device cpu.")
    task.check()
    task.for_evaluation().check()
    return check_settings(config, task, request, seats)


def check_settings(config: Config, task: Task, request: Request, seats: range) -> list[AnyPlan]:
    """As `check_parts`, without the checks that depend on the machine."""
    spec = task.spec
    if request.given.get("eval_episodes", 0) > _MOST_EPISODES:
        raise InputError(f"--eval-episodes must be at most {_MOST_EPISODES:,}, as each evaluation is finished.")
    if config.run.state_log_size and spec.row_size > _WIDEST_LOGGED_ROW:
        raise InputError(
            f"--state-log-size keeps observations of up to {_WIDEST_LOGGED_ROW} numbers, and these have "
            f"{spec.row_size:,}. Leave it out, and watch episodes with `hfo-marl replay`."
        )
    _check_memory(config)
    _check_actions(config, spec)
    _check_required_options(config, request)
    _check_team(config, spec)
    for group in spec.groups:
        torso_for(config.settings(), encoder_of(config.settings(), group))
    torch_optimizer(config.learning)
    if unknown := config.hyperparameters.keys() - declared_names(config.settings()):
        raise InputError(
            f"The run has the hyper-parameter '{min(unknown)}', which its classes do not declare. Put it back."
        )
    plans = [plan_store(config, *weight_set) for weight_set in weight_sets(config, spec, seats)]
    warn_of_idle(idle_options(config, task, request.is_adapting), request.typed)
    note_surprises(config, request.typed, request.resume)
    if not request.resume:
        check_dataset(config, task, plans)
        if config.settings()["clone_weight"] and not config.run.init_from and agent_class(config).on_policy:
            raise InputError("--clone-weight holds PPO near the policy of --init-from. Name one, or leave it out.")
        note_new_kicks(config)
    return plans


def _check_memory(config: Config) -> None:
    learning, size, is_recurrent = config.learning, config.memory.gru_size, agent_class(config).is_recurrent
    if size and not is_recurrent:
        asked = "--network gru" if learning.network == "gru" else f"--gru-size {size}"
        able = [name for name, other in ALGORITHMS.items() if other.is_recurrent or other.recurrent_implementation]
        raise InputError(
            f"--algorithm {learning.algorithm} cannot use memory, and so no {asked}. Leave that out, or use "
            f"{_any_of(able)}, or a subclass."
        )
    if is_recurrent and not size:
        raise InputError(
            f"--algorithm {learning.algorithm} needs memory. Give a --gru-size above 0, or use dqn or ppo."
        )
    if learning.network == "gru" and not size:
        raise InputError("--network gru needs a --gru-size above 0. For no memory, use --network mlp or cnn.")
    if is_recurrent and config.exploration.intrinsic_name and config.exploration.explorer != "none":
        raise InputError(
            f"With memory there is no second policy, and so no --explorer {config.exploration.explorer}. Leave it "
            "out, or use agent57, whose evaluated policy is not curious either."
        )


def _check_team(config: Config, spec: GameSpec) -> None:
    learning, agent = config.learning, agent_class(config)
    if inspect.getattr_static(agent, "update_team") is not vars(Agent)["update_team"] and not agent.couples_agents:
        raise InputError(f"{learning.algorithm} overrides `update_team`. For it to get all agents, set couples_agents.")
    if agent.couples_agents and config.run.topology == "apex":
        raise InputError(f"The update of {learning.algorithm} couples the agents. Leave --topology apex out.")
    encoder = encoder_of(config.settings(), spec.first_group)
    if encoder.alone is not encoder and not learning.share_weights and spec.seats > len(spec.groups):
        raise InputError(
            f"--network {learning.network} is one network for the whole team, which needs --share-weights. A copy for "
            "each agent would make up its teammates' messages."
        )


def _check_actions(config: Config, spec: GameSpec) -> None:
    for group in (group for group in spec.groups if action_size(config, group) is None):
        why = f"cannot play the actions of '{group.seats[0]}', says its `action_size_for`. Use"
        if group.actions.branches:
            able = _any_of([name for name, other in ALGORITHMS.items() if other.can_branch and not other.is_offline])
            raise InputError(
                f"--algorithm {config.learning.algorithm} has no head for each dimension of the actions of "
                f"'{group.seats[0]}'. Use {able}; only the forms of PPO also with memory."
            )
        if group.actions.width and not agent_class(config).takes_parameters:
            why = f"chooses among actions without parameters, and those of '{group.seats[0]}' have some. "
            why += "Add --action-set high, or use" if spec.name == HFO else "Use"
        raise InputError(f"--algorithm {config.learning.algorithm} {why} td3 or ppo.")


def _check_required_options(config: Config, request: Request) -> None:
    settings, name = config.settings(), config.learning.algorithm
    algorithm = algorithm_named(name)
    if algorithm.on_policy and not issubclass(algorithm, PpoAlgorithm):
        raise InputError(f"{name} is on_policy, and so must record rollouts. Make it a subclass of RolloutPpo.")
    for option, required in algorithm.required_options(settings).items():
        if settings[option] == required:
            continue
        refusal = f"--algorithm {name} cannot use {as_flag(option, settings[option])}"
        if request.preset and option not in request.typed:
            fix = f"Leave the preset out, or add {as_flag(option, required)}"
            raise InputError(f"{refusal}, which --preset {request.preset} sets. {fix}.")
        able = [
            one
            for one, other in ALGORITHMS.items()
            if other.required_options(settings).get(option, settings[option]) == settings[option]
        ]
        raise InputError(f"{refusal}. Leave that out{f', or use {_any_of(able)}' * bool(able)}.")


def _any_of(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
