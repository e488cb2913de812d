"""Networks as plain named arrays, as a policy file holds them."""

from collections.abc import Iterator, Mapping

import numpy as np
from torch import nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.errors import InputError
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


def networks_by_role(owner: nn.Module) -> Iterator[tuple[str, Network]]:
    """A network and its target, such as `critics` and `target_critics`, have one role. The policy's come last."""
    for name, network in sorted(_networks_in(owner), key=lambda pair: pair[0].startswith("policy.")):
        yield name.rpartition(".")[2].removeprefix("target_"), network


def export_networks(owner: nn.Module) -> Networks:
    return {
        f"{role}/{name}": array
        for role, network in networks_by_role(owner)
        for name, array in network.to_arrays().items()
    }


def arrays_of(role: str, arrays: Mapping[str, np.ndarray]) -> Networks:
    """One network's, without the role in their names."""
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{role}/")}


def fits(network: Network, saved: Mapping[str, np.ndarray]) -> bool:
    shapes, wanted = ({name: array.shape for name, array in one.items()} for one in (saved, network.to_arrays()))
    return shapes == wanted


def import_networks(owner: nn.Module, encoder: BaseEncoder, arrays: Mapping[str, np.ndarray]) -> None:
    """The inverse of `export_networks`."""
    if encoder.standardizer:
        encoder.standardizer.load(arrays)
    for role, network in networks_by_role(owner):
        if not fits(network, saved := arrays_of(role, arrays)):
            raise InputError(f"The stored network '{role}' is missing or has other sizes than this one.")
        network.load_arrays(saved)
