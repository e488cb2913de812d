"""Training and evaluating from Python, in the caller's own process.

An option has its flag's name with underscores: `--max-steps 1e5` is `max_steps=1e5`. Where a flag takes
`module:Class`, the class or function itself will do, and where it takes JSON, a dict.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hfo_marl.commands.evaluate import measure
from hfo_marl.config.classes import named
from hfo_marl.config.options import CLASS_OPTIONS
from hfo_marl.config.requests import request_of
from hfo_marl.distributed.group import RankGroup
from hfo_marl.distributed.signals import catching_ctrl_c
from hfo_marl.errors import InputError, RunError, SharedError, describe_os_error
from hfo_marl.runs.folder import stored_settings
from hfo_marl.system.console import explaining_the_system, quietly
from hfo_marl.training.learning_role import Callback
from hfo_marl.training.planning.plan import make_plan
from hfo_marl.training.session import run_plan


def run_training(*, callback: Callback | None = None, quiet: bool = False, **options: Any) -> Path:
    """Trains as `python -m hfo_marl.train` does, with all seats in this process, and returns the run's folder.

    An interrupt saves the run and then raises KeyboardInterrupt. `run_training(resume=folder)` goes on from there. The
    global random generators and torch's thread count are restored afterwards.

    Args:
        callback: Is called after each evaluation with its result, as `evaluate` has it, and its `step`. If it returns
            True, the run is saved and stops. So it does if it raises an exception, which is then raised from here. Its
            time does not count as training time.
        quiet: Print only warnings.
        options: The flags' names with underscores. A class will do for `module:Class`, and a dict for JSON.
    """
    if not (callback is None or callable(callback)):
        raise InputError(f"callback takes a function of one evaluation, not {callback!r}.")
    with (
        _raising_afterwards(callback) as guarded,
        quietly() if quiet else contextlib.nullcontext(),
        _with_plain_errors(),
        _torchs_defaults(),
        catching_ctrl_c() as interrupted,
    ):
        request = request_of(_by_name(options), stored_settings)
        plan = make_plan(request, 1, may_be_restarted=False)
        return run_plan(request, plan, RankGroup(), interrupted, in_python=True, callback=guarded).path


def evaluate(run: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Plays a run's policy greedily, and returns what `hfo-marl evaluate --json` prints.

    The options are that command's flags, such as `episodes`, `save_episodes` and `save_trajectories`.
    """
    with _with_plain_errors(), _torchs_defaults():
        return measure(run, _by_name(options))


def _by_name(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in CLASS_OPTIONS:
        if not isinstance(options.get(name), str | os.PathLike | type | None):
            raise InputError(f"{name} takes a name or a class, not an instance of {type(options[name]).__name__}.")
    if options.get("env") is not None and not (isinstance(options["env"], str) or callable(options["env"])):
        raise InputError("env takes a name, or a function that makes the game: each match needs a game of its own.")
    if games := sys.modules.get("hfo_marl.tasks.gym.task"):
        games.cached_description.cache_clear()
    return {name.replace("-", "_"): named(value) for name, value in options.items()}


@contextlib.contextmanager
def _raising_afterwards(callback: Callback | None) -> Iterator[Callback]:
    """Yields a callback that stops the run in place of raising, so that the run is saved first."""
    errors: list[Exception] = []

    def guarded(evaluation: dict[str, Any]) -> bool:
        try:
            answer = callback(evaluation) if callback and not errors else None
        except Exception as error:
            errors.append(error)
        # Only True stops it, and not whatever the last call in a lambda has returned.
        return bool(errors) or answer is True or answer is np.True_

    yield guarded
    if errors:
        raise errors[0]


@contextlib.contextmanager
def _torchs_defaults() -> Iterator[None]:
    """The caller may have switched gradients off, or to float64."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(before)


@contextlib.contextmanager
def _with_plain_errors() -> Iterator[None]:
    """There is no other rank to share an error with."""
    try:
        with explaining_the_system():
            yield
    except SharedError as error:
        raise (InputError if error.exit_code == InputError.exit_code else RunError)(str(error)) from None
    except OSError as error:
        raise RunError(describe_os_error(error)) from error
