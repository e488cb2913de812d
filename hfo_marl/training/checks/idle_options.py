"""Warns of the options that were typed and have no effect on a run."""

import itertools
from collections.abc import Mapping
from typing import Any

from hfo_marl.agents.choices import torso_name
from hfo_marl.agents.intrinsic.ngu import Ngu
from hfo_marl.agents.intrinsic.prediction import PredictionError
from hfo_marl.agents.registry import agent_class, intrinsic_class
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config.classes import algorithm_named, is_users
from hfo_marl.config.declaring import flag
from hfo_marl.config.learning_options import MemoryOptions, SelfPlayOptions
from hfo_marl.config.options import Config, names_in
from hfo_marl.config.run_options import ApexOptions
from hfo_marl.parts import IdleOptions, hyperparameters_of
from hfo_marl.specs import GameSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.task import Task


def reasons_by_option(conditions: IdleOptions) -> dict[str, str]:
    """The options that are idle. The last reason counts."""
    return {name: reason for names, is_idle, reason in conditions if is_idle for name in names.split()}


def warn_of_idle(conditions: IdleOptions, typed: Mapping[str, Any]) -> None:
    reasons = reasons_by_option(conditions)
    for name, value in typed.items():
        if name in reasons:
            log.warning(f"{flag(name if value is not False else f'no_{name}')} has no effect {reasons[name]}.")


def idle_options(config: Config, task: Task, is_adapting: bool = False) -> IdleOptions:
    """Of a training run: what its store, its team, its exploration, its algorithm and its task do not use."""
    return itertools.chain(
        _of_the_store(config),
        _of_the_team(config, task.spec),
        _of_exploration(config),
        _of_the_algorithm(config, task.spec),
        _of_the_run(config, is_adapting),
        task.idle_options(config),
    )


def note_surprises(config: Config, typed: Mapping[str, Any], resumes: bool) -> None:
    """Says where an option does less, or other, than one might think."""
    learning, algorithm = config.learning, algorithm_named(config.learning.algorithm)
    algorithm.note_surprises(config.settings(), typed)
    if typed.get("network") == "mlp" and algorithm.is_recurrent:
        log.info(f"{learning.algorithm} puts a GRU on top of --network mlp. dqn has no memory.")
    if resumes and learning.lr_decay_steps and (typed.get("max_steps") or 0) > learning.lr_decay_steps:
        log.info(
            f"a resumed run keeps its schedule, so from step {learning.lr_decay_steps:,} on its learning rates stay "
            f"at {learning.lr_final_share:.0%}. For a new schedule, start a run with --init-from."
        )


def _of_the_algorithm(config: Config, spec: GameSpec) -> IdleOptions:
    name, settings = config.learning.algorithm, config.settings()
    algorithm, with_it = algorithm_named(name), f"with --algorithm {name}"
    unless = ", unless its own code reads that" * is_users(name)
    of_others = set().union(*map(hyperparameters_of, ALGORITHMS.values())) - hyperparameters_of(algorithm).keys()
    is_mlp = torso_name(config.learning.network, spec.first_group.observations.is_image) == "mlp"
    yield "hidden", not is_mlp and not is_users(name), f"with --network {config.learning.network}: see --network-args"
    yield "critic_warmup_steps", not config.run.init_from, "without --init-from"
    names_a_policy = config.run.init_from or config.run.opponent or config.run.teammate
    yield "head", not (algorithm.is_offline or (names_a_policy and is_users(config.learning.head))), with_it + unless
    yield "env_state", not algorithm.reads_true_state(settings), with_it
    for names, is_idle, reason in [(" ".join(of_others), True, with_it), *algorithm.idle_options(settings, spec)]:
        yield names, is_idle, reason + unless


def _of_the_store(config: Config) -> IdleOptions:
    agent, learning, memory = agent_class(config), config.learning, config.memory
    with_it, replays_sequences = f"with --algorithm {learning.algorithm}", agent.is_recurrent and not agent.on_policy
    yield "priority_exponent importance_exponent", not learning.prioritized, "without --prioritized"
    yield "burn_in_length sequence_period value_rescaling", not replays_sequences, with_it
    yield "predictor_every", replays_sequences, with_it
    window = memory.burn_in_length + memory.sequence_length
    is_shorter = replays_sequences and learning.piece_steps < window
    yield "piece_steps", is_shorter, f"below the {window} steps of a sequence with its burn-in"
    yield names_in(MemoryOptions, but="gru_size"), not memory.gru_size, "without memory: see --network gru"


def _of_the_team(config: Config, spec: GameSpec) -> IdleOptions:
    agent, learning = agent_class(config), config.learning
    with_it = f"with --algorithm {learning.algorithm}"
    shares_anyway = config.run.one_process and learning.share_weights
    yield "share_experience", shares_anyway, "where one process has all seats and one set of weights"
    is_apart = agent.is_recurrent and learning.share_experience and not learning.share_weights
    own_steps = "which learns only from its own policy's steps, unless --share-weights is given"
    yield "share_experience", is_apart, f"{with_it}, {own_steps}"
    alone = spec.seats == len(spec.groups)
    with_one = "with one learning agent" + " on each side" * (len(spec.groups) > 1)
    yield "share_experience share_weights team_reward", alone, with_one
    yield "central_critic", alone and not spec.true_state_size, with_one


def _of_exploration(config: Config) -> IdleOptions:
    options, intrinsic = config.exploration, intrinsic_class(config)
    epsilons, with_mode = "epsilon_start epsilon_final epsilon_steps", f"with --exploration {options.exploration}"
    yield epsilons, not options.epsilon_greedy, with_mode
    yield "episodic_novelty lifelong_novelty", not (intrinsic and issubclass(intrinsic, Ngu)), "without NGU"
    yield "explorer_share", options.explorer == "none", "with --explorer none"
    yield "ro explorer explorer_share normalize_intrinsic refresh_intrinsic predictor_every", not intrinsic, with_mode
    yield "predictor_hidden", not (intrinsic and issubclass(intrinsic, PredictionError)), "without RND, CE or NGU"


def _of_the_run(config: Config, is_adapting: bool) -> IdleOptions:
    learning = config.learning
    has_schedule = learning.lr_decay_steps or learning.lr_decay_episodes or is_adapting
    yield "lr_final_share", not has_schedule, "with --lr-decay-steps 0"
    yield "state_log_size", config.run.log_steps, "with --log-steps, which keeps all steps"
    yield names_in(SelfPlayOptions, but="self_play"), not config.league.self_play, "without --self-play"
    yield names_in(ApexOptions), config.run.topology != "apex", "without --topology apex"
