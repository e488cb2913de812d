"""What a run will allocate, so that one that would be killed for its memory hours later is refused at the start."""

import itertools
import math
import socket
from collections.abc import Sequence

from hfo_marl.agents.choices import torso_name
from hfo_marl.agents.intrinsic.episodic import EpisodicMemory
from hfo_marl.config import Config
from hfo_marl.config.declaring import as_text
from hfo_marl.distributed.group import Group
from hfo_marl.replay.priorities import Priorities
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.replay.sequences import TeamSequences
from hfo_marl.replay.stores import StorePlan
from hfo_marl.runs import columns
from hfo_marl.specs import GameSpec
from hfo_marl.system.ram import Needs, total
from hfo_marl.tasks.game import Task
from hfo_marl.training.learners.storage import AnyPlan
from hfo_marl.training.modules import has_episodic_memory

_STILL_TO_LOAD = 250_000_000  # compiled kernels, evaluations and the plot, beyond what a rank holds when it checks
_COPIES_OF_A_WEIGHT = 8  # targets, gradients, the optimizer's moments, the best policy
_COPIES_OF_A_UNIT = 8  # for each row of a batch: the networks' activations, and their gradients
_COPIES_OF_A_STEP = 5  # in an on-policy update: the store, the batch's two observations, and their encodings
_COPIES_IN_PLAY = 10  # of a step of all seats, on its way from the game to the store
_PIXELS_A_UNIT = 4  # a CNN counts as an MLP with so many times fewer inputs
_UNITS_OF_A_GRU = 4  # and a GRU as a layer so many times as wide, for its gates
_COPIES_OF_A_STACK, _CNN_UNITS_A_PIXEL = 6, 13  # for each step of a batch of sequences, with the gradients
_ACTORS_SHARE = 0.45  # of that: an Ape-X actor takes no gradient


def planned_bytes(config: Config, spec: GameSpec, plans: Sequence[AnyPlan], learns: bool) -> Needs:
    """Estimates a rank's memory. Each learner counts as the largest of `plans`, and each network as an MLP."""
    plan = max(plans, key=lambda own: own.layout.row_bytes)
    options, run = config.learning, config.run
    is_cnn = torso_name(options.network, spec.team.observations.is_image) == "cnn"
    sizes = [spec.row_size // _PIXELS_A_UNIT if is_cnn else 2 * plan.layout.in_play.features, *options.hidden]
    if config.memory.gru_size:
        sizes.append(_UNITS_OF_A_GRU * config.memory.gru_size)
    weights = 3 * sum(inputs * outputs for inputs, outputs in itertools.pairwise(sizes))
    state_row = 2 * 8 * (len(columns.of_a_new_run(spec)["states"]) + plan.layout.features)
    if isinstance(plan, RolloutPlan):
        needs = _for_rollouts(config, plan, len(plans), sum(sizes))
    else:
        needs = _for_episodes(config, spec, plan, len(plans), learns, sum(sizes))
    seats = spec.seats if run.one_process else 1
    if has_episodic_memory(config):
        slots = run.num_envs * seats
        needs[f"Lower --num-envs {run.num_envs}"] += EpisodicMemory.planned_bytes(slots, spec.longest_episode)
    needs[f"Lower --state-log-size {run.state_log_size}"] = state_row * run.state_log_size * seats
    needs[f"Lower --hidden {as_text(options.hidden)}"] = 4 * _COPIES_OF_A_WEIGHT * weights * len(plans)
    if config.league.self_play:  # with the copies that a checkpoint makes
        needs[f"Lower --pool-size {config.league.pool_size}"] = 4 * weights * len(plans) * config.league.pool_size
    needs["Close other programs, or start fewer ranks"] = _STILL_TO_LOAD
    return dict(needs)


def workspace_bytes(spec: GameSpec, plans: Sequence[AnyPlan], learns: bool) -> int:
    """What batches of sequences of images take, with room for the gaps between arrays. Is 0 for any other batch.

    A rank claims it at the start, and keeps it. Handing it back would cost a third of an update's time, and taking it
    bit by bit would let the rank grow for many minutes.
    """
    seen = spec.team.observations
    steps = [_window_steps(plan) * plan.batch_size for plan in plans if isinstance(plan, StorePlan) and seen.is_image]
    floats = _COPIES_OF_A_STACK * seen.size + _CNN_UNITS_A_PIXEL * math.prod(seen.shape[1:])
    return int(4 * floats * max(steps, default=0) * (1 if learns else _ACTORS_SHARE))


def _window_steps(plan: StorePlan) -> int:
    if plan.windows is None:
        return 0
    seats = plan.layout.agents if issubclass(plan.kind, TeamSequences) else 1
    return min(plan.windows.burn_in_length + plan.windows.length, plan.longest_stretch) * seats


def _for_episodes(config: Config, spec: GameSpec, plan: StorePlan, learners: int, learns: bool, units: int) -> Needs:
    options, layout, matches = config.learning, plan.layout, f"Lower --num-envs {config.run.num_envs}"
    unfinished = plan.longest_stretch * config.run.num_envs
    needs = {matches: unfinished * 4 * layout.width * spec.seats}
    if layout.frames:
        stacks = (
            _COPIES_IN_PLAY * config.run.num_envs * spec.seats + _COPIES_OF_A_STEP * options.batch_size * layout.agents
        )
        needs[f"Lower --frame-size or --frame-stack {layout.frames.depth}"] = 4 * spec.row_size * stacks
    if plan.kind.on_policy:  # its batch is all that it stores
        # Its capacity is for the worst case, and rows that are never written take no memory.
        needs[matches] += unfinished * layout.row_bytes * learners
        steps = int(_COPIES_OF_A_STEP * options.steps_per_update * layout.row_bytes)
        return needs | {f"Lower --steps-per-update {options.steps_per_update:g}": steps * learners}
    replay = plan.capacity * layout.row_bytes
    if plan.priority_exponents:
        replay += 8 * Priorities.tree_size(plan.capacity * layout.agents)
    batch = f"Lower --batch-size {options.batch_size} or --hidden {as_text(options.hidden)}"
    batch_bytes = 4 * _COPIES_OF_A_UNIT * options.batch_size * units
    if plan.windows:
        batch = f"Lower --batch-size {options.batch_size} or --sequence-length {plan.windows.length}"
        batch_bytes = workspace_bytes(spec, [plan], learns) or (
            _window_steps(plan) * (batch_bytes + 4 * _COPIES_OF_A_STEP * options.batch_size * layout.width)
        )
    return needs | {
        f"Lower --replay-size {options.replay_size} (it takes bytes too, such as 500MB)": replay * learners * learns,
        batch: batch_bytes,
    }


def _for_rollouts(config: Config, plan: RolloutPlan, learners: int, units: int) -> Needs:
    options, rows, team_bytes = config.learning, plan.steps * plan.rows, plan.matches * plan.layout.row_bytes
    stored = (
        4 * 2 * rows * (plan.input_size + plan.context_size + 2 * config.memory.gru_size)
        + 8 * 2 * rows * options.epochs
    )
    stored += 2 * plan.steps * team_bytes * (config.exploration.intrinsic_name is not None)
    minibatch = 4 * _COPIES_OF_A_UNIT * units * rows // options.minibatches
    return {
        f"Lower --num-envs {plan.matches}": 2 * _COPIES_OF_A_STEP * team_bytes + 4 * 2 * units * plan.rows,
        f"Lower --steps-per-update {options.steps_per_update:g}": stored * learners + minibatch,
    }


def team_process_bytes(config: Config, task: Task) -> Needs:
    """The memory of the processes that a team starts, such as servers."""
    return total([task.process_bytes(config.run.num_envs), task.for_evaluation().process_bytes(1)])


def on_this_machine(world: Group, own: Needs) -> Needs:
    """What the ranks on this machine need in all. All ranks must call it."""
    return total(need for host, need in world.gather_json([socket.gethostname(), own]) if host == socket.gethostname())
