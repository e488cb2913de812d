"""What a run will allocate, so that one that would be killed for lack of RAM hours later is refused at the start.

Before it starts, a run adds up its stores, rough sizes for networks and batches, and 250 MB a rank for what is still to
load. Any network counts as the MLP of --hidden. All ranks and servers must fit in what is free on the machine and in
its cgroup, and each rank within `ulimit -v` and `ulimit -d`.
"""

import itertools
import math
import socket
from collections.abc import Sequence

from hfo_marl.agents.choices import torso_name
from hfo_marl.agents.intrinsic.episodic import EpisodicMemory
from hfo_marl.config import Config
from hfo_marl.config.declaring import as_text
from hfo_marl.distributed.group import RankGroup
from hfo_marl.replay.priorities import Priorities
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.runs import columns
from hfo_marl.specs import GameSpec
from hfo_marl.system.ram import Needs, total
from hfo_marl.tasks.task import Task
from hfo_marl.training.layouts import AnyPlan, has_episodic_memory

_FLOAT = 4  # bytes
_STILL_TO_LOAD = 250_000_000  # compiled kernels, evaluations and the plot, beyond what a rank holds when it checks
_COPIES = 8  # of a number in a network or a batch, roughly: for targets, gradients, moments and encodings
_CNN_FEATURES = 256  # what the hidden layers get of an image
# What `workspace_bytes` claims: floats for each number of a stack and each pixel of a frame, with the
# gradients, and the share of that for an Ape-X actor, which takes none.
_FLOATS_PER_STACKED, _FLOATS_PER_PIXEL, _ACTORS_SHARE = 6, 13, 0.45


def planned_bytes(config: Config, spec: GameSpec, plans: Sequence[AnyPlan], learns: bool) -> Needs:
    """A rank's RAM: the sizes of its stores, and rough ones for networks and batches, to catch an absurd option."""
    run = config.run
    seats = spec.seats if run.one_process else 1
    state_row = 8 * (len(columns.of_a_new_run(spec)["states"]) + max(plan.layout.features for plan in plans))
    # A seat in a match has its observation, and for a replay its unfinished episode.
    unfinished = max(plan.longest_stretch * plan.layout.width for plan in plans)
    matches = _FLOAT * (_COPIES * spec.row_size + unfinished) * run.num_envs * spec.seats
    if has_episodic_memory(config):
        matches += EpisodicMemory.planned_bytes(run.num_envs * seats, spec.longest_episode)
    needs = {
        f"Lower --num-envs {run.num_envs}": matches,
        f"Lower --state-log-size {run.state_log_size}": state_row * run.state_log_size * seats,
        "Close other programs, or start fewer ranks": _STILL_TO_LOAD,
    }
    return total([needs, *(_for_a_learner(config, spec, plan, learns) for plan in plans)])


def _for_a_learner(config: Config, spec: GameSpec, plan: AnyPlan, learns: bool) -> Needs:
    options, features = config.learning, plan.layout.in_play.features
    is_cnn = torso_name(options.network, spec.first_group.observations.is_image) == "cnn"
    layers = [_CNN_FEATURES if is_cnn else features, *options.hidden, 3 * config.memory.gru_size]  # it has three gates
    # An actor and two critics.
    weights = 3 * _FLOAT * sum(inputs * outputs for inputs, outputs in itertools.pairwise(layers))
    batch_row = _FLOAT * _COPIES * (features + sum(layers))
    needs = {
        f"Lower --hidden {as_text(options.hidden)}": _COPIES * weights,
        f"Lower --pool-size {config.league.pool_size}": weights * config.league.pool_size * config.league.self_play,
    }
    if isinstance(plan, RolloutPlan):
        epochs, minibatches = (getattr(options, name) for name in ("epochs", "minibatches"))
        # Each epoch has a permutation of the steps, in 8 bytes each.
        step = _FLOAT * (plan.input_size + plan.context_size + config.memory.gru_size) + 8 * epochs
        step += plan.layout.row_bytes * (config.exploration.intrinsic_name is not None) // len(plan.seats)
        rollout = plan.steps * plan.rows * (step + batch_row // minibatches)
        return needs | {f"Lower --steps-per-update {options.steps_per_update:g}": rollout}
    replay = plan.capacity * plan.layout.row_bytes
    if plan.priority_exponents:
        replay += 8 * Priorities.tree_size(plan.capacity * plan.layout.agents)
    shape = f"--sequence-length {plan.windows.length}" if plan.windows else f"--hidden {as_text(options.hidden)}"
    batch = workspace_bytes(spec, [plan], learns) or batch_row * (plan.sequence_steps or plan.batch_size)
    return needs | {
        f"Lower --replay-size {options.replay_size} (it takes bytes too, such as 500MB)": replay * learns,
        f"Lower --batch-size {options.batch_size} or {shape}": batch,
    }


def workspace_bytes(spec: GameSpec, plans: Sequence[AnyPlan], learns: bool) -> int:
    """The RAM for batches of sequences of images, with room for the gaps between arrays; 0 for any other batch.

    A rank claims it at the start, and keeps it. Handing it back would cost a third of an update's time, and taking it
    bit by bit would let the rank grow for many minutes.
    """
    seen = spec.first_group.observations
    steps = max(plan.sequence_steps for plan in plans) if seen.is_image else 0
    floats = _FLOATS_PER_STACKED * seen.size + _FLOATS_PER_PIXEL * math.prod(seen.shape[1:])
    return int(_FLOAT * floats * steps * (1 if learns else _ACTORS_SHARE))


def team_process_bytes(config: Config, task: Task) -> Needs:
    """The RAM of the processes that a team starts, such as servers."""
    return total([task.process_bytes(config.run.num_envs), task.for_evaluation().process_bytes(1)])


def on_this_machine(world: RankGroup, needs: Needs) -> Needs:
    """What the ranks on this machine need in all. All ranks must call it."""
    return total(
        need for host, need in world.gather_json([socket.gethostname(), needs]) if host == socket.gethostname()
    )
