"""The reference's tables of games and of what runs store."""

import inspect

from hfo_marl.adapting import rounds
from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.export import package
from hfo_marl.game import events, rules, team_model
from hfo_marl.game.scenario import ACTION_SETS, Scenario, named_settings
from hfo_marl.game.spec import actions_of, spec_of
from hfo_marl.modelling import recorded_game
from hfo_marl.runs import datasets, folder, upgrade
from hfo_marl.tasks.diagnostic import DIAGNOSTIC_GAMES
from tools.markdown import as_code, prose, table


def sizes() -> str:
    scenarios, rows = ("1v0", "2v0", "2v2", "3v3", "4v5"), []
    for feature_set in ("low", "high"):
        groups = [spec_of(Scenario(**named_settings(name), feature_set=feature_set)).first_group for name in scenarios]
        rows.append([f"{feature_set.title()}-level features", *(group.observations.size for group in groups)])
        rows.append(["A network's inputs, from those", *(encoder_for(group, "compact").size for group in groups)])
    return table(["With low-level actions", *scenarios], rows)


def kinds() -> str:
    """As at 3v3."""

    def listed(action_set: str, side: int) -> str:
        return as_code(kind.name for kind in actions_of(action_set, side, 2, 3).kinds)

    rows = ([f"`{name}`", listed(name, rules.OFFENSE), listed(name, rules.DEFENSE)] for name in ACTION_SETS)
    return table(["`--action-set`", "An attacker's kinds", "A defender's"], rows)


def endings() -> str:
    rows = ([events.ENDINGS.index(name), f"`{name}`", text] for name, text in events.MEANINGS.items())
    return table(["Number", "Ending", ""], rows)


def diagnostic_games() -> str:
    rows = (
        [f"`{name}`", game.spec.seats, prose(" ".join(inspect.getdoc(game).split()))]
        for name, game in DIAGNOSTIC_GAMES.items()
    )
    return table(["`--game`", "Seats", ""], rows)


def formats() -> str:
    written = {
        "`config.json` with the logs, and a run's other JSON files": folder.FORMAT,
        "Policies": folder.POLICY_FORMAT,
        "Checkpoints": upgrade.CHECKPOINT_FORMAT,
        "Trajectories": datasets.FORMAT,
        "Exported policies": package.FORMAT,
        "Models of teams": team_model.FORMAT,
        "`adapt.json`": rounds._FORMAT,
        "The recordings of `adapt`": recorded_game._FORMAT,
    }
    return table(["Files", "Format"], written.items())
