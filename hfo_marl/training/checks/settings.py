"""Whether a run can work, as far as that is known before anything is built. Training and sweeps both use it."""

import os

import torch

from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.choices import torch_optimizer, torso_for
from hfo_marl.config import Config
from hfo_marl.config.classes import declared_options
from hfo_marl.config.requests import Request
from hfo_marl.errors import InputError
from hfo_marl.specs import GameSpec
from hfo_marl.tasks.game import Task
from hfo_marl.training.checks.compatibility import check_algorithm
from hfo_marl.training.checks.idle_options import note_spent_schedule, warn_of_idle_options
from hfo_marl.training.learners.storage import AnyPlan, plan_store
from hfo_marl.training.modules import weight_sets
from hfo_marl.training.planning.warm_start import note_new_kicks

_MOST_EPISODES = 10_000_000


def check_parts(config: Config, task: Task, request: Request, seats: range) -> list[AnyPlan]:
    """`seats` are those of one process."""
    if config.run.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU and a CUDA build of torch; none was found. Use --device cpu.")
    task.check()
    task.for_evaluation().check()
    return check_settings(config, task.spec, request, seats)


def check_settings(config: Config, spec: GameSpec, request: Request, seats: range) -> list[AnyPlan]:
    """The checks that do not depend on the machine."""
    if request.given.get("eval_episodes", 0) > _MOST_EPISODES:
        raise InputError(f"--eval-episodes must be at most {_MOST_EPISODES:,}, as each evaluation is finished.")
    check_algorithm(config, spec, request.typed, request.preset)
    for group in spec.groups:
        torso_for(config.settings(), encoder_for(group, config.learning.inputs))
    torch_optimizer(config.learning)
    if unknown := config.hyperparameters.keys() - declared_options(config.settings()).keys():
        raise InputError(
            f"The run has the hyper-parameter '{min(unknown)}', which its classes do not declare. Put it back."
        )
    plans = [plan_store(config, *own) for own in weight_sets(config, spec, seats)]
    warn_of_idle_options(config, spec, request.typed)
    if not request.resume:
        note_new_kicks(config)
    elif "max_steps" in request.typed:
        note_spent_schedule(config)
    return plans


def choose_device(device: str) -> None:
    """CUDA keeps a current device for each thread, so each thread that builds networks must call this."""
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
