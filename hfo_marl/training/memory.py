"""What a run will allocate, so that one that would be killed for its memory hours later is refused at the start."""

import collections
import itertools
from collections.abc import Sequence

from hfo_marl.backends.game import Task
from hfo_marl.config import Config
from hfo_marl.config.declaring import as_text
from hfo_marl.processes.memory import Needs, total
from hfo_marl.replay.priorities import Priorities
from hfo_marl.replay.stores import StorePlan
from hfo_marl.runs import columns
from hfo_marl.specs import GameSpec

_STILL_TO_LOAD = 250_000_000  # compiled kernels, evaluations and the plot, beyond what a rank holds when it checks
_COPIES_OF_A_WEIGHT = 8  # targets, gradients, the optimizer's moments, the best policy
_COPIES_OF_A_STEP = 5  # in an on-policy update: the store, the batch's two observations, and their encodings


def planned_bytes(config: Config, spec: GameSpec, plans: Sequence[StorePlan], learns: bool) -> Needs:
    """For a rank, which has a plan for each of its learners. Any network counts as the MLP of --hidden."""
    plan, options, run = plans[0], config.learning, config.run
    layout, learners = plan.layout, len(plans)
    replay = plan.capacity * layout.row_bytes * learns
    if options.prioritized:
        replay += 8 * Priorities.tree_size(plan.capacity * layout.agents) * learns
    sizes = (2 * layout.features, *options.hidden)
    weights = 3 * sum(inputs * outputs for inputs, outputs in itertools.pairwise(sizes))
    layers, matches = f"--hidden {as_text(options.hidden)}", f"Lower --num-envs {run.num_envs}"
    state_row = 2 * 8 * (len(columns.of_a_new_run(spec)["states"]) + layout.features)
    needs = collections.Counter({matches: plan.longest_stretch * run.num_envs * 4 * layout.width * spec.seats})
    needs[f"Lower --state-log-size {run.state_log_size}"] = (
        state_row * run.state_log_size * (spec.seats if run.one_process else 1)
    )
    needs[f"Lower {layers}"] = 4 * _COPIES_OF_A_WEIGHT * weights * learners
    if plan.kind.on_policy:  # its batch is all that it stores
        # Its capacity is for the worst case, and rows that are never written take no memory.
        needs[matches] += plan.longest_stretch * run.num_envs * layout.row_bytes * learners
        steps = int(_COPIES_OF_A_STEP * options.steps_per_update * layout.row_bytes)
        needs[f"Lower --steps-per-update {options.steps_per_update:g}"] = steps * learners
    else:
        needs[f"Lower --replay-size {options.replay_size} (it takes bytes too, such as 500MB)"] = replay * learners
        needs[f"Lower --batch-size {options.batch_size} or {layers}"] = 4 * 8 * options.batch_size * sum(sizes)
    needs["Close other programs, or start fewer ranks"] = _STILL_TO_LOAD
    return dict(needs)


def team_process_bytes(config: Config, task: Task) -> Needs:
    """What the processes need that a team starts, such as servers."""
    return total([task.process_bytes(config.run.num_envs), task.for_evaluation().process_bytes(1)])
