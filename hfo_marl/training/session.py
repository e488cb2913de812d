"""One rank's part in a training command, from the request to the closing words."""

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Callable

from hfo_marl.config import FIELDS
from hfo_marl.errors import HfoMarlError, RunError, describe_os_error
from hfo_marl.options import flag
from hfo_marl.runs.folder import FORMAT, RunFolder, write_json
from hfo_marl.settings import Request
from hfo_marl.training.assembly import assemble
from hfo_marl.training.display import ProgressBar
from hfo_marl.training.evaluation import describe
from hfo_marl.training.group import join_world
from hfo_marl.training.loop import INTERRUPTED, Trainer
from hfo_marl.training.planning import Plan, make_plan


def train(request: Request, interrupted: Callable[[], bool]) -> None:
    world = join_world(request.given.get("rank_timeout", FIELDS["rank_timeout"].default))
    plan = Plan(**world.from_first(lambda: dataclasses.asdict(make_plan(request, world.size))))
    with assemble(plan, world, interrupted) as (trainer, folder):
        if world.rank == 0:
            print(_opening(trainer, folder), flush=True)
        bar = ProgressBar(trainer.config.run, trainer.counters, trainer.stopwatch.seconds, shown=world.rank == 0)
        with contextlib.closing(bar):
            reason = _run(trainer, folder, bar)
        if world.rank == 0:
            _close(trainer, folder, reason)


def _run(trainer: Trainer, folder: RunFolder, bar: ProgressBar) -> str:
    """Adds to any failure what is safe, and how to go on."""
    try:
        return trainer.run(bar)
    except FloatingPointError as cause:
        error: HfoMarlError = RunError(
            f"Learning diverged at step {trainer.counters.steps:,}: {cause}. A new run with a lower --actor-lr, "
            "--critic-lr or --ro may not."
        )
    except OSError as cause:
        error = RunError(describe_os_error(cause))
    except HfoMarlError as cause:
        error = cause
    error.args = (f"{error} The last checkpoint is intact. To go on from it:\n  {_resume_command(trainer, folder)}",)
    raise error


def _resume_command(trainer: Trainer, folder: RunFolder) -> str:
    size = trainer.ranks.world.size
    local = int(os.environ.get("LOCAL_WORLD_SIZE", size))
    launcher = "python" if size == 1 else f"torchrun --nproc_per_node={local}"
    if local != size:
        launcher += " <the same node flags>"
    return f"{launcher} -m hfo_marl.train --resume --run-dir {shlex.quote(str(folder.path))}"


def _opening(trainer: Trainer, folder: RunFolder) -> str:
    config = trainer.config
    verb = f"Resuming at step {trainer.counters.steps:,}:" if trainer.counters.steps else "Training"
    elsewhere = "" if config.run.eval_backend == config.run.backend else f", evaluated on {config.run.eval_backend}"
    return (
        f"{verb} {config.match.scenario} with {config.learning.algorithm} and {config.exploration.exploration} "
        f"on the {config.run.backend} back end{elsewhere}, in {folder.path}"
    )


def _close(trainer: Trainer, folder: RunFolder, reason: str) -> None:
    counters, verdicts, seconds = trainer.counters, trainer.judge.verdicts, trainer.stopwatch.seconds
    done = f"{counters.steps:,} steps, {counters.episodes:,} episodes, {seconds:.0f} s"
    if reason == INTERRUPTED:
        print(f"Stopped and saved: {done}. To go on:\n  {_resume_command(trainer, folder)}", flush=True)
        return
    from hfo_marl.analysis.curve import draw_learning_curve  # matplotlib is slow to import, and only needed here

    has_curve = draw_learning_curve(folder)
    totals = {"steps": counters.steps, "episodes": counters.episodes, "seconds": seconds}
    write_json(folder.result, {"format": FORMAT, "stopped_by": reason, **totals, "best": verdicts.best})
    path = shlex.quote(str(folder.path))
    print(f"Reached {flag(reason)}: {done}.")
    if verdicts.best is not None:
        print(f"Best policy, from step {verdicts.best_step:,}: {describe(verdicts.best)}.")
    if has_curve:
        print(f"Learning curve: {folder.curve}")
    print(f"Next:\n  hfo-marl evaluate {path}\n  hfo-marl replay {path} --out match.html")
    print(f"To train on, add a higher {flag(reason)} to:\n  {_resume_command(trainer, folder)}", flush=True)
