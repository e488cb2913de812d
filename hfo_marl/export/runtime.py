"""A trained team, exported by hfo_marl. `load()` returns it.

`team.act(observations)` takes and gives dicts by agent. `team[k].act(observation)` plays one agent, and
`team[k].command(observation)` gives the arguments for `HFOEnvironment.act`. Call `team.reset()` when an episode begins.
"""

# This file becomes the `__init__.py` of an exported package, with copies of the modules that it imports.

import importlib
import json
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hfo_marl.agents.acting.heads import HEADS
from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.acting.players import SeatPlayer, TeamPlayer
from hfo_marl.specs import GameSpec, GroupSpec

Arrays = Mapping[str, np.ndarray]


class NumpyMlp:
    """Linear layers with leaky ReLUs between them."""

    def __init__(self, weights: Arrays, leak: float) -> None:
        self._layers = [
            (weights[f"{layer}/matrix"][0], weights[f"{layer}/bias"][0]) for layer in range(len(weights) // 2)
        ]
        self._leak = np.float32(leak)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        values = np.concatenate(inputs, axis=1)
        for layer, (matrix, bias) in enumerate(self._layers):
            values = (np.maximum(values, self._leak * values) if layer else values) @ matrix + bias
        return [values]


class TracedNetwork:
    """Any other network: a function in traced.py, which lists its torch operations for a single row."""

    def __init__(self, weights: Arrays, function: str) -> None:
        import torch

        self._tensor = torch.tensor
        self._function = getattr(importlib.import_module(".traced", __name__), function)
        self._weights = types.SimpleNamespace(**{name: torch.tensor(array) for name, array in weights.items()})

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        rows = (
            self._function(self._weights, *(self._tensor(array[row : row + 1]) for array in inputs))
            for row in range(len(inputs[0]))
        )
        return [np.concatenate([tensor.numpy() for tensor in result]) for result in zip(*rows, strict=True)]


class ExportedPolicy(SeatPlayer):
    """`described` is a seat's entry in policy.json. It plays once it also inherits from a head."""

    def __init__(self, group: GroupSpec, described: Mapping[str, Any], weights: Arrays, sees_reward: bool) -> None:
        super().__init__(encoder_for(group, described["inputs"], described["kicks"], described.get("team_delay")))
        if self.encoder.standardizer:
            self.encoder.standardizer.load(weights)
        self.memory_size = described["memory_size"]
        self.sees_reward = sees_reward and self.memory_size > 0
        self.last_move, self._state = (slice(*described.get(part, [0])) for part in ("last_move", "state"))
        self._networks: dict[str, NumpyMlp | TracedNetwork] = {}
        for name, form in described["networks"].items():
            arrays = _under(f"{name}/", weights)
            self._networks[name] = (
                NumpyMlp(arrays, form["leak"]) if "leak" in form else TracedNetwork(arrays, form["function"])
            )

    def actor_outputs(self, inputs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        if not self.memory_size:
            return self._networks["actor"](inputs)[0]
        outputs, memory[:, self._state] = self._networks["actor"](inputs, memory[:, : self.memory_size])
        return outputs

    def critic_values(self, inputs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return self._networks["critic"](inputs, parameters)[0]


def _with_its_head(described: Mapping[str, Any]) -> type:
    heads, arguments = [HEADS[described["head"]]], {}
    if own := described.get("own_head"):
        heads.insert(0, getattr(importlib.import_module(f".{own['module']}", __name__), own["class"].partition(":")[2]))
        arguments = own["arguments"]
    return type(ExportedPolicy.__name__, (ExportedPolicy, *heads), arguments)


class ExportedTeam(TeamPlayer[ExportedPolicy]):
    """`about` has the settings and the step that made it."""

    def __init__(self, description: Mapping[str, Any], weights: Arrays) -> None:
        spec = GameSpec.from_json(description["specs"])
        policies = [
            _with_its_head(described)(
                spec.group_of(seat), described, _under(f"agent{seat}/", weights), description["sees_reward"]
            )
            for seat, described in enumerate(description["seats"])
        ]
        super().__init__(spec, policies)
        self.about = description["about"]


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def load() -> ExportedTeam:
    """Each call gives a team with a memory of its own."""
    folder = Path(__file__).parent
    with np.load(folder / "weights.npz", allow_pickle=False) as weights:
        return ExportedTeam(json.loads((folder / "policy.json").read_bytes()), weights)
