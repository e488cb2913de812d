"""Networks as plain named arrays: to store them, and to carry them to another scenario."""

from collections.abc import Iterator, Mapping

import numpy as np
from torch import nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.errors import InputError
from hfo_marl.game.actions import KICK, KINDS
from hfo_marl.game.aimed_kicks import PASS
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network

# An MLP's are "<role>/<layer>/matrix" and "<role>/<layer>/bias". Any other's are "<role>/<key of its state_dict>".
# Beside them lie the statistics of any `Standardizer`.
Networks = dict[str, np.ndarray]


def _networks_in(owner: nn.Module, path: str = "") -> Iterator[tuple[str, Network]]:
    for name, child in owner.named_children():
        if isinstance(child, Network):
            yield path + name, child
        else:
            yield from _networks_in(child, f"{path}{name}.")


def _roles(owner: nn.Module) -> Iterator[tuple[str, Network]]:
    """A network and its target, such as `critics` and `target_critics`, have one role. The policy's come last."""
    for name, network in sorted(_networks_in(owner), key=lambda pair: pair[0].startswith("policy.")):
        yield name.rpartition(".")[2].removeprefix("target_"), network


def export_networks(owner: nn.Module) -> Networks:
    return {f"{role}/{name}": array for role, network in _roles(owner) for name, array in network.to_arrays().items()}


def import_networks(
    owner: nn.Module, encoder: BaseEncoder, arrays: Mapping[str, np.ndarray], source: BaseEncoder
) -> None:
    """Loads networks that were made for `source`'s inputs. Inputs that an MLP did not have start with no effect."""
    if encoder.standardizer:
        encoder.standardizer.load(arrays)
    for role, network in _roles(owner):
        saved = {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{role}/")}
        if isinstance(network, Mlp) and "0/matrix" in saved and role != "hypernetwork":
            saved["0/matrix"] = _widened(saved["0/matrix"], source, encoder, network)
        shapes, wanted = ({name: array.shape for name, array in one.items()} for one in (saved, network.to_arrays()))
        if shapes != wanted:
            raise InputError(f"The stored network '{role}' is missing or has other sizes than this one.")
        network.load_arrays(saved)


def with_aimed_kicks(arrays: Networks, source: BaseEncoder) -> Networks:
    """Converts MLPs from plain to aimed kicks. Each kind of kick starts with the kick's score and a zero vector."""
    arrays = dict(arrays)
    kinds = np.minimum(np.arange(PASS + 1), KICK)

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


def _widened(matrix: np.ndarray, source: BaseEncoder, encoder: BaseEncoder, network: Mlp) -> np.ndarray:
    """A first layer's rows are the encoder's inputs, then a centralized critic's context, then the action."""
    wide = np.zeros((len(matrix), network.sizes[0], matrix.shape[2]), dtype=np.float32)
    wide[:, source.columns_in(encoder)] = matrix[:, : source.size]
    stored, wanted = matrix.shape[1] - source.size - network.actions, network.sizes[0] - encoder.size - network.actions
    # Teammates carry over one by one. A true state fits only the same players.
    are_teammates = not any(size % (encoder.own_size + network.actions) for size in (stored, wanted))
    context = min(stored, wanted) if are_teammates or stored == wanted else 0
    wide[:, encoder.size : encoder.size + context] = matrix[:, source.size : source.size + context]
    if network.actions:
        wide[:, -network.actions :] = matrix[:, -network.actions :]
    return wide
