"""What --network and --optimizer name."""

import functools
import inspect
import json

import torch
from torch import nn

from hfo_marl.agents.encoding import BaseEncoder
from hfo_marl.config import LearningOptions
from hfo_marl.config.classes import find_class
from hfo_marl.errors import InputError, suggestion
from hfo_marl.networks.architecture import Torso
from hfo_marl.networks.attention import PlayerAttention
from hfo_marl.networks.cnn import Cnn
from hfo_marl.networks.optimizers import TorchOptimizerClass, torch_adam


def torso_for(network: str, network_args: str, encoder: BaseEncoder) -> Torso | None:
    """Imports the class if `network` is a user's. Is None for the MLP."""
    arguments = json.loads(network_args)
    if network == "mlp":
        if arguments:
            raise InputError("--network mlp takes no --network-args. Its sizes are --hidden.")
        return None
    if network == "attention" and encoder.players is None:
        raise InputError("--network attention needs the players in HFO's compact inputs. Use --inputs compact, or mlp.")
    if network == "cnn" and not encoder.sees_pictures:
        raise InputError(
            f"--network cnn needs pictures, and the inputs here are numbers of shape {encoder.input_shape}. Use mlp."
        )
    kind = find_class(network, {"attention": PlayerAttention, "cnn": Cnn}, nn.Module)
    first = encoder.players if network == "attention" else encoder.input_shape
    try:
        inspect.signature(kind).bind(first, **arguments)
    except TypeError as error:
        raise InputError(
            f"--network {network} is built as Class(input_shape, **args), which fails with --network-args "
            f"{network_args}: {error}."
        ) from None
    # The arguments are read anew each time, as a class may change a list that it is given.
    return Torso(network, encoder.input_shape, lambda: kind(first, **json.loads(network_args)))


def torch_optimizer(options: LearningOptions) -> TorchOptimizerClass:
    """Returns what makes an optimizer from weights and `lr`."""
    name, arguments = options.optimizer, json.loads(options.optimizer_args)
    if "lr" in arguments:
        raise InputError("--optimizer-args cannot set lr. Use --actor-lr and --critic-lr.")
    if name == "adam" and not arguments:
        return torch_adam
    known = {
        key.lower(): kind
        for key, kind in vars(torch.optim).items()
        if isinstance(kind, type) and issubclass(kind, torch.optim.Optimizer) and kind is not torch.optim.Optimizer
    }
    if ":" not in name and name not in known:
        raise InputError(
            f"--optimizer must be one of torch.optim, or module:Class, not '{name}'.{suggestion(name, known)}"
        )
    arguments = {key: tuple(value) if isinstance(value, list) else value for key, value in arguments.items()}
    return functools.partial(find_class(name, known, torch.optim.Optimizer), **arguments)
