"""Warns of the options that were given and have no effect on a run."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

from hfo_marl.agents.agent57 import Agent57
from hfo_marl.agents.algorithms import ALGORITHMS
from hfo_marl.agents.choices import torso_name
from hfo_marl.agents.intrinsic.ngu import Ngu
from hfo_marl.config import Config, EnvOptions, MatchOptions
from hfo_marl.config.algorithms import PPO_FORMS, RECURRENT, TEAM_VALUE_BASED, VALUE_BASED
from hfo_marl.config.declaring import flag
from hfo_marl.config.options import SelfPlayOptions
from hfo_marl.specs import HFO, GameSpec
from hfo_marl.system.console import log
from hfo_marl.training.modules import algorithm_of, intrinsic_of

_SHORTEST_USEFUL_ROLLOUT = 8


def idle_options(config: Config, spec: GameSpec) -> dict[str, str]:
    """The options that have no effect on a run, each with the reason."""
    return {name: reason for names, is_idle, reason in _conditions(config, spec) if is_idle for name in names.split()}


def warn_of_idle_options(config: Config, spec: GameSpec, typed: Mapping[str, Any]) -> None:
    reasons = idle_options(config, spec)
    for name, value in typed.items():
        if name in reasons and name not in config.hyperparameters:
            log.warning(f"{flag(name if value is not False else f'no_{name}')} has no effect {reasons[name]}.")
    if typed.get("exploration", "").endswith("+EG") and algorithm_of(config).on_policy:
        name = config.learning.algorithm
        log.warning(f"--exploration has no effect in its +EG with {name}, which samples its own policy.")
    if steps := _short_rollouts(config, typed):
        log.info(
            f"with {config.run.num_envs:,} matches, a rollout has {steps} step(s) of each, which advantages can "
            "hardly look ahead in. Lower --num-envs, or raise --steps-per-update."
        )
    if typed.get("network") == "mlp" and config.learning.algorithm in RECURRENT:
        log.info(f"{config.learning.algorithm} puts a GRU on top of --network mlp. dqn has no memory.")


def note_spent_schedule(config: Config) -> None:
    """For a resumed run whose limit was raised."""
    learning = config.learning
    if learning.lr_decay_steps and (config.run.max_steps or 0) > learning.lr_decay_steps:
        log.info(
            f"a resumed run keeps its schedule, so from step {learning.lr_decay_steps:,} on its learning rates stay "
            f"at {learning.lr_final_share:.0%}. For a new schedule, start a run with --init-from."
        )


def _rollout_steps(config: Config) -> int:
    return math.ceil(config.learning.steps_per_update / config.run.num_envs)


def _short_rollouts(config: Config, typed: Mapping[str, Any]) -> int | None:
    """Their length, if it comes from typing only one of the two options that decide it."""
    is_unintended = len(typed.keys() & {"num_envs", "steps_per_update"}) == 1
    is_short = algorithm_of(config).learns_from_rollouts and _rollout_steps(config) < _SHORTEST_USEFUL_ROLLOUT
    return _rollout_steps(config) if is_unintended and is_short else None


def _names_in(options: type, but: str = "") -> str:
    return " ".join(field.name for field in dataclasses.fields(options) if field.name != but)


def _conditions(config: Config, spec: GameSpec) -> Iterator[tuple[str, bool, str]]:
    """Yields option names, whether they are idle, and why. A user's algorithm may read any built-in one's options."""
    run, learning, exploration = config.run, config.learning, config.exploration
    name, intrinsic = learning.algorithm, exploration.intrinsic_name
    on_policy, with_it = algorithm_of(config).on_policy, f"with --algorithm {name}"
    alone, by_rollouts = spec.seats == len(spec.groups), algorithm_of(config).learns_from_rollouts

    yield f"{_names_in(MatchOptions)} inputs reward shortest_pass", spec.name != HFO, f"with {config.game_flag}"
    yield "frame_size grayscale channel_axis", not spec.team.observations.is_image, "without images"
    yield "one_group", spec.seats == 1, "with one agent"
    yield "env_state", name in ALGORITHMS and name != "qmix" and not (by_rollouts and learning.central_critic), with_it
    yield "sharp_defenders near_starts rate_near_starts", spec.name != HFO, f"with {config.game_flag}"
    yield _names_in(EnvOptions), config.env.env is None, "without --env"
    yield "env_timeout", config.env.env_workers == 0, "without workers"
    yield "double_q dueling", name in ALGORITHMS and name not in VALUE_BASED, with_it
    yield "actor_lr", name in VALUE_BASED, f"{with_it}, which has --critic-lr"
    yield "beta", name in (*TEAM_VALUE_BASED, *RECURRENT), with_it
    yield from _conditions_of_memory(config)
    is_mlp = torso_name(learning.network, spec.team.observations.is_image) == "mlp"
    yield "hidden", name in ALGORITHMS and not is_mlp, f"with --network {learning.network}: see --network-args"
    shares_anyway = run.one_process and learning.share_weights
    yield "share_experience", shares_anyway, "where one process has all seats and one set of weights"
    yield "hold_back", name == "td3" and learning.kicks != "aimed", "without --kicks aimed"
    yield "policy_delay action_noise target_noise actor_noise hold_back", name in ALGORITHMS and name != "td3", with_it
    has_no_parameters = not any(group.actions.width for group in spec.groups)
    yield "action_noise target_noise actor_noise", name == "td3" and has_no_parameters, "on actions without parameters"
    yield "team_reward", name in TEAM_VALUE_BASED, f"{with_it}, which always learns from the team's mean reward"
    yield "epochs minibatches clip gae_lambda entropy_weight", name in ALGORITHMS and name not in PPO_FORMS, with_it
    yield "whole_episodes", name not in PPO_FORMS, with_it
    yield "advantage_share", not by_rollouts, f"{with_it}{' --whole-episodes' * learning.whole_episodes}"
    yield "update_after_episode piece_steps", by_rollouts, with_it
    yield "beta tau", name in PPO_FORMS, with_it
    yield "batch_size", name in PPO_FORMS and not intrinsic, f"{with_it}, which has --minibatches"
    yield "n_step replay_size refresh_intrinsic epsilon_steps epsilon_start epsilon_final", on_policy, with_it
    yield "priority_exponent importance_exponent", not learning.prioritized, "without --prioritized"
    yield "lr_final_share", not (learning.lr_decay_steps or learning.lr_decay_episodes), "with --lr-decay-steps 0"
    yield "state_log_size", run.log_steps, "with --log-steps, which keeps all steps"
    yield (
        "share_experience",
        (on_policy or config.memory.gru_size > 0) and learning.share_experience and not learning.share_weights,
        f"{with_it}, which learns only from its own policy's steps, unless --share-weights is given",
    )
    yield "share_experience", by_rollouts, f"{with_it}, whose seats learn together by --share-weights"
    with_one = "with one learning agent" + " on each side" * (len(spec.groups) > 1)
    yield "share_experience share_weights team_reward", alone, with_one
    yield "central_critic", alone and not (by_rollouts and spec.true_state_size), with_one
    if spec.name == HFO:
        match, guests = config.match.build(), config.guest_names()  # by side: 1 for the offense, -1 for the defense
        yield "defense_action_set", not match.defense_agents, "without learning defenders"
        yield "offense_team", not match.offense_npcs or 1 in guests, "without scripted players in the offense"
        yield "defense_team", not match.defense_npcs or -1 in guests, "without scripted players in the defense"

    of_the_league = _names_in(SelfPlayOptions, but="self_play")
    yield of_the_league, not config.league.self_play, "without --self-play"
    with_mode = f"with --exploration {exploration.exploration}"
    yield "explorer_share", exploration.explorer == "none", "with --explorer none"
    yield "ro explorer explorer_share normalize_intrinsic refresh_intrinsic", not intrinsic, with_mode
    yield "epsilon_start epsilon_final epsilon_steps", not exploration.epsilon_greedy, with_mode
    yield "alpha actor_steps_per_update send_steps", run.topology != "apex", "without --topology apex"
    yield "server_restarts server_timeout", run.backend == run.eval_backend == "builtin", "without a server"
    starts_upstream = config.eval_backend == "hfo" or (run.backend == "hfo" and config.server.port is None)
    yield "open_ports", not starts_upstream, "unless the run starts upstream's server"
    yield "game_logs", run.backend != "hfo" or config.server.port is not None, "unless the run starts upstream's server"


def _conditions_of_memory(config: Config) -> Iterator[tuple[str, bool, str]]:
    memory, algorithm, intrinsic = config.memory, algorithm_of(config), intrinsic_of(config)
    with_it, is_agent57 = f"with --algorithm {config.learning.algorithm}", issubclass(algorithm, Agent57)
    of_a_bandit = "bandit_window bandit_epsilon"
    yield "episodic_novelty lifelong_novelty", not (intrinsic and issubclass(intrinsic, Ngu)), "without NGU"
    yield "retrace_lambda", not memory.retrace, "with --no-retrace"
    yield "n_step", is_agent57 and memory.retrace, "unless --no-retrace is given"
    yield of_a_bandit, not memory.bandit, "with --no-bandit"
    yield f"bandit {of_a_bandit} last_arm_discount", memory.arms == 1, "with --arms 1"
    yield f"bandit {of_a_bandit} last_arm_discount split_values retrace retrace_lambda", not is_agent57, with_it
    yield "burn_in_length sequence_period value_rescaling", not algorithm.store_class().keeps_sequences, with_it
    window = memory.burn_in_length + memory.sequence_length
    is_shorter = algorithm.store_class().keeps_sequences and config.learning.piece_steps < window
    yield "piece_steps", is_shorter, f"below the {window} steps of a sequence with its burn-in"
    steps = _rollout_steps(config)
    is_longer = algorithm.learns_from_rollouts and memory.sequence_length > steps
    yield "sequence_length", is_longer, f"beyond a rollout's {steps} steps: raise --steps-per-update"
    of_any = "reward_input sequence_length burn_in_length sequence_period value_rescaling"
    yield of_any, not memory.gru_size, "without memory: see --network gru"
