"""`hfo-marl export`."""

import argparse
import itertools
import keyword
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.commands.playing import EvalSetup, open_game, prepare
from hfo_marl.config.classes import is_users, must_be_named
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import play
from hfo_marl.export.package import write_package
from hfo_marl.memories import blank_memory
from hfo_marl.runs.datasets import read_dataset
from hfo_marl.runs.policies import load_policy
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.system.files import check_room_beside
from hfo_marl.tasks.hfo.task import HfoTask

_TAKEN_NAMES = (*sys.stdlib_module_names, "hfo", "hfo_py", "hfo_marl", "numpy", "torch", "gymnasium", "PIL")
_EPISODES, _MOST_STEPS, _MOST_EXAMPLES = 8, 500, 200  # of the play that a user's network is checked on


def _own_game(team: TeamPolicy, options: argparse.Namespace) -> EvalSetup | None:
    """The game that it trained on. None if that is a user's and was not named, as a file must not import code."""
    if team.scenario:
        return EvalSetup(team, HfoTask(team.scenario).with_an_end(), _EPISODES, _EPISODES, seed=0)
    if must_be_named(team.about["settings"].get("env")) and not options.env:
        return None
    given = {name: getattr(options, name) for name in ("policy", "network", "head", "env")}
    return prepare(options.run, given | {"episodes": _EPISODES} | ({"env_workers": 0} if team.spec.is_external else {}))


def _observations_in(setup: EvalSetup) -> list[np.ndarray]:
    """A sample [row, feature] of what each seat sees as the team plays."""
    assert setup.team is not None
    seen: list[list[np.ndarray]] = [[] for _ in setup.team]
    memory = blank_memory(setup.matches, len(setup.team), setup.team.memory_size)
    random = np.random.default_rng(0)
    with open_game(setup) as game:
        for step in itertools.islice(play(setup.player, game, setup.episodes), _MOST_STEPS):
            for seat, rows in enumerate(setup.team.rows(step.observations, ~step.inactive, memory)):
                seen[seat] += list(rows[step.counted & ~step.inactive[:, seat]])
    return [random.permutation(np.array(rows))[:_MOST_EXAMPLES] for rows in seen]


def main(arguments: Sequence[str]) -> None:
    parser = Parser(
        prog="hfo-marl export",
        description="Writes a trained team as a Python package that runs without hfo_marl, or a dataset for Minari.",
    )
    parser.add_argument("run", metavar="RUN", help="A run folder, a policy file, or a shipped policy such as 2v0.")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="DIR", help="A new folder, such as my_team.")
    target.add_argument("--minari", metavar="ID", help="RUN is a dataset, which gets this id, such as hfo/base-v0.")
    parser.add_argument("--policy", default="best", metavar="best|last|STEP", help="Default: best.")
    parser.add_argument("--side", metavar="offense|defense", help="Of a run that has both. Default: both.")
    parser.add_argument("--network", metavar="module:Class", help="Your own network, if the run was trained with one.")
    parser.add_argument("--head", metavar="module:Class", help="Your own head, likewise.")
    parser.add_argument("--scenario", metavar="NvM", help="Other team sizes, for a policy with --network attention.")
    parser.add_argument("--env", metavar="module:factory", help="Your own game, to check your own network in.")
    options = parser.parse_fully(arguments)
    if options.minari:
        from hfo_marl.export.minari_datasets import write_minari  # it imports Gymnasium

        written = write_minari(read_dataset(options.run), options.minari, options.side)
        print(
            f"Wrote {options.minari}: {written.total_episodes:,} episodes of one agent, {written.total_steps:,} steps."
        )
        print(f"In Python: minari.load_dataset({options.minari!r})")
        return
    out, name = options.out, options.out.name
    if not name.isidentifier() or keyword.iskeyword(name) or name in _TAKEN_NAMES:
        raise InputError(f"--out becomes a package, and Python could not import one named '{name}'. Try my_team.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another --out, or remove it first.")
    check_room_beside(out)
    team = load_policy(options.run, options.policy, options.network, options.scenario, options.head)
    team = team.side(options.side.lower()) if options.side else team
    setup = _own_game(team, options) if is_users(team.network) or any(one.own_head for one in team) else None
    needs = write_package(team, out, _observations_in(setup) if setup else [np.empty(0)] * len(team))
    print(f"Wrote {out}: {', '.join(team.spec.seat_names)}, of step {team.about['step']:,}.")
    print(f"It needs Python 3.11 or newer and {', '.join(needs)}. From the folder above it:")
    print(f"  import {name}\n  team = {name}.load()\n  actions = team.act(observations)")
