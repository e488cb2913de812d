"""`hfo-marl tournament`."""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfo_marl.analysis.cross_table import CrossTable, checked_output
from hfo_marl.analysis.tables import printable
from hfo_marl.commands.evaluate import measure
from hfo_marl.commands.playing import EvalSetup, add_match_flags, open_game, prepare
from hfo_marl.config.parser import Parser
from hfo_marl.config.settings import checked
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import evaluate, idle_team
from hfo_marl.evaluation.ratings import fit_ratings
from hfo_marl.game.scenario import named_settings
from hfo_marl.game.team_model import is_model_file, load_model
from hfo_marl.game.teams import SCRIPTS, SHIPPED_MODELS, SPARRING, TEAMS, has_team_file
from hfo_marl.runs.policies import load_guest
from hfo_marl.server.team_file import read_team_file
from hfo_marl.system.console import collected_messages
from hfo_marl.system.files import check_room_beside
from hfo_marl.system.paths import named_path
from hfo_marl.tasks.hfo.task import HfoTask

EPISODES = 500
_SIDES = ("offense", "defense")
_SPREAD, _ANCHORS_SPREAD = 1000.0, 1e-3  # of a rating, before any game


class Entrant(NamedTuple):
    name: str
    sides: Sequence[str]
    scenario: str | None = None  # a scripted team has none

    @property
    def is_built_in(self) -> bool:
        return self.name in (*TEAMS, *SPARRING)


def _entrant(name: str, network: str | None, head: str | None) -> Entrant:
    if name in (*TEAMS, *SPARRING):
        return Entrant(name, _SIDES if name in TEAMS else ["defense"])
    if has_team_file(name):
        return Entrant(name, _SIDES if read_team_file(name).keeper else ["offense"])
    if name in SHIPPED_MODELS or is_model_file(named_path(name)):
        roles = load_model(name).roles
        return Entrant(name, [side for side, role in zip(_SIDES, ("attacker", "keeper"), strict=True) if role in roles])
    team = load_guest(name, network, head=head)
    if team.scenario is None:
        raise InputError(f"{name} plays {team.spec.name}, and a tournament is of HFO. Leave it out.")
    return Entrant(name, [group.name for group in team.spec.groups], team.scenario.name)


def _pairing(offense: Entrant, defense: Entrant, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The arguments with which `evaluate` plays it."""
    run, opponent, side = (offense, defense, "offense") if offense.scenario else (defense, offense, "defense")
    option = "opponent" if opponent.scenario or opponent.is_built_in else f"{_SIDES[side == 'offense']}_team"
    return run.name, {**options, option: opponent.name, "side": side}


def _scripted_match(offense: str, defense: str, like: EvalSetup) -> dict[str, Any]:
    """Only the simulator can play it: a server shows a match through an agent. `like` has the settings."""
    match = like.task.description
    everyone = {"offense_agents": match.attackers, "offense_npcs": 0, "defense_agents": match.defenders}
    task = HfoTask(dataclasses.replace(match, **everyone, defense_npcs=0, agent_play_goalie=True))
    scripts = [names.index(name) for name, names in zip((offense, defense), SCRIPTS.values(), strict=True)]
    with open_game(dataclasses.replace(like, task=task)) as game:
        game.hand_over(np.tile(scripts, (like.matches, 1)))
        result = evaluate(idle_team(task.spec), game, like.episodes)
    assert result is not None
    return result.summary() | {"scenario": task.name, "backend": task.backend, **task.conditions}


def play_tournament(names: Sequence[str], options: Mapping[str, Any]) -> CrossTable:
    """Every offense meets every defense. All pairs are checked before any plays."""
    entrants = [_entrant(name, options.get("network"), options.get("head")) for name in dict.fromkeys(["base", *names])]
    if not (scenarios := [entrant.scenario for entrant in entrants if entrant.scenario]):
        raise InputError("A tournament needs at least one trained team. Name a run, or a shipped policy such as 2v2.")
    options = {"scenario": scenarios[0], "backend": "hfo" if any(map(has_team_file, names)) else "builtin", **options}
    if not named_settings(checked({"scenario": options["scenario"]})["scenario"])["defense_npcs"]:
        raise InputError(
            f"A tournament is of attackers against defenders, and {options['scenario']} has no defender. "
            "Name teams of a scenario such as 2v2, or measure this one with `hfo-marl evaluate`."
        )
    offenses, defenses = ([entrant for entrant in entrants if side in entrant.sides] for side in _SIDES)
    on_a_server = checked({"backend": options["backend"]})["backend"] != "builtin"

    def can_meet(*pair: Entrant) -> bool:
        return any(one.scenario for one in pair) or (not on_a_server and all(one.is_built_in for one in pair))

    offenses = [offense for offense in offenses if any(can_meet(offense, defense) for defense in defenses)]
    defenses = [defense for defense in defenses if any(can_meet(offense, defense) for offense in offenses)]
    for entrant in entrants[1:]:
        if entrant not in (*offenses, *defenses):
            raise InputError(f"{entrant.name} has nobody to play: it needs a trained team of the other side. Name one.")
    pairings = {
        (row, column): _pairing(offense, defense, options)
        for row, offense in enumerate(offenses)
        for column, defense in enumerate(defenses)
        if offense.scenario or defense.scenario
    }
    for (row, column), (run, pairing) in pairings.items():
        try:
            with collected_messages(shown=False):  # each is shown as its pair plays
                prepared = prepare(run, pairing, in_tournament=True)
        except InputError as error:
            raise InputError(f"{offenses[row].name} cannot attack {defenses[column].name}. {error}") from None

    results = {}
    goals, episodes = np.zeros((2, len(offenses), len(defenses)))
    cells = [cell for cell in np.ndindex(goals.shape) if can_meet(offenses[cell[0]], defenses[cell[1]])]
    for count, cell in enumerate(cells, 1):
        pair = offenses[cell[0]].name, defenses[cell[1]].name
        print(f"{count}/{len(cells)}: {printable(' against '.join(pair))}", file=sys.stderr)
        result = measure(*pairings[cell], in_tournament=True) if cell in pairings else _scripted_match(*pair, prepared)
        results[cell] = result
        goals[cell], episodes[cell] = result["outcomes"]["goal"], result["episodes"]
    spreads = np.full(len(offenses) + len(defenses), _SPREAD)
    spreads[len(offenses)] = _ANCHORS_SPREAD
    ratings, errors = fit_ratings(goals, episodes, np.zeros(len(spreads)), spreads)
    return CrossTable(
        [entrant.name for entrant in offenses], [entrant.name for entrant in defenses], results, ratings, errors
    )


def main(arguments: Sequence[str]) -> None:
    parser = Parser(
        prog="hfo-marl tournament", description="Plays each offense against each defense, and rates all of them."
    )
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help=f"Runs, policies, models, team files, or {', '.join((*SHIPPED_MODELS[1:], *SPARRING))}. "
        "base always takes part.",
    )
    parser.add_argument("--out", type=Path, default=Path("tournament"), metavar="DIR", help="Default: tournament.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    add_match_flags(parser, EPISODES, backend="builtin", for_one_team=False)
    options = {name: value for name, value in vars(parser.parse_fully(arguments)).items() if value is not None}
    names, out, as_json = options.pop("runs"), options.pop("out"), options.pop("json")
    check_room_beside(out / "tournament.json")
    checked_output(out)
    table = play_tournament(names, options)
    print(json.dumps(table.as_json()) if as_json else table.as_text(), flush=True)
    for (row, column), result in table.results.items():
        if result["lost_episodes"] and not as_json:
            pair = printable(f"{table.offenses[row]} against {table.defenses[column]}")
            print(f"{pair}: {result['lost_episodes']:,} lost episode(s) are not counted.", flush=True)
    figure = table.write(out)
    print(f"Wrote {figure}, and the same as PDF, CSV and JSON.", file=sys.stderr if as_json else sys.stdout)
