"""`hfo-marl evaluate`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from hfo_marl.commands.playing import add_playing_flags, prepare, seated
from hfo_marl.config.options import ENV
from hfo_marl.config.parser import Parser
from hfo_marl.evaluation.episodes import describe, evaluate
from hfo_marl.runs.wording import describe_conditions


def measure(run: Any, options: Mapping[str, Any], in_tournament: bool = False) -> dict[str, Any]:
    """Returns what --json prints. The arguments are those of `playing.prepare`."""
    with (
        seated(prepare(run, options, in_tournament)) as sitting,
        tqdm(total=sitting.episodes, unit="episode", leave=False, disable=None) as bar,
    ):

        def show(played: int) -> bool:
            bar.update(played - bar.n)
            return True

        result = evaluate(sitting.team, sitting.game, sitting.episodes, show)
    assert result is not None
    task = sitting.task
    facts = {"reward": task.reward_name, "scenario": task.name, "backend": task.backend, **task.conditions}
    return result.summary() | facts | {"step": sitting.team.about["step"]}


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl evaluate", description="Plays a trained team greedily, and says how it did.")
    add_playing_flags(parser)
    parser.add_argument(
        "--reward",
        metavar="shaped|sparse|possession|module:Class",
        help="What the return sums. Default: the run's, or shaped in place of a class of your own.",
    )
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    options = vars(parser.parse_fully(arguments))
    as_json = options.pop("json")
    summary = measure(options.pop("run"), options)
    if as_json:
        print(json.dumps(summary))
        return
    where = f" on the {summary['backend']} back end" * (summary["backend"] != ENV)
    print(f"{summary['scenario']}{describe_conditions(summary)}{where}: {describe(summary)}")
    for outcome, count in summary["outcomes"].items():
        print(f"  {outcome.replace('_', ' '):20}{count:8,}  {count / summary['episodes']:6.1%}")
    if summary.get("passes"):
        print(f"Passes per episode: {summary['passes']:.2f}.")
    returns = f"The team's return is {summary['return']:.2f}"
    if len(by_group := summary.get("group_returns", ())) > 1:
        returns += f" ({', '.join(f'{name} {own:.2f}' for name, own in by_group.items())})"
    if "defense_return" in summary:
        returns = f"The attackers' return is {summary['return']:.2f} and the defenders' {summary['defense_return']:.2f}"
    print(f"The policy is of step {summary['step']:,}. {returns}, with the {summary['reward']} reward.")
