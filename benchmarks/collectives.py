"""Bytes and time of each message at the default 2v0 sizes: torchrun --nproc_per_node=2 benchmarks/collectives.py"""

import time

import numpy as np
import torch

from hfo_marl.distributed.exchange import ControlFlags
from hfo_marl.distributed.group import join_world, leave_world
from hfo_marl.tasks.task import task_for
from hfo_marl.training.apex.channel import Channel
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import StepMessage
from hfo_marl.training.layouts import plan_store
from hfo_marl.training.planning.resolve import config_for

REPEATS = 300

world, config = join_world(60).with_shared_sums(60), config_for({}, ranks=2)
bundle = AgentBundle(config, task_for(config).spec, range(1))
agent, channel = bundle.agents[0], Channel(world, 1 - world.rank, seats=1)
layout = plan_store(config, task_for(config).spec, range(1)).layout


def average(array: np.ndarray) -> None:
    world.average(torch.from_numpy(array))


def send(array: np.ndarray) -> None:
    """With a word in answer, so that the time is of a whole delivery."""
    if world.rank == 0:
        channel.send(array)
        channel.receive(1)
    elif world.rank == 1:
        channel.receive(len(array))
        channel.send(array[:1])


for name, floats, exchange in (
    (
        "all-gather of a step",
        len(ControlFlags._fields) + StepMessage.empty(layout, 1, config.run.num_envs).array.size,
        world.gather,
    ),
    ("all-gather of the control flags", len(ControlFlags._fields), world.gather),
    ("all-reduce of the critics' gradient", agent.critics.weights.numel(), average),
    ("all-reduce of the actor's gradient", agent.actor.weights.numel(), average),
    ("an Ape-X batch", config.apex.send_steps * layout.agents * (layout.width + 1), send),
    ("Ape-X weights", sum(tensor.numel() for tensor in bundle.acting_state().values()), send),
):
    message, seconds = np.zeros(floats, dtype=np.float32), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        exchange(message)
        seconds.append(time.perf_counter() - started)
    if world.rank == 0:
        print(f"{name}: {message.nbytes:,} bytes from each sender, {1e3 * np.median(seconds):.2f} ms")
leave_world()
