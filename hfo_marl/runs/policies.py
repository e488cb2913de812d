"""A trained team, and its file."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.agents.algorithms import POLICIES
from hfo_marl.agents.choices import torso_for
from hfo_marl.agents.inputs import encoder_for
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.transfer import Networks, import_networks
from hfo_marl.config.classes import is_users, named
from hfo_marl.config.declaring import whole_number
from hfo_marl.config.settings import checked
from hfo_marl.config.upgrade import upgraded
from hfo_marl.errors import InputError, blaming
from hfo_marl.game.scenario import Scenario, named_settings
from hfo_marl.game.spec import spec_of
from hfo_marl.places import named_path
from hfo_marl.runs.files import DamagedFileError, open_archive, write_archive
from hfo_marl.runs.folder import RunFolder
from hfo_marl.seeds import seeded
from hfo_marl.specs import GameSpec

FORMAT = 2  # format 1 has no specs, and MLPs only
SHIPPED = Path(__file__).parents[1] / "pretrained"


class TeamPolicy(Sequence[Policy]):
    """Each seat's greedy policy, in joining order.

    `scenario` is the HFO match that it plays, or None in another game. `about` has the settings and the step that
    made it. Making one imports the network's class if those settings name a user's.
    """

    def __init__(self, game: Scenario | GameSpec, networks: Sequence[Networks], about: dict[str, Any]) -> None:
        self.scenario: Any = game if isinstance(game, Scenario) else None
        self.spec = spec_of(game) if isinstance(game, Scenario) else game
        self.networks = networks  # with the critics, which a warm start needs
        self.about = about
        settings = upgraded(about["settings"])
        self.network = settings["network"]
        self.encoder = encoder_for(self.spec.team, settings["inputs"])
        torso = torso_for(self.network, settings["network_args"], self.encoder)
        layers = list(enumerate(itertools.pairwise([self.encoder.size, *settings["hidden"]]))) if torso is None else []
        for arrays, (layer, sizes) in itertools.product(networks, layers):
            if arrays[f"actor/{layer}/matrix"].shape != (1, *sizes) or 0 in sizes:  # before memory is claimed for it
                raise ValueError(f"layer {layer} does not have the sizes that its settings give")
        kind = POLICIES[about["head"]]
        with seeded([0]):  # which leaves the caller's random numbers alone
            self._policies = [kind(self.encoder, settings["hidden"], settings["compiled"], torso) for _ in networks]
        for policy, arrays in zip(self._policies, networks, strict=True):
            import_networks(policy, self.encoder, arrays, self.encoder)

    def __len__(self) -> int:
        return len(self._policies)

    def __getitem__(self, agent: Any) -> Any:
        return self._policies[agent]

    def act(self, observations: Any) -> Any:
        """Returns actions for a dict of observations from `parallel_env`, or for a lone agent's from `HFO-v0`."""
        by_name = dict(zip(self.spec.team.seats, self, strict=True))
        if not isinstance(observations, Mapping) and len(self) == 1:
            return self[0].act(observations)
        if not isinstance(observations, Mapping) or not set(observations) <= set(by_name):
            raise InputError(f"This team takes a dict of observations for {list(by_name)}. One agent is policy[k].")
        return {name: by_name[name].act(observation) for name, observation in observations.items()}

    def moves(self, observations: np.ndarray) -> np.ndarray:
        """From observations [match, seat, feature] to moves [match, seat, move_size]."""
        return np.stack([policy.moves(observations[:, seat]) for seat, policy in enumerate(self)], axis=1)

    def seated_in(self, scenario: Scenario) -> "TeamPolicy":
        """The team for another HFO match. A policy keeps its shirt, and a new shirt gets the first policy."""
        sizes = [(match.attackers, match.defense_npcs) for match in (scenario, self.scenario)]
        if sizes[0] != sizes[1] and self.network != "attention":
            raise InputError(
                f"This policy plays {self.scenario.name}, and cannot see the players of {scenario.name}. "
                "To carry it to a larger scenario, train with --init-from. Only --network attention plays any size."
            )
        by_shirt = dict(zip(self.scenario.shirts, self.networks, strict=False))
        shirts = scenario.shirts[: scenario.offense_agents]
        return TeamPolicy(scenario, [by_shirt.get(shirt, self.networks[0]) for shirt in shirts], self.about)

    def save(self, path: Path) -> None:
        scenario = self.scenario and dataclasses.asdict(self.scenario)
        header = {"format": FORMAT, "scenario": scenario, "specs": self.spec.as_json(), "about": self.about}
        arrays = {f"agent{seat}/{name}": array for seat, own in enumerate(self.networks) for name, array in own.items()}
        write_archive(path, header, arrays)


def read_about(path: Path) -> dict[str, Any]:
    """Is empty if there is no whole policy."""
    if not path.exists():
        return {}
    try:
        with open_archive(path, FORMAT) as (header, _):
            return header.get("about", {})
    except DamagedFileError:
        return {}


def _in_run(folder: RunFolder, choice: str) -> Path:
    if choice in ("best", "last"):
        if (path := folder.policy if choice == "best" else folder.last_policy).is_file():
            return path
        when = "at the first evaluation" if choice == "best" else "with each checkpoint"
        raise InputError(
            f"{folder.path} has no {'last ' * (choice == 'last')}policy yet: one is saved {when}. Go on with --resume."
        )
    try:
        step = whole_number(choice)
    except ValueError:
        raise InputError(f"--policy must be best, last or a snapshot's step, not '{choice}'.") from None
    # A snapshot is named by the step that it was due at, and is from the end of the cycle that passed that step.
    steps = folder.snapshot_steps()
    due = max((due for due in steps if due <= step), default=None)
    if due is not None and (due == step or read_about(folder.snapshot(due)).get("step") == step):
        return folder.snapshot(due)
    listed = ", ".join(map(str, steps if len(steps) <= 12 else [*steps[:6], "...", *steps[-5:]]))
    fix = f"It has those of the steps {listed}." if steps else "Train with --snapshot-every to keep some."
    raise InputError(f"{folder.path} has no snapshot of step {step}. {fix}")


def _find(source: str | os.PathLike[str], choice: str) -> Path:
    path, shipped = named_path(source), {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    if not path.is_file() and (RunFolder(path).policy.is_file() or RunFolder(path).config.is_file()):
        return _in_run(RunFolder(path), choice)
    if not path.is_file() and str(source).lower() not in shipped:
        raise InputError(f"{path} is not a run folder, a policy file or a shipped policy ({', '.join(shipped)}).")
    if choice != "best":
        raise InputError(f"--policy chooses among a run folder's policies, and {source} is a single one. Leave it out.")
    return path if path.is_file() else shipped[str(source).lower()]


def _named_network(path: Path, stored: Any, given: Any) -> str:
    """A file must not decide which code is imported. The class may have moved, so its name may differ."""
    if given is None and is_users(stored):
        raise InputError(
            f"{path} has a network of the class {stored}, which is imported only if you name it. "
            f'Add --network {stored}, or in Python network="{stored}".'
        )
    given = checked({"network": stored if given is None else named(given)})["network"]
    if given != stored and not (is_users(given) and is_users(stored)):
        raise InputError(f"{path} has the network {stored}, not {given}.")
    return given


def load_policy(
    source: str | os.PathLike[str],
    policy: str | int = "best",
    network: str | type | None = None,
    scenario: str | None = None,
) -> TeamPolicy:
    """Loads a policy of a run folder, a policy file, or a shipped policy by its scenario's name.

    `policy` is "best", "last" or a snapshot's step. `network` must name the class if it was trained with a user's.
    `scenario`, such as "4v5", seats an attention policy in teams of other sizes.
    """
    team = _read(_find(source, str(policy).strip().lower()), network)
    if scenario is not None and team.scenario is None:
        raise InputError(f"This policy plays {team.spec.name}, which has no scenarios.")
    return team if scenario is None else team.seated_in(Scenario(**named_settings(scenario)))


def _read(path: Path, network: str | type | None) -> TeamPolicy:
    damage = (KeyError, TypeError, ValueError, AttributeError, IndexError)

    def not_a_policy(error: Exception) -> DamagedFileError:
        return DamagedFileError(f"{path} is not a policy file ({error}). Name a run folder or its policy.npz.")

    with open_archive(path, FORMAT) as (header, arrays):
        try:
            game = Scenario(**header["scenario"]) if header["scenario"] else GameSpec.from_json(header["specs"])
            seats = game.offense_agents if isinstance(game, Scenario) else game.seats
            prefixes = [f"agent{seat}/" for seat in range(seats)]
            networks = [
                {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
                for prefix in prefixes
            ]
            about = header["about"]
            stored = about["settings"].get("network", "mlp")
        except damage as error:
            raise not_a_policy(error) from None
    if is_users(chosen := _named_network(path, stored, network)):
        with blaming(f"{path} cannot be loaded into {chosen}"):
            return TeamPolicy(game, networks, about | {"settings": about["settings"] | {"network": chosen}})
    try:
        return TeamPolicy(game, networks, about)
    except damage as error:
        raise not_a_policy(error) from None
