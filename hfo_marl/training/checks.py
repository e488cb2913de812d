"""Whether a run can work, as far as that is known before anything is built. Training and sweeps both ask."""

import os
from typing import NamedTuple

import torch

from hfo_marl.agents.intrinsic import INTRINSIC_REWARDS, IntrinsicReward
from hfo_marl.backends.hfo import check_backend
from hfo_marl.config import Config
from hfo_marl.config.settings import Request, find_class
from hfo_marl.errors import InputError
from hfo_marl.game.rewards import REWARDS, Reward
from hfo_marl.training.compatibility import checked_algorithm, idle_options
from hfo_marl.training.learner import Storage


class Checked(NamedTuple):
    storage: Storage
    reward: type[Reward]
    warnings: list[str]


def check_parts(config: Config, request: Request, agent: int = 0) -> Checked:
    if config.run.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU and a CUDA build of torch; none was found. Use --device cpu.")
    evaluation_server = config.server.for_evaluation()
    notes = check_backend(config.run.backend, config.server), check_backend(config.eval_backend, evaluation_server)
    algorithm = checked_algorithm(config, request.typed, request.preset)
    if intrinsic := config.exploration.intrinsic_name:
        find_class(intrinsic, INTRINSIC_REWARDS, IntrinsicReward)
    return Checked(
        Storage.plan(config, agent, algorithm.action_size, algorithm.on_policy),
        find_class(config.learning.reward, REWARDS, Reward),
        [*set(filter(None, notes)), *idle_options(config, request.typed)],
    )


def choose_device(device: str) -> None:
    """It holds for the calling thread only."""
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
