"""Builds one rank's trainer from a plan. Every check comes before the first write."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from hfo_marl.agents.agent import Setup
from hfo_marl.backends.hfo import connect
from hfo_marl.config import Config
from hfo_marl.config.settings import Request, from_settings
from hfo_marl.errors import InputError
from hfo_marl.evaluation.periodic import PeriodicEvaluator
from hfo_marl.processes.group import Group
from hfo_marl.processes.signals import abandonable
from hfo_marl.processes.tuning import tune_process
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.policies import encoder_for, load_policy
from hfo_marl.seeds import Stream, entropy, generator
from hfo_marl.server.process import PORTS_PER_SERVER
from hfo_marl.training import memory
from hfo_marl.training.checks import Checked, check_parts, choose_device
from hfo_marl.training.distributed.acting_role import ActingRole
from hfo_marl.training.distributed.learner_server import LearnerServer
from hfo_marl.training.distributed.ranks import Ranks, arrange
from hfo_marl.training.learner import Learner, Storage
from hfo_marl.training.learning_role import LearningRole
from hfo_marl.training.loop import RankContext, Role
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.planning import Plan, make_new_folder
from hfo_marl.training.rehearsal import rehearse
from hfo_marl.training.reporting.logbook import Logbook
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.reporting.tally import new_tallies
from hfo_marl.training.resuming import Start, find_start, make_way
from hfo_marl.training.rollout import Rollout


def _check(config: Config, request: Request, ranks: Ranks, learns: bool) -> Checked:
    world = ranks.world
    checked = world.together(lambda: check_parts(config, request, ranks.agent))
    own = memory.planned_bytes(config, checked.storage, learns)
    servers = memory.team_server_bytes(config) if ranks.agent == 0 else {}
    needs = memory.on_this_machine(world, memory.total([own, servers]))
    world.together(lambda: memory.check_room(needs))
    world.together(lambda: memory.check_limits(own))
    for warning in checked.warnings if world.rank == 0 else ():
        print(warning, file=sys.stderr)
    return checked


def _new_mind(config: Config, ranks: Ranks) -> AgentModules:
    choose_device(config.run.device)
    seed, owner = config.run.seed, 0 if config.learning.share_weights else ranks.agent
    return AgentModules(
        config,
        Setup(
            config.learning,
            encoder_for(config.match.build(), config.learning.inputs),
            initial=generator(seed, Stream.FIRST_WEIGHTS, owner),
            random=generator(seed, Stream.LEARNING, ranks.world.rank),
            average=ranks.weight_group.average if ranks.weight_group.size > 1 else None,
            critic_teammates=ranks.team.size - 1 if config.learning.central_critic else 0,
        ),
    )


@contextlib.contextmanager
def assemble(
    request: Request, plan: Plan, world: Group, interrupted: Callable[[], bool]
) -> Iterator[tuple[RankContext, Role, RunFolder]]:
    """All ranks must enter it. They are then ready for their next step, from a checkpoint if the plan resumes."""
    config = from_settings(plan.settings)
    run = config.run
    tune_process(run.threads)
    ranks = abandonable(lambda: arrange(world, config), interrupted)
    world, learns = ranks.world, run.topology != "apex" or ranks.team_index == 0
    storage, reward, _ = _check(config, request, ranks, learns)
    choose_device(run.device)
    mind = world.together(lambda: _new_mind(config, ranks))

    with contextlib.ExitStack() as stack:
        start, is_locked = Start(), False
        if plan.resume:
            folder = RunFolder(Path(str(plan.folder)))
            is_locked = folder.lock_file(world.rank).exists()  # a missing one is not made for a run that is refused
            world.together(lambda: stack.enter_context(folder.lock(world.rank)) if is_locked else None)
            start = find_start(world, folder, plan.columns, learns)
        if start.step is None and run.init_from:
            _start_from(str(run.init_from), mind, ranks, config)
        world.together(lambda: abandonable(lambda: rehearse(config, reward, ranks.agent), interrupted))
        folder = RunFolder(Path(plan.folder or world.from_first(lambda: make_new_folder(config))))
        world.together(lambda: None if is_locked else stack.enter_context(folder.lock(world.rank)))
        world.from_first(lambda: None if plan.resume else _check_still_new(folder))

        seed = entropy(run.seed, Stream.MATCHES, ranks.team_index, start.step or 0)
        server = config.server
        if server.port is not None:  # each team has servers of its own
            server = dataclasses.replace(server, port=server.port + PORTS_PER_SERVER * run.num_envs * ranks.team_index)
        log_stem = folder.rank(world.rank) / "server"
        connection = connect(run.backend, config.match.build(), run.num_envs, seed, ranks.team, server, log_stem)
        stack.callback(connection.close)
        stopwatch = Stopwatch()
        rollout = Rollout(connection, mind, reward, storage, ranks.agent, ranks.team.size, stopwatch)
        logbook = Logbook(folder, world.rank, plan.columns, rollout.layout, run.state_log_size, stopwatch)
        stack.callback(logbook.close)
        context = RankContext(config, ranks, mind, rollout, logbook, stopwatch, new_tallies(run.num_envs), interrupted)
        role = _learning_role(context, storage, folder) if learns else ActingRole(context, storage)
        world.together(lambda: None if start.step is None else role.restore(start.step))

        # Nothing refuses the run from here on.
        world.together(lambda: make_way(folder, world.rank, start))
        world.from_first(lambda: _describe_run(folder, plan, world.size))
        role.bring_up(start.step)
        yield context, role, folder


def _learning_role(context: RankContext, storage: Storage, folder: RunFolder) -> Role:
    config, ranks, mind = context.config, context.ranks, context.mind
    hub = LearnerServer(config, ranks, mind, storage) if config.run.topology == "apex" else None
    learner = Learner(config, mind, storage, context.stopwatch)
    checkpoints = Checkpoints(folder.rank(ranks.world.rank))
    return LearningRole(context, learner, PeriodicEvaluator(config, ranks, mind.agents[0], folder), checkpoints, hub)


def _start_from(source: str, mind: AgentModules, ranks: Ranks, config: Config) -> None:
    owner = 0 if config.learning.share_weights else ranks.agent
    ranks.world.together(lambda: mind.start_from(load_policy(source), owner))


def _check_still_new(folder: RunFolder) -> None:
    if folder.config.exists():
        raise InputError(f"Another trainer has begun a run in {folder.path} meanwhile. Choose another --run-dir.")


def _describe_run(folder: RunFolder, plan: Plan, ranks: int) -> None:
    folder.write_config(plan.settings, ranks, plan.launch, plan.columns)
    folder.result.unlink(missing_ok=True)
