"""One rank's part in a training command, from the request to the final summary."""

import contextlib
import dataclasses
from collections.abc import Callable

from hfo_marl.config import FIELDS, Config
from hfo_marl.config.classes import users_classes
from hfo_marl.config.declaring import flag
from hfo_marl.config.requests import Request
from hfo_marl.distributed.group import RankGroup, from_cuda, is_cuda_error, join_world, leave_world
from hfo_marl.distributed.signals import abandonable
from hfo_marl.errors import HfoMarlError, RunError, describe_os_error
from hfo_marl.runs.folder import FORMAT, RunFolder, write_json
from hfo_marl.runs.results import describe_conditions
from hfo_marl.system.console import is_quiet, say
from hfo_marl.system.processes import without_collecting
from hfo_marl.training import loop
from hfo_marl.training.build import build_rank
from hfo_marl.training.learning_role import Callback, LearningRole
from hfo_marl.training.loop import RankContext, Role
from hfo_marl.training.planning.plan import Plan, make_plan
from hfo_marl.training.reporting.display import Hints, ProgressBar


def train(request: Request, interrupted: Callable[[], bool]) -> None:
    """Trains as one of the ranks that torchrun started, or alone."""
    timeout = request.given.get("rank_timeout", FIELDS["rank_timeout"].default)
    world = abandonable(lambda: join_world(timeout), interrupted)
    plan = Plan(**world.from_first(lambda: dataclasses.asdict(make_plan(request, world.size))))
    run_plan(request, plan, world, interrupted)
    leave_world()


def run_plan(
    request: Request,
    plan: Plan,
    world: RankGroup,
    interrupted: Callable[[], bool],
    in_python: bool = False,
    callback: Callback | None = None,
) -> RunFolder:
    with build_rank(request, plan, world, interrupted) as (context, role, folder):
        hints = Hints(context.config, folder.path, world.size, in_python)
        if world.rank == 0:
            say(_opening(context, folder))
        if isinstance(role, LearningRole):
            role.callback = callback
        run, seconds = context.config.run, context.stopwatch.seconds
        bar = ProgressBar(run, context.counters, seconds, shown=world.rank == 0 and not is_quiet(), task=context.task)
        with contextlib.closing(bar):
            reason = run_loop(context, role, hints, bar)
        if world.rank == 0 and isinstance(role, LearningRole):
            _close(context, role, folder, reason, hints)
    return folder


def run_loop(context: RankContext, role: Role, hints: Hints, bar: ProgressBar) -> str:
    """Runs the loop. Any error's message gains the command that resumes from the last checkpoint."""
    try:
        return loop.train(context, role, bar)
    except FloatingPointError as cause:
        error: HfoMarlError = RunError(
            f"Learning diverged at step {context.counters.steps:,}: {cause}. A new run with a lower --actor-lr, "
            "--critic-lr or --ro may not."
        )
    except SystemExit as cause:  # which might otherwise pass for a finished run
        error = RunError(f"A class of yours called sys.exit({cause.code!r}) at step {context.counters.steps:,}.")
    except OSError as cause:
        error = RunError(describe_os_error(cause))
    except HfoMarlError as cause:
        error = cause
    except RuntimeError as cause:
        if not is_cuda_error(cause):
            raise
        error = from_cuda(cause)
    error.args = (f"{error} The last checkpoint is intact. To go on from it:\n  {hints.resuming()}",)
    raise error


def _opening(context: RankContext, folder: RunFolder) -> str:
    config = context.config
    verb = f"Resuming at step {context.counters.steps:,}:" if context.counters.steps else "Training"
    elsewhere = "" if config.run.eval_backend == config.run.backend else f", evaluated on {config.run.eval_backend}"
    match, method = context.task.name, _method(config)
    if len(context.ranks.seats) > 1:
        match += f" ({len(context.ranks.seats)} seats in one process)"
    match += describe_conditions(context.task.conditions)
    if config.run.starts and not config.learning.grow_goals:
        match += ","
    if config.learning.grow_goals:
        match += f", growing from 2v2 by --grow-goals {config.learning.grow_goals},"
    if not context.task.spec.is_external:
        return f"{verb} {match} with {method} on the {config.run.backend} back end{elsewhere}, in {folder.path}"
    ranks = f" on {context.ranks.world.size} ranks ({config.run.topology})" if context.ranks.world.size > 1 else ""
    groups = "".join(
        f"\n  {group.name}: {len(group.seats)} agent(s) with {group.describe()}" for group in context.task.spec.groups
    )
    return f"{verb} {context.task.name} with {method}{ranks}, in {folder.path}{groups}"


def _method(config: Config) -> str:
    """The algorithm and the exploration, and then any other class that is not the default."""
    settings = config.settings()
    changed = [name for name in ("network", "optimizer", "intrinsic") if settings[name] != FIELDS[name].default]
    names = [name for name in dict.fromkeys([*users_classes(settings), *changed]) if name not in ("algorithm", "head")]
    classes = f" ({', '.join(f'{name} {settings[name]}' for name in names)})" if names else ""
    return f"{config.learning.algorithm} and {config.exploration.reported_mode}{classes}"


def _close(context: RankContext, role: LearningRole, folder: RunFolder, reason: str, hints: Hints) -> None:
    counters, seconds = context.counters, context.stopwatch.seconds
    done = f"{counters.steps:,} steps, {counters.episodes:,} episodes, {seconds:.0f} s"
    if (best := role.best) is None:
        say(f"Stopped and saved: {done}. To go on:", f"  {hints.resuming()}")
        return
    with without_collecting():
        from hfo_marl.analysis.curve import draw_learning_curve  # matplotlib is slow to import, and only needed here

        has_curve = draw_learning_curve(folder)
    totals = {"steps": counters.steps, "episodes": counters.episodes, "seconds": seconds}
    record, standings = role.evaluator.record, context.collector.game.standings()
    chosen = {"best": best, "best_step": record.best_step, "chosen_by": record.best}
    write_json(folder.result, {"format": FORMAT, "stopped_by": reason, **totals, **chosen, **standings})
    say(f"Reached {flag(reason)}: {done}.")
    say(role.evaluator.describe_best(best))
    if has_curve:
        say(f"Learning curve: {folder.curve}")
    else:
        say(f"No episode has ended yet, as {context.config.run.num_envs} matches share the steps: see --num-envs.")
    say("Next:", *(f"  {command}" for command in hints.playing(role.evaluator.own_heads)))
    say(f"To train on, add a new {hints.option(reason)} to:", f"  {hints.resuming()}")
