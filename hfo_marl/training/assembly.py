"""Builds one rank's trainer from a plan. Every check comes before the first write."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from hfo_marl.agents.agent import Setup
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.game.rewards import REWARDS, Reward
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import encoder_for, load_policy
from hfo_marl.server.process import PORTS_PER_SERVER
from hfo_marl.settings import find_class, from_settings
from hfo_marl.training import memory
from hfo_marl.training.apex.acting_role import ActingRole
from hfo_marl.training.apex.hub import Hub
from hfo_marl.training.backends import check_backend, connect
from hfo_marl.training.compatibility import checked_algorithm
from hfo_marl.training.group import Group
from hfo_marl.training.judge import Judge
from hfo_marl.training.learner import Learner, Storage
from hfo_marl.training.learning_role import LearningRole
from hfo_marl.training.logbook import Logbook
from hfo_marl.training.loop import Player, Role
from hfo_marl.training.minds import Mind
from hfo_marl.training.planning import Plan, make_new_folder
from hfo_marl.training.ranks import Ranks, arrange
from hfo_marl.training.resuming import newest_common_step
from hfo_marl.training.rollout import Rollout
from hfo_marl.training.seeds import Stream, entropy, generator
from hfo_marl.training.stopwatch import Stopwatch
from hfo_marl.training.tally import new_tallies
from hfo_marl.training.tuning import tune_process


def _choose_device(device: str) -> None:
    if device == "cuda":
        if not torch.cuda.is_available():
            raise InputError("--device cuda needs a GPU and a CUDA build of torch; none was found. Use --device cpu.")
        # It holds for the calling thread only.
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def _check_parts(config: Config, ranks: Ranks) -> tuple[Storage, type[Reward]]:
    _choose_device(config.run.device)
    warnings = [check_backend(str(backend), config.server) for backend in (config.run.backend, config.run.eval_backend)]
    if any(warnings) and ranks.world.rank == 0:
        print(max(warnings), file=sys.stderr)
    algorithm = checked_algorithm(config)
    return Storage.plan(config, ranks.agent, algorithm.action_size), find_class(config.learning.reward, REWARDS, Reward)


def _new_mind(config: Config, ranks: Ranks) -> Mind:
    _choose_device(config.run.device)
    seed, owner = config.run.seed, 0 if config.learning.share_weights else ranks.agent
    return Mind(
        config,
        Setup(
            config.learning,
            encoder_for(config.match.build(), config.learning.inputs),
            initial=generator(seed, Stream.FIRST_WEIGHTS, owner),
            random=generator(seed, Stream.LEARNING, ranks.world.rank),
            average=ranks.twins.average if ranks.twins.size > 1 else None,
            critic_teammates=ranks.team.size - 1 if config.learning.central_critic else 0,
        ),
    )


@contextlib.contextmanager
def assemble(plan: Plan, world: Group, interrupted: Callable[[], bool]) -> Iterator[tuple[Player, Role, RunFolder]]:
    """All ranks must enter it. They are then ready for their next step, from a checkpoint if the plan resumes."""
    config = from_settings(plan.settings)
    run = config.run
    tune_process(run.threads)
    ranks = arrange(world, config)
    world, learns = ranks.world, run.topology != "apex" or ranks.team_index == 0
    storage, reward = world.together(lambda: _check_parts(config, ranks))
    _choose_device(run.device)
    need = memory.local_need(world, memory.planned_bytes(config, storage, learns))
    world.together(lambda: memory.check_room(*need))
    mind = world.together(lambda: _new_mind(config, ranks))

    with contextlib.ExitStack() as stack:
        folder = RunFolder(Path(plan.folder or world.from_first(lambda: make_new_folder(config))))
        stack.enter_context(world.together(lambda: folder.lock(world.rank)))
        checkpoints = Checkpoints(folder.rank(world.rank))
        saved_step = newest_common_step(world, folder, checkpoints if learns else None) if plan.resume else None
        if saved_step is None and run.init_from:
            _start_from(str(run.init_from), mind, ranks, config)
        world.from_first(lambda: _describe_run(folder, plan, world.size))

        seed = entropy(run.seed, Stream.MATCHES, ranks.team_index, saved_step or 0)
        server = config.server
        if server.port is not None:  # each team has servers of its own
            server = dataclasses.replace(server, port=server.port + PORTS_PER_SERVER * run.num_envs * ranks.team_index)
        log_stem = folder.rank(world.rank) / "server"
        connection = connect(run.backend, config.match.build(), run.num_envs, seed, ranks.team, server, log_stem)
        stack.callback(connection.close)
        stopwatch = Stopwatch()
        rollout = Rollout(connection, mind, reward, storage, ranks.agent, ranks.team.size, stopwatch)
        logbook = Logbook(folder, world.rank, rollout.layout, run.state_log_size, stopwatch)
        stack.callback(logbook.close)
        player = Player(config, ranks, mind, rollout, logbook, stopwatch, new_tallies(run.num_envs), interrupted)
        role = _learning_role(player, storage, folder, checkpoints) if learns else ActingRole(player, storage)
        role.bring_up(saved_step)
        yield player, role, folder


def _learning_role(player: Player, storage: Storage, folder: RunFolder, checkpoints: Checkpoints) -> Role:
    config, ranks, mind = player.config, player.ranks, player.mind
    hub = Hub(config, ranks, mind, storage) if config.run.topology == "apex" else None
    learner = Learner(config, mind, storage, player.stopwatch)
    return LearningRole(player, learner, Judge(config, ranks, mind.agents[0], folder), checkpoints, hub)


def _start_from(source: str, mind: Mind, ranks: Ranks, config: Config) -> None:
    owner = 0 if config.learning.share_weights else ranks.agent
    ranks.world.together(lambda: mind.start_from(load_policy(source), owner))


def _describe_run(folder: RunFolder, plan: Plan, ranks: int) -> None:
    folder.write_config(plan.settings, ranks, plan.launch)
    folder.result.unlink(missing_ok=True)
