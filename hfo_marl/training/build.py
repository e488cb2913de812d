"""Builds one rank's trainer from a plan. Every check comes before the first write of anything but a lock."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch

from hfo_marl.config import Config
from hfo_marl.config.requests import Request
from hfo_marl.config.settings import from_settings
from hfo_marl.distributed.group import RankGroup
from hfo_marl.distributed.ranks import Ranks, arrange
from hfo_marl.distributed.signals import abandonable
from hfo_marl.errors import InputError
from hfo_marl.evaluation.anchored import AnchoredEvaluator
from hfo_marl.evaluation.periodic import PeriodicEvaluator, SeatExport
from hfo_marl.replay.stores import StorePlan
from hfo_marl.runs.checkpoints import Checkpoints
from hfo_marl.runs.columns import Columns
from hfo_marl.runs.datasets import read_dataset
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.players import StoredPlayers
from hfo_marl.runs.policies import load_for_run
from hfo_marl.seeds import Stream, entropy, generator, seeded
from hfo_marl.system import ram
from hfo_marl.system.console import collected_messages, log
from hfo_marl.system.processes import without_collecting
from hfo_marl.system.tuning import claim_heap, limit_convolution_caches, tuned_process
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.task import Task, task_for
from hfo_marl.training.apex.acting_role import ActingRole
from hfo_marl.training.apex.learner_server import LearnerServer
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.checks.ram import on_this_machine, planned_bytes, team_process_bytes, workspace_bytes
from hfo_marl.training.checks.resuming import Start, find_start, set_aside_newer_files
from hfo_marl.training.checks.settings import check_parts
from hfo_marl.training.checks.trial import run_trial
from hfo_marl.training.collector import Collector
from hfo_marl.training.compiling import compile_own_share, helper_compiling
from hfo_marl.training.layouts import AnyPlan, layout_of, weight_sets
from hfo_marl.training.learners import new_learner
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.learners.replay import ReplayLearner
from hfo_marl.training.learning_role import LearningRole
from hfo_marl.training.loop import RankContext, Role
from hfo_marl.training.planning.plan import Plan, make_new_folder
from hfo_marl.training.reporting.episode_stats import EpisodeStats
from hfo_marl.training.reporting.logbook import Logbook
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.self_play.game import LeagueGame
from hfo_marl.training.self_play.league import League
from hfo_marl.training.stored_players import shared_players


def _checked_store_plans(config: Config, task: Task, request: Request, ranks: Ranks, learns: bool) -> list[AnyPlan]:
    """One for each of the rank's bundles, once the settings and the RAM that they need have been checked."""
    world = ranks.world
    store_plans = world.together(lambda: check_parts(config, task, request, ranks.seats))
    of_rank = planned_bytes(config, task.spec, store_plans, learns)
    servers = team_process_bytes(config, task) if ranks.team.rank == 0 else {}
    needs = on_this_machine(world, ram.total([of_rank, servers]))
    world.together(lambda: ram.check_room(needs))
    world.together(lambda: ram.check_limits(of_rank))
    return store_plans


def _choose_device(device: str) -> None:
    """CUDA keeps a current device for each thread, so each thread that builds networks must call this."""
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def _new_bundles(config: Config, task: Task, ranks: Ranks, is_fresh: bool) -> list[AgentBundle]:
    _choose_device(config.run.device)
    average = ranks.weight_group.average if ranks.weight_group.size > 1 else None
    built = []
    for spec, seats in weight_sets(config, task.spec, ranks.seats):
        rank = ranks.rank_of(task.spec.seats_of(spec.first_group)[seats.start])
        built.append(AgentBundle(config, spec, seats, rank, average))
    if is_fresh and config.run.init_from:
        source = load_for_run(config.run.init_from, config.settings())
        taken = dict.fromkeys(filter(None, [bundle.start_from(source) for bundle in built]))
        for sentence in taken if ranks.world.rank == 0 else ():
            log.info(sentence)
    return built


@contextlib.contextmanager
def build_rank(
    request: Request, plan: Plan, world: RankGroup, interrupted: Callable[[], bool], models: StoredPlayers | None = None
) -> Iterator[tuple[RankContext, Role, RunFolder]]:
    """Yields a rank's parts, restored from a checkpoint if the plan resumes. All ranks must enter it together.

    `world.together` runs a step on another thread, and fails on all ranks if it fails on one. A new run
    trains against any `models`, by their options, in place of the teams that those name.
    """
    limit_convolution_caches()
    config = from_settings(plan.settings)
    players = shared_players(world, config, RunFolder(Path(str(plan.folder))) if plan.resume else None) | (models or {})
    run, task = config.run, task_for(config, players)
    ranks = abandonable(lambda: arrange(world, config, task.spec), interrupted)
    world, learns = ranks.world, run.topology != "apex" or ranks.team_index == 0
    log_ranks, home = [ranks.rank_of(seat) for seat in ranks.seats], ranks.home
    with collected_messages(shown=world.rank == 0):
        store_plans = _checked_store_plans(config, task, request, ranks, learns)
    _choose_device(run.device)

    workspace = workspace_bytes(task.spec, store_plans, learns)
    with tuned_process(run.threads, keeps_ram=workspace > 0), contextlib.ExitStack() as stack:
        start, is_locked = Start(), False
        if plan.resume:
            folder = RunFolder(Path(str(plan.folder)))
            is_locked = folder.lock_file(home).exists()  # a run that may yet be refused must not create it
            world.together(lambda: stack.enter_context(folder.lock(home)) if is_locked else None)
            start = find_start(world, folder, plan.columns, log_ranks, learns)

        def trial() -> None:
            compile_own_share(config, task)
            run_trial(config, task, ranks.seats, ranks.weight_group.size > 1, world.rank == 0)

        with helper_compiling(config), without_collecting():  # the first kernel loads most of Numba
            world.together(lambda: abandonable(trial, interrupted))
        bundles = world.together(lambda: _new_bundles(config, task, ranks, start.step is None))
        folder = RunFolder(Path(plan.folder or world.from_first(lambda: make_new_folder(config))))
        world.together(lambda: None if is_locked else stack.enter_context(folder.lock(home)))
        world.from_first(lambda: None if plan.resume else _check_still_new(folder))

        stack.enter_context(seeded(entropy(run.seed, Stream.LEARNING, world.rank)))
        seed = entropy(run.seed, Stream.MATCHES, ranks.team_index, start.step or 0)
        game = task.open(run.num_envs, seed, ranks.team, folder.rank(home) / "server", ranks.team_index)
        stack.callback(game.close)
        context = _new_context(config, task, game, ranks, bundles, store_plans[0], folder, plan.columns, interrupted)
        for logbook in context.logbooks:
            stack.callback(logbook.close)
        learners = world.together(lambda: _new_learners(context, store_plans, start.step is None) if learns else [])
        role = (
            _learning_role(context, learners, store_plans, folder)
            if learns
            else ActingRole(context, _of_episodes(store_plans))
        )
        world.together(lambda: None if start.step is None else role.restore(start.step))

        claim_heap(workspace)

        # Nothing refuses the run from here on.
        world.together(lambda: set_aside_newer_files(folder, plan.columns, log_ranks, start))
        world.from_first(lambda: _describe_run(folder, plan, task, world.size, players))
        role.start(start.step)
        yield context, role, folder


def _new_context(
    config: Config,
    task: Task,
    game: Game,
    ranks: Ranks,
    bundles: Sequence[AgentBundle],
    store_plan: AnyPlan,
    folder: RunFolder,
    columns: Columns,
    interrupted: Callable[[], bool],
) -> RankContext:
    run, stopwatch = config.run, Stopwatch()
    if config.league.self_play:
        pairings = generator(run.seed, Stream.PAIRINGS, ranks.world.rank)
        game = LeagueGame(game, League(config.league, task, bundles, pairings))
    collector = Collector(game, bundles, layout_of(config, task.spec), store_plan, stopwatch, ranks.team)
    by_seat = [bundle for bundle in bundles for _ in bundle.seats]
    logbooks = [
        Logbook(folder, rank, columns, task, bundle.group, bundle.layout, run.state_log_size, stopwatch)
        for rank, bundle in zip(map(ranks.rank_of, ranks.seats), by_seat, strict=True)
    ]
    episode_stats = [EpisodeStats(bundle.spec, bundle.layout, run.num_envs) for bundle in by_seat]
    return RankContext(config, task, ranks, bundles, collector, logbooks, episode_stats, stopwatch, interrupted)


def _new_learners(context: RankContext, store_plans: Sequence[AnyPlan], is_fresh: bool) -> list[Learner]:
    config, learners = context.config, []
    _choose_device(config.run.device)
    dataset = read_dataset(config.run.dataset) if is_fresh and config.run.dataset else None
    for bundle, plan in zip(context.bundles, store_plans, strict=True):
        learners.append(learner := new_learner(config, bundle, plan, context.stopwatch))
        learner.claim_ram()
        if dataset:
            assert isinstance(learner, ReplayLearner), "--dataset is refused for on-policy algorithms"
            learner.fill(dataset)
    return learners


def _learning_role(
    context: RankContext, learners: Sequence[Learner], store_plans: Sequence[AnyPlan], folder: RunFolder
) -> Role:
    config, ranks, bundles = context.config, context.ranks, context.bundles
    server = LearnerServer(config, ranks, bundles, _of_episodes(store_plans)) if config.run.topology == "apex" else None
    exports = context.for_each_seat(
        [SeatExport(bundle.agents[0].policy.description, bundle.saved_networks) for bundle in bundles]
    )
    evaluator_class = AnchoredEvaluator if config.league.self_play else PeriodicEvaluator
    evaluator = evaluator_class(config, context.task, ranks.team, ranks.lockstep, exports, folder)
    return LearningRole(context, learners, evaluator, Checkpoints(folder.rank(ranks.home)), server)


def _of_episodes(store_plans: Sequence[AnyPlan]) -> list[StorePlan]:
    """Only narrows the type: Ape-X is refused for on-policy algorithms, so no plan is for rollouts."""
    return [plan for plan in store_plans if isinstance(plan, StorePlan)]


def _check_still_new(folder: RunFolder) -> None:
    if folder.config.exists():
        raise InputError(f"Another trainer has begun a run in {folder.path} meanwhile. Choose another --run-dir.")


def _describe_run(folder: RunFolder, plan: Plan, task: Task, ranks: int, players: StoredPlayers) -> None:
    for option, player in () if plan.resume else players.items():
        player.save(folder.copy_of(option))
    folder.write_config(plan.settings, ranks, plan.launch, plan.columns, task.spec, plan.typed)
    folder.result.unlink(missing_ok=True)
