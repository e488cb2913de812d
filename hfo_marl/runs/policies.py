"""A trained team, and its file."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.agents.algorithms import POLICIES
from hfo_marl.agents.inputs import Encoder
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.transfer import Networks, import_networks
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import Scenario
from hfo_marl.places import named_path
from hfo_marl.runs.files import DamagedFileError, open_archive, write_archive
from hfo_marl.runs.folder import RunFolder

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "pretrained"


def encoder_for(scenario: Scenario, style: str) -> Encoder:
    return Encoder(style, scenario.attackers - 1, scenario.defense_npcs)


class TeamPolicy(Sequence[Policy]):
    """Each agent's greedy policy, in joining order.

    `scenario` is the match that it was trained on, and `about` says how: its settings and its step.
    """

    def __init__(self, scenario: Scenario, networks: Sequence[Networks], about: dict[str, Any]) -> None:
        self.scenario = scenario
        self.networks = networks  # with the critics, which a warm start needs
        self.about = about
        self.encoder = encoder_for(scenario, about["settings"]["inputs"])
        inputs, hidden, compiled = self.encoder.size, about["settings"]["hidden"], about["settings"]["compiled"]
        for arrays, (layer, sizes) in itertools.product(networks, enumerate(itertools.pairwise([inputs, *hidden]))):
            if arrays[f"actor/{layer}/matrix"].shape != (1, *sizes) or 0 in sizes:  # before memory is claimed for it
                raise ValueError(f"layer {layer} does not have the sizes that its settings give")
        self._policies = [POLICIES[about["head"]](self.encoder, hidden, compiled) for _ in networks]
        for policy, arrays in zip(self._policies, networks, strict=True):
            import_networks(policy, self.encoder, arrays, self.encoder)

    def __len__(self) -> int:
        return len(self._policies)

    def __getitem__(self, agent: Any) -> Any:
        return self._policies[agent]

    def act(self, observations: Any) -> Any:
        """Returns actions for a dict of observations from `parallel_env`, or for a lone agent's from `HFO-v0`."""
        by_name = {f"offense_{shirt}": policy for shirt, policy in zip(self.scenario.shirts, self, strict=False)}
        if not isinstance(observations, Mapping) and len(self) == 1:
            return self[0].act(observations)
        if not isinstance(observations, Mapping) or not set(observations) <= set(by_name):
            raise InputError(f"This team takes a dict of observations for {list(by_name)}. One agent is policy[k].")
        return {name: by_name[name].act(observation) for name, observation in observations.items()}

    def moves(self, observations: np.ndarray) -> np.ndarray:
        """From observations [match, agent, feature] to moves [match, agent, 3]."""
        return np.stack([policy.moves(observations[:, agent]) for agent, policy in enumerate(self)], axis=1)

    def seated_in(self, scenario: Scenario) -> "TeamPolicy":
        """The team for a match of the same sizes, but other scripted attackers. A policy keeps its shirt."""
        by_shirt = dict(zip(self.scenario.shirts, self.networks, strict=False))
        shirts = scenario.shirts[: scenario.offense_agents]
        return TeamPolicy(scenario, [by_shirt.get(shirt, self.networks[0]) for shirt in shirts], self.about)

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "scenario": dataclasses.asdict(self.scenario), "about": self.about}
        arrays = {
            f"agent{agent}/{name}": array for agent, own in enumerate(self.networks) for name, array in own.items()
        }
        write_archive(path, header, arrays)


def _find(source: str | os.PathLike[str]) -> Path:
    path = named_path(source)
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.npz"))}
    if path.is_file():
        return path
    if RunFolder(path).policy.is_file():
        return RunFolder(path).policy
    if RunFolder(path).config.is_file():
        raise InputError(f"{path} has no policy yet: one is saved at the first evaluation. Go on with --resume.")
    if str(source).lower() in shipped:
        return shipped[str(source).lower()]
    raise InputError(f"{path} is not a run folder, a policy file or a shipped policy ({', '.join(shipped)}).")


def load_policy(source: str | os.PathLike[str]) -> TeamPolicy:
    """Loads the best policy of a run folder, a policy file, or a shipped policy by its scenario's name."""
    path = _find(source)
    with open_archive(path, FORMAT) as (header, arrays):
        try:
            scenario = Scenario(**header["scenario"])
            prefixes = [f"agent{agent}/" for agent in range(scenario.offense_agents)]
            networks = [
                {
                    name.removeprefix(prefix): arrays[name].astype(np.float32)
                    for name in arrays
                    if name.startswith(prefix)
                }
                for prefix in prefixes
            ]
            return TeamPolicy(scenario, networks, header["about"])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DamagedFileError(
                f"{path} is not a policy file ({error}). Name a run folder or its policy.npz."
            ) from None
