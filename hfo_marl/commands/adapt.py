"""`hfo-marl adapt`: reads its flags, builds a trainer as `train` does, and runs the rounds."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any

from hfo_marl.adapting import report
from hfo_marl.adapting.loop import Adaptation, Stopped, Until
from hfo_marl.adapting.rounds import USUAL_ROUNDS, AdaptFolder, AdaptOptions, Progress
from hfo_marl.adapting.scout import Scout
from hfo_marl.analysis.curve import draw_learning_curve
from hfo_marl.commands.playing import open_task
from hfo_marl.config import FIELDS, Config
from hfo_marl.config.declaring import convert, flag
from hfo_marl.config.parser import Parser
from hfo_marl.config.requests import Request, parser_for, request_of
from hfo_marl.config.settings import LIMITS, from_settings
from hfo_marl.distributed.group import RankGroup
from hfo_marl.distributed.signals import StopSignals
from hfo_marl.errors import HfoMarlError, InputError
from hfo_marl.evaluation.episodes import evaluate, idle_team
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.team_model import ROLES, joined_models, role_of, shipped_model
from hfo_marl.game.teams import SPARRING, TEAM_OPTIONS, TEAMS, is_only_a_model, teams_in
from hfo_marl.modelling.fit import FIRST_MODEL
from hfo_marl.runs.folder import stored_settings
from hfo_marl.runs.players import StoredPlayers
from hfo_marl.runs.policies import load_for_run
from hfo_marl.tasks.hfo.task import HfoTask
from hfo_marl.training.build import build_rank
from hfo_marl.training.learning_role import LearningRole
from hfo_marl.training.planning.plan import make_plan
from hfo_marl.training.reporting.display import Hints, ProgressBar
from hfo_marl.training.session import run_loop

_OWN = dataclasses.fields(AdaptOptions)
_SHOWN = (*TEAM_OPTIONS.values(), "scenario", "seed", "open_ports")
# The rounds decide when to evaluate, how the learning rates fall, and when to stop.
_FIXED = {**dict.fromkeys(LIMITS), "eval_every": 0, "lr_decay_steps": 0, "one_process": True, "topology": "team"}
_FIXED |= {"self_play": False, "port": None}
_DEFAULTS = {"eval_episodes": 500}


def _help_parser() -> Parser:
    """It shows the few flags that matter, where the trainer's would show them among its hundred."""
    parser = Parser(
        prog="hfo-marl adapt",
        usage="hfo-marl adapt POLICY --defense-team TEAM [flags]",
        description="Plays a real team, refits a model of it, and trains against that, round after round. POLICY is "
        "a run, a policy file, or a shipped policy such as 2v2. TEAM may list several, with commas. Defenders adapt "
        "with --offense-team.",
        epilog="It also takes the flags of `hfo-marl train`, such as --actor-lr.",
    )
    parser.add_argument("--run-dir", metavar="DIR", help="The run's folder. Default: a new one under agent_log/.")
    parser.add_argument("--resume", nargs="?", metavar="DIR", help="Go on with a run. A FILE.toml is named again.")
    parser.add_argument(
        "--backend", metavar="hfo|served", help="Where the team plays. Default: hfo, which is upstream."
    )
    parser.add_argument(
        "--eval-episodes", metavar="N", help=f"Of the closing evaluation. Default: {_DEFAULTS['eval_episodes']}."
    )
    parser.add_options("The match", [FIELDS[name] for name in _SHOWN])
    parser.add_options(str(AdaptOptions.__doc__), _OWN)
    return parser


def _read_flags(arguments: Sequence[str]) -> tuple[Request, dict[str, Any]]:
    """Returns the trainer's request, and those of `AdaptOptions` that were given."""
    if {"-h", "--help"} & set(arguments):
        _help_parser().parse_args(["--help"])
    (own := Parser(prog="hfo-marl adapt", add_help=False)).add_options("", _OWN)
    typed, others = own.parse_known_args(arguments)
    options = {field.name: convert(field, getattr(typed, field.name)) for field in _OWN if field.name in typed}
    parser = parser_for(others, stored_settings)
    parser.prog = own.prog
    parser.add_argument("policy", nargs="?")
    flags = vars(parser.parse_fully(others))
    if flags.pop("dry_run") or flags.pop("json"):
        raise InputError("--dry-run and --json are for `hfo-marl train`. The results will be in the run's adapt.json.")
    policy = flags.pop("policy")
    request = request_of(flags if policy is None else flags | {"init_from": policy}, stored_settings)
    for name in request.given.keys() & _FIXED:
        if request.given[name] != _FIXED[name]:
            raise InputError(f"adapt sets {flag(name)} itself. Leave it out; --rounds or --max-seconds ends the run.")
    return dataclasses.replace(request, given=_for_training(request), is_adapting=True), options


def _for_training(request: Request) -> dict[str, Any]:
    """To the trainer it is a run on the simulator, which is evaluated on the back end of the team."""
    given = dict(request.given)
    if "backend" in given:
        given["eval_backend"] = given.pop("backend")
    if request.resume:
        return given
    teams = [team for option in TEAM_OPTIONS.values() for team in teams_in(given.get(option))]
    if not given.get("init_from") or not teams:
        raise InputError("Name a policy to begin with, and a team: hfo-marl adapt 2v2 --defense-team TEAM.toml")
    if model := next(filter(is_only_a_model, teams), None):
        raise InputError(f"{model} is a model, and adapt is for a real team. Train against it with `hfo-marl train`.")
    if given.get("eval_backend") == "builtin":
        raise InputError("adapt records the team on a server. Give --backend hfo or served, or leave it out.")
    if len(set(teams)) < len(teams):
        raise InputError("A team is listed twice. Name each once.")
    scripts = [team for team in teams if team in SPARRING]
    server = "served" if scripts else "hfo"
    if scripts and given.get("eval_backend") == "hfo":
        raise InputError(f"{scripts[0]} plays only on the simulator. Give --backend served, or leave it out.")
    return _DEFAULTS | {"eval_backend": server} | _defenders_of(given) | given | _FIXED | {"backend": "builtin"}


def _defenders_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Against an offense, the policy's defenders learn: also in another --scenario, and if it has attackers too."""
    if "defense_team" in given or given.keys() & {"offense_agents", "offense_npcs", "defense_agents"}:
        return {}
    trained = load_for_run(given["init_from"], given).scenario
    if not (trained and trained.defense_agents):
        return {}
    learners = {"offense_agents": 0, "defense_agents": trained.defense_agents}
    return learners | {"scenario": trained.name, "agent_play_goalie": trained.agent_play_goalie}


def _first_model(config: Config, given: Mapping[str, Any]) -> StoredPlayers:
    side, match = config.lineup.side_of("opponent"), config.lineup.scenario
    option, opponents = TEAM_OPTIONS[side], GROUP_NAMES[side]
    if option not in given:
        raise InputError(f"This policy plays the {GROUP_NAMES[-side]}, so the team to adapt to is its {flag(option)}.")
    if config.lineup.opposing_side is None:
        raise InputError(
            f"The team must play the whole {opponents}, and in this {match.name} match it cannot. Name a --scenario "
            "such as 2v2, in which one side learns."
        )
    roles = {ROLES[role_of(side, shirt)] for its_side, shirt in match.roster if its_side == side}  # which it will learn
    stranger = dataclasses.replace(shipped_model(FIRST_MODEL), roles=[role for role in ROLES if role in roles])
    parts = [shipped_model(team) if team in TEAMS else stranger for team in teams_in(given[option])]
    return {option: joined_models(parts, given[option])}


def _try_the_team(config: Config, models: StoredPlayers) -> None:
    """Plays one episode in which the agents do nothing, so that a team that cannot play leaves no run behind."""
    if not (models and config.lineup.team_files):
        return
    task = HfoTask.of(config, models)
    task.check()
    task.for_evaluation().check()
    for real in task.for_evaluation().each_opponent().values():
        if real.lineup.team_files:
            with open_task(real, matches=1, seed=config.run.seed) as game:
                evaluate(idle_team(task.spec), game, episodes=1)


def _progress_of(request: Request, options: Mapping[str, Any]) -> Progress:
    progress = Progress(AdaptOptions(rounds=USUAL_ROUNDS))
    if request.resume and request.run_dir:
        folder = AdaptFolder(request.run_dir)
        if folder.read_config() and not folder.rounds.exists():
            raise InputError(
                f"adapt did not begin {folder.path}. To begin from it, name it as the policy, without --resume."
            )
        progress = folder.read_progress()
    lifted: dict[str, Any] = {"rounds": None, "max_seconds": None} if options.keys() & {"rounds", "max_seconds"} else {}
    progress.options = dataclasses.replace(progress.options, **{**lifted, **options})
    if not (progress.options.rounds or progress.options.max_seconds):
        raise InputError("adapt needs an end. Give --rounds or --max-seconds a number.")
    return progress


def main(arguments: Sequence[str]) -> None:
    began = time.monotonic()
    request, options = _read_flags(arguments)
    progress = _progress_of(request, options)
    plan = make_plan(request, ranks=1, may_be_restarted=False)
    config = from_settings(plan.settings)
    models = {} if plan.resume else _first_model(config, request.given)
    _try_the_team(config, models)
    signalled = StopSignals().install()
    with build_rank(request, plan, RankGroup(), signalled, models) as (context, role, run):
        assert isinstance(role, LearningRole), "only Ape-X has other roles"
        folder, hints = AdaptFolder(run.path), Hints(config, run.path, 1, in_python=False, is_adapting=True)
        folder.write_progress(progress)
        role.leave_evaluations_to_others()
        print(report.opening(context.task.for_evaluation(), folder, plan.resume), flush=True)
        unseen = ProgressBar(config.run, context.counters, 0.0, shown=False, task=context.task)

        def train(until: Until) -> None:
            context.interrupted = until
            run_loop(context, role, hints, unseen)

        try:
            with contextlib.closing(Scout(folder)) as scout:
                result = Adaptation(context, role, folder, progress, scout, train, signalled, began).run()
        except Stopped:
            print(f"Stopped and saved. To go on:\n  {hints.resuming()}", flush=True)
            return
        except HfoMarlError as error:
            if progress.rounds and hints.resuming() not in str(error):
                error.args = (f"{error}\nThe rounds so far are kept. To go on:\n  {hints.resuming()}",)
            raise
    draw_learning_curve(folder)
    print(report.closing_lines(result, progress.rounds))
    print(f"Figure: {folder.figure}", "Next:", sep="\n")
    print(*(f"  {command}" for command in hints.playing()), sep="\n")
    print(f"To go on, add a higher {flag(result['stopped_by'])} to:\n  {hints.resuming()}", flush=True)
