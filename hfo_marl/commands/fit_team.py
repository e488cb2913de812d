"""`hfo-marl fit-team`.

A log is an .rcg file of version 4 to 6 with its .rcl beside it, gzipped or not. Of one that is cut short, the whole
episodes are used. One that is damaged, or of an ordinary match, is refused, or left out if it was found in a folder.
Each role learns from its last two million examples at most, and one episode in twelve is held out.

On those episodes, it reports:
    Choices right: The share of cycles in which it predicts whether the player stays, turns, dashes, tackles or kicks.
    By the commonest: The same for always guessing the commonest choice.
    Log loss: The mean negative logarithm of the probability that it gave the real choice.
    Turns off by: The median error of a turn's direction.
    Tackles and expected: How many there were, and the sum of its probabilities for one.
"""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hfo_marl.adapting.rounds import AdaptFolder
from hfo_marl.analysis.tables import aligned, printable
from hfo_marl.config.declaring import whole_number
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.team_model import ROLES, TeamModel, is_model_file, load_model, shipped_model
from hfo_marl.game.teams import models_in
from hfo_marl.modelling.examples import MOST_EXAMPLES, RoleExamples, by_role, examples_in, newest
from hfo_marl.modelling.fit import FIRST_MODEL, fit_model
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.modelling.recorded_game import RecordedGame, load_recording
from hfo_marl.robocup.log_reading import is_log, partner
from hfo_marl.runs.upgrade import stored_config
from hfo_marl.system.console import log
from hfo_marl.system.files import DamagedFileError, writable_file
from hfo_marl.system.tuning import tuned_process

_EXAMPLES_AN_UPDATE = 40  # so that each is drawn about six times
_FEWEST_UPDATES, _MOST_UPDATES = 1000, 15_000


def _files(named: Sequence[Path]) -> list[Path]:
    """One for each pair of logs, and each recording. A folder stands for those in it."""
    found: list[Path] = []
    for path in named:
        if AdaptFolder(path).rounds.is_file() and (teams := sorted(path.glob("recordings/*/"))):
            raise InputError(f"{path} has met several teams. Name the folder of one, such as {teams[0]}.")
        if path.is_dir():
            inside = sorted([*filter(is_log, path.rglob("*")), *path.rglob("recording-*.npz")])
            if not inside:
                raise InputError(f"{path} has no .rcg log. `hfo-marl evaluate --game-logs DIR` writes some.")
            found += inside
        elif not path.exists():
            raise InputError(f"{path} is not there.")
        elif path.suffix != ".npz" and not is_log(path):
            raise InputError(f"{path} is no game log. Name .rcg files, each with its .rcl beside it, or their folder.")
        else:
            found.append(path)
    pairs = (partner(path, ".rcg") if is_log(path) else path for path in found)
    return list({path.resolve(): path for path in pairs}.values())


def _recordings(files: Sequence[Path], named: Sequence[Path]) -> Iterator[RecordedGame]:
    """A bad file is refused if it was `named`. Among those of a folder, it is only left out."""
    for path in tqdm(files, unit="log", leave=False, disable=None):
        try:
            recording, is_cut = (load_recording(path), False) if path.suffix == ".npz" else read_game_log(path)
        except InputError as error:
            if {path, partner(path, ".rcl")} & set(named):
                raise
            log.warning(f"a log is left out. {error}")
            continue
        if recording is None:
            log.warning(f"{path} {'is cut short, and ' * is_cut}has no whole episode of HFO. It is left out.")
            continue
        if is_cut:
            log.warning(f"{path} or its .rcl is cut short. Its first {recording.episodes:,} episode(s) are used.")
        yield recording


def _start(name: str | None) -> TeamModel:
    """A role that it does not have begins as in FIRST_MODEL, and is played only once the logs have shown it."""
    first = shipped_model(FIRST_MODEL)
    if name is None:
        return dataclasses.replace(first, roles=[])
    if len(models_in(name)) != 1:
        raise InputError(f"--from must be a shipped model, such as helios, or one MODEL.npz, not '{name}'.")
    start = dataclasses.replace(load_model(name))
    for role in (role for role, its_name in enumerate(ROLES) if its_name not in start.roles):
        start.networks[role] = first.networks[role].take(range(len(start.habits)), axis=0, mode="wrap")
    return start


def _usual_side(logs: Sequence[Path]) -> str:
    """The defense, unless the logs are a run in which defenders adapted."""
    runs = (folder for folder in map(AdaptFolder, logs) if folder.rounds.is_file())
    lineups = (stored_config(run.read_config()["settings"]).lineup for run in runs)
    return next((GROUP_NAMES[lineup.side_of("opponent")] for lineup in lineups), "defense")


def _check_replaceable(out: Path) -> None:
    try:
        is_another_file = out.exists() and not is_model_file(out)
    except DamagedFileError:
        is_another_file = True
    if is_another_file:
        raise InputError(f"{out} is there already, and is not a model of a team. Choose another --out.")


def fit_team(logs: Sequence[Path], out: Path, side: str, start: str | None, updates: int | None, seed: int) -> dict:
    """Writes the model, and returns what --json prints."""
    if out.suffix.lower() != ".npz":
        raise InputError(f"--out must end in .npz, not '{out.name}'.")
    if seed < 0 or (updates is not None and updates < 1):
        raise InputError("--updates must be at least 1, and --seed at least 0.")
    target, first, files = writable_file(out), _start(start), _files(logs)
    _check_replaceable(out)
    its_side = next(number for number, name in GROUP_NAMES.items() if name == side)
    parts: RoleExamples = []
    episodes, teams, is_too_much = 0, set(), False
    for recording in _recordings(files, logs):
        if found := examples_in(recording, its_side):
            episodes += recording.episodes
            teams.add(recording.names[its_side])
        parts, count = newest(parts + found), len(parts + found)
        is_too_much |= len(parts) < count
    if not parts:
        raise InputError(f"These logs have no whole episode with a player in the {side}.")
    if len(teams) > 1:
        log.warning(
            printable(f"the logs have several teams in the {side}: {', '.join(sorted(teams))}. One model mixes them.")
        )
    if is_too_much:
        log.warning(f"a role learns from its last {MOST_EXAMPLES:,} examples, and the earlier are left out.")
    examples = by_role(parts)
    most = max(len(of_role.choices) for of_role in examples.values())
    updates = updates or min(max(most // _EXAMPLES_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
    with tuned_process(threads=1):
        model, roles = fit_model(first, examples, updates, [seed])
    report = {"teams": sorted(teams), "side": side, "episodes": episodes, "updates": updates, "roles": roles}
    target.parent.mkdir(parents=True, exist_ok=True)
    model.save(target, report)
    return report


def describe_fit(roles: dict[str, dict[str, Any]]) -> str:
    """A table of how well each role predicts the episodes that were held out."""
    lines = [
        ["role", "episodes", "choices right", "by the commonest", "log loss", "turns off by", "tackles", "expected"]
    ]
    for role, fit in roles.items():
        turns = "-" if fit["turn_error"] is None else f"{fit['turn_error']:.0f} degrees"
        choices = [f"{fit['choices_predicted']:.1%}", f"{fit['commonest_choice']:.1%}", f"{fit['log_loss']:.3f}"]
        tackles = [f"{fit['tackles']:,}", f"{fit['tackles_expected']:,.1f}"]
        lines.append([role, f"{fit['held_out_episodes']:,}", *choices, turns, *tackles])
    return aligned(lines)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl fit-team", description="Fits a model of a team to game logs, for the simulator.")
    parser.add_argument(
        "logs",
        nargs="+",
        type=Path,
        metavar="LOG",
        help="A .rcg with its .rcl beside it, or a folder of logs or of adapt.",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.npz", help="The file to write.")
    parser.add_argument(
        "--side",
        choices=("defense", "offense"),
        type=str.lower,
        help="Default: defense, or the team of a run of adapt.",
    )
    parser.add_argument("--from", dest="start", metavar="MODEL", help="Refit this model, and keep its other roles.")
    parser.add_argument(
        "--updates", type=whole_number, metavar="N", help="Of each network. Default: by the logs' length."
    )
    parser.add_argument("--seed", type=whole_number, default=0, metavar="N", help="Default: 0.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    options = vars(parser.parse_fully(arguments))
    options["side"] = options["side"] or _usual_side(options["logs"])
    as_json, out, side = options.pop("json"), options["out"], options["side"]
    report = fit_team(**options)
    if as_json:
        print(json.dumps(report))
        return
    print(printable(f"Fitted the {side} of {', '.join(report['teams'])} to {report['episodes']:,} episodes."))
    print(f"On those that were held out:\n{describe_fit(report['roles'])}")
    print(f"Wrote {out}. It plays on the simulator by --{side}-team {out}")
