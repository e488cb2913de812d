"""`hfo-marl evaluate`."""

import json
from collections.abc import Sequence

from tqdm import tqdm

from hfo_marl.commands.playing import add_playing_flags, seated
from hfo_marl.config.declaring import Parser
from hfo_marl.evaluation.episodes import describe, evaluate


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl evaluate", description="Plays a trained team greedily, and says how it did.")
    add_playing_flags(parser, episodes=1000)
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    options = parser.parse_fully(arguments)
    with seated(options) as sitting, tqdm(total=options.episodes, unit="episode", leave=False, disable=None) as bar:

        def show(played: int) -> bool:
            bar.update(played - bar.n)
            return True

        result = evaluate(sitting.team.moves, sitting.connection, options.episodes, show)
    assert result is not None
    summary = result.summary()
    if options.json:
        print(json.dumps({**summary, "scenario": sitting.scenario.name, "backend": sitting.backend}))
        return
    print(f"{sitting.scenario.name} on the {sitting.backend} back end: {describe(summary)}")
    for outcome, count in summary["outcomes"].items():
        print(f"  {outcome.replace('_', ' '):20}{count:8,}  {count / summary['episodes']:6.1%}")
