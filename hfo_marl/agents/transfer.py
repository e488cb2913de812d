"""Networks as plain named arrays: to store them, and to carry them to another scenario."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import nn

from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.inputs import Encoder
from hfo_marl.errors import InputError
from hfo_marl.game.actions import KICK, KINDS
from hfo_marl.networks.mlp import Mlp

Networks = dict[str, np.ndarray]  # "<network>/<layer>/matrix" and "<network>/<layer>/bias"


def _roles(owner: nn.Module) -> Iterator[tuple[str, Mlp]]:
    """A network and its target, such as `critics` and `target_critics`, have one role. The policy's come last."""
    networks = [(name, module) for name, module in owner.named_modules() if isinstance(module, Mlp)]
    for name, network in sorted(networks, key=lambda pair: pair[0].startswith("policy.")):
        yield name.rpartition(".")[2].removeprefix("target_"), network


def export_networks(owner: nn.Module) -> Networks:
    arrays = {}
    for role, network in _roles(owner):
        for index, (matrix, bias) in enumerate(network.layers(network.weights.detach().cpu())):
            arrays[f"{role}/{index}/matrix"], arrays[f"{role}/{index}/bias"] = (
                matrix.numpy().copy(),
                bias.numpy().copy(),
            )
    return arrays


def import_networks(owner: nn.Module, encoder: Encoder, arrays: Mapping[str, np.ndarray], source: Encoder) -> None:
    """Loads networks that were made for `source`'s inputs. Inputs that they did not have start with no effect."""
    for role, network in _roles(owner):
        for index, layer in enumerate(network.layers(network.weights.detach())):
            for part, target in zip(("matrix", "bias"), layer, strict=True):
                saved = arrays.get(f"{role}/{index}/{part}")
                if saved is not None and (index, part) == (0, "matrix"):
                    saved = _widened(saved, source, encoder, network)
                if saved is None or saved.shape != tuple(target.shape):
                    raise InputError(f"The stored network '{role}' is missing or has other sizes than this one.")
                target.copy_(torch.from_numpy(saved))


def with_aimed_kicks(arrays: Networks, source: Encoder) -> Networks:
    """Makes networks for plain kicks over. Each kind of kick starts with the kick's score and a zero vector."""
    arrays = dict(arrays)
    kinds = np.minimum(np.arange(AimedPolicy.kinds), KICK)

    def spread_out(array: np.ndarray, axis: int) -> np.ndarray:
        plain = np.moveaxis(array, axis, 0)
        kick_vectors = np.zeros_like(plain, shape=(2 * (len(kinds) - KICK), *plain.shape[1:]))
        return np.moveaxis(np.concatenate([plain[kinds], plain[KINDS : KINDS + 2 * KICK], kick_vectors]), 0, axis)

    last_layer = sum(name.startswith("actor/") for name in arrays) // 2 - 1
    for part in ("matrix", "bias"):
        arrays[f"actor/{last_layer}/{part}"] = spread_out(arrays[f"actor/{last_layer}/{part}"], -1)
        if f"spread/0/{part}" in arrays:  # PPO's
            arrays[f"spread/0/{part}"] = arrays[f"spread/0/{part}"][..., kinds]
    if (first := arrays.get("critics/0/matrix")) is not None:  # TD3's; what it knew of teammates' actions is dropped
        arrays["critics/0/matrix"] = np.concatenate([first[:, : source.size], spread_out(first[:, -3 * KINDS :], 1)], 1)
    return arrays


def _widened(matrix: np.ndarray, source: Encoder, encoder: Encoder, network: Mlp) -> np.ndarray:
    """A first layer's rows are the encoder's inputs, then a centralized critic's context, then the action."""
    wide = np.zeros((len(matrix), network.sizes[0], matrix.shape[2]), dtype=np.float32)
    wide[:, source.columns_in(encoder)] = matrix[:, : source.size]
    context = min(matrix.shape[1] - source.size, network.sizes[0] - encoder.size) - network.actions
    wide[:, encoder.size : encoder.size + context] = matrix[:, source.size : source.size + context]
    if network.actions:
        wide[:, -network.actions :] = matrix[:, -network.actions :]
    return wide
