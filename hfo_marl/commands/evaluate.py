"""`hfo-marl evaluate`. Each match plays a fixed number of whole episodes, so that short ones do not count more.

Keys of --json:
    episodes, goal_rate, goal_rate_interval, outcomes: The interval is Wilson's, at 95%.
    endings: Episodes by their ending. They sum to `episodes`.
    events: `touches`, `passes`, `interceptions`, `tackles`, `shots`, `saves` and `long_passes` an episode, and the mean
        `pass_length`. Scripted players' count too. It is absent if a server showed nothing.
    steps_to_goal, passes: Null without a goal; the attackers' passes an episode.
    return, reward: The team's summed reward an episode, and that reward's name. If it is a user's class that --reward
        does not name, there is no `return`.
    defense_return: If the policy plays both sides. `return` is then the attackers'.
    lost_episodes: Those that broke off with their server or worker. They were played anew.
    scenario, backend, step, starts: What was played, the policy's training step, and any --starts.
    side, view: `offense`, `defense` or `both`; `full` or `partial`.
    opponent: Such as `base`, `Helios`, `Helios model`, the value of --opponent, or null for an empty goal. If the
        policy plays both sides, this names the defense, such as `learners and base`.
    teammates, offense: The scripted teammates' team, the value of --teammate, or null; a scripted offense's name.
    return_std, group_returns, steps: With --env, in place of HFO's figures. An episode is cut at 30,000 steps.

Columns of --save-episodes:
    episode: Its number, from 0, in the order of their ends.
    outcome: In HFO `goal`, `captured_by_defense`, `out_of_bounds` or `out_of_time`.
    steps, return, <group>_return: Its length, and its returns as above.
    goal, passes, ending, touches, interceptions, tackles, shots, saves, long_passes, pass_length: In HFO.
"""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hfo_marl.analysis.tables import write_csv
from hfo_marl.commands.playing import EvalSetup, add_playing_flags, open_game, prepare
from hfo_marl.commands.reviewing import Review
from hfo_marl.config.declaring import flag
from hfo_marl.config.parser import Parser
from hfo_marl.config.run_options import ENV
from hfo_marl.errors import InputError, RunError, describe_os_error
from hfo_marl.evaluation.episodes import Evaluation, PlayedStep, describe, evaluate, with_reward, without_returns
from hfo_marl.export.trajectories import TrajectoryWriter, check_replaceable
from hfo_marl.game.events import LONG_PASS
from hfo_marl.review.report import ReportFolder
from hfo_marl.runs.results import describe_conditions
from hfo_marl.system.console import log
from hfo_marl.system.files import check_room_beside, drafting, writable_file
from hfo_marl.system.paths import named_path
from hfo_marl.tasks.hfo.task import HfoTask


def _output_file(options: dict[str, Any], name: str, suffix: str) -> Path | None:
    """Takes an option out of `options`, and checks it before any episode is played."""
    if (given := options.pop(name, None)) is None:
        return None
    if (path := named_path(given)).suffix.lower() != suffix or path.is_dir():
        raise InputError(f"{flag(name)} must name a file that ends in {suffix}, not '{path}'.")
    return writable_file(path)


def measure(
    run: Any,
    options: Mapping[str, Any],
    in_tournament: bool = False,
    show: Callable[[dict[str, Any], str | None], None] = lambda summary, unnamed_reward: None,
) -> dict[str, Any]:
    """Returns what --json prints. The options are those of `playing.prepare`, and those that name files.

    `show` gets the result before any file is written, which may fail.
    """
    options = dict(options)
    table, dataset = _output_file(options, "save_episodes", ".csv"), _output_file(options, "save_trajectories", ".npz")
    if dataset:
        check_replaceable(dataset)
    game_logs = None if (folder := options.pop("game_logs", None)) is None else named_path(folder)
    report = None if (folder := options.pop("report", None)) is None else ReportFolder(named_path(folder), "--report")
    setup = prepare(run, options, in_tournament)
    is_hfo = isinstance(setup.task, HfoTask)
    if not is_hfo and (game_logs or report):
        raise InputError(f"--{'report' if report else 'game-logs'} is for HFO, not {setup.task.name}. Leave it out.")
    if game_logs:
        if options.get("port"):
            raise InputError("With --port, the server writes its own game logs. Leave --game-logs out.")
        check_room_beside(game_logs / "game.rcg")
    if dataset and (reward := setup.unnamed_reward):
        raise InputError(
            f"A dataset needs rewards, and this run's are of {reward}, which is imported only if you name it. "
            f'Add --reward {reward}, or in Python reward="{reward}".'
        )
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(TrajectoryWriter(dataset, setup.task.spec)) if dataset else None
        review = (
            Review(setup, setup.title(run) if report else None, game_logs, stack)
            if is_hfo and not in_tournament
            else None
        )
        result = _play(setup, [watcher.add for watcher in (writer, review) if watcher], game_logs, bool(review))
        task, rows = setup.task, result.rows()
        facts = {"reward": task.reward_name, "scenario": task.name, "backend": task.backend, **task.conditions}
        summary: dict[str, Any] = result.summary() | facts | {"step": setup.team.about["step"] if setup.team else None}
        if review:
            summary |= review.counter.summary()
            rows = (row | of_events for row, of_events in zip(rows, review.counter.rows(), strict=True))
        if setup.unnamed_reward:
            summary, rows = with_reward(summary, None), map(without_returns, rows)
        show(summary, setup.unnamed_reward)
        try:
            if table:
                table.parent.mkdir(parents=True, exist_ok=True)
                with drafting(table) as draft:
                    write_csv(rows, draft)
            if writer:
                writer.finish(summary)
            if report and review and review.survey:
                log.info(f"the report is {report.write([review.survey.as_json()])}")
        except OSError as error:
            raise RunError(f"{describe_os_error(error)} The result: {describe(summary)}.") from error
    return summary


def _play(
    setup: EvalSetup, watchers: Sequence[Callable[[PlayedStep], None]], game_logs: Path | None, is_watched: bool
) -> Evaluation:
    def watch(step: PlayedStep) -> None:
        for watcher in watchers:
            watcher(step)

    with (
        open_game(setup, game_logs, is_watched) as game,
        tqdm(total=setup.episodes, unit="episode", leave=False, disable=None) as bar,
    ):

        def advance(played: int) -> bool:
            bar.update(played - bar.n)
            return True

        result = evaluate(setup.player, game, setup.episodes, advance, watch)
    assert result is not None
    return result


def _print_json(summary: dict[str, Any], unnamed_reward: str | None) -> None:
    print(json.dumps(summary), flush=True)


def _print_text(summary: dict[str, Any], unnamed_reward: str | None) -> None:
    where = f" on the {summary['backend']} back end" * (summary["backend"] != ENV)
    print(f"{summary['scenario']}{describe_conditions(summary)}{where}: {describe(summary)}")
    for outcome, count in summary["outcomes"].items():
        print(f"  {outcome.replace('_', ' '):20}{count:8,}  {count / summary['episodes']:6.1%}")
    failures = sorted(
        ((count, name) for name, count in summary.get("endings", {}).items() if count and name != "goal"), reverse=True
    )
    if failures:
        shares = (f"{name.replace('_', ' ')} {count / summary['episodes']:.1%}" for count, name in failures)
        print(f"Without a goal: {', '.join(shares)}.")
    if summary.get("events", {}).get("passes"):
        long_passes = f"{summary['events']['long_passes']:.2f} of over {LONG_PASS:g} m"
        print(f"Passes per episode: {summary['passes']:.2f}, with {long_passes}.")
    returns = f"For its return, add --reward {unnamed_reward}" if unnamed_reward else _describe_returns(summary)
    who = f"{summary['offense']} attacks" if "offense" in summary else f"The policy is of step {summary['step']:,}"
    print(f"{who}. {returns}.", flush=True)


def _describe_returns(summary: dict[str, Any]) -> str:
    returns = f"The team's return is {summary['return']:.2f}"
    if len(by_group := summary.get("group_returns", ())) > 1:
        returns += f" ({', '.join(f'{name} {total:.2f}' for name, total in by_group.items())})"
    if "defense_return" in summary:
        returns = f"The attackers' return is {summary['return']:.2f} and the defenders' {summary['defense_return']:.2f}"
    return f"{returns}, with the {summary['reward']} reward"


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl evaluate", description="Plays a trained team greedily, and says how it did.")
    add_playing_flags(parser)
    parser.add_argument(
        "--reward",
        metavar="shaped|sparse|possession|passing|module:Class",
        help="What the return sums. Default: the run's. Name a class of yours again, or get no return.",
    )
    parser.add_argument(
        "--save-episodes", metavar="FILE.csv", help="Write each episode's ending, length, return and events."
    )
    parser.add_argument("--save-trajectories", metavar="FILE.npz", help="Write every step, as a dataset to learn from.")
    parser.add_argument(
        "--game-logs", metavar="DIR", help="Write RoboCup's .rcg and .rcl logs, for viewers, replay and fit-team."
    )
    parser.add_argument(
        "--report", metavar="DIR", help="Write DIR/report.html: how episodes end, with maps and replays."
    )
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    options = vars(parser.parse_fully(arguments))
    run, as_json = options.pop("run"), options.pop("json")
    measure(run, options, show=_print_json if as_json else _print_text)
