"""What --network and --optimizer name."""

import functools
import inspect
import json
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.acting.team_encoder import TeamEncoder
from hfo_marl.config import LearningOptions
from hfo_marl.config.classes import find_class, import_class, is_users
from hfo_marl.errors import InputError, suggestion
from hfo_marl.networks.attention import PlayerAttention
from hfo_marl.networks.cnn import Cnn, WithNumbers
from hfo_marl.networks.optimizers import TorchOptimizerClass, torch_adam
from hfo_marl.networks.recurrent import dense_layers
from hfo_marl.networks.team import OwnFeatures, TeamNetwork
from hfo_marl.networks.torso import Recurrence, Torso
from hfo_marl.specs import ActionSpec, GroupSpec


def recurrence_for(settings: Mapping[str, Any], actions: ActionSpec) -> Recurrence | None:
    size, move_size = settings["gru_size"], len(actions.kinds) * actions.move_size
    return Recurrence(size, move_size, settings["reward_input"], settings["arms"]) if size else None


def torso_name(network: str, sees_images: bool) -> str:
    """--network, without any GRU."""
    return ("cnn" if sees_images else "mlp") if network == "gru" else network


def encoder_of(settings: Mapping[str, Any], group: GroupSpec) -> BaseEncoder:
    """What --inputs and --network ask for. It imports a user's class."""
    network = settings["network"]
    if not (is_users(network) and issubclass(kind := import_class(network), TeamNetwork)):
        return encoder_for(group, settings["inputs"], settings["kicks"])
    if kind.delay not in (0, 1):
        raise InputError(f"The `delay` of {network} must be 0 or 1, not {kind.delay!r}.")
    if group.observations.is_image:
        raise InputError(f"{network} sees the team, which it can only where observations are no images.")
    return encoder_for(group, settings["inputs"], settings["kicks"], kind.delay)


def torso_for(settings: Mapping[str, Any], encoder: BaseEncoder) -> Torso | None:
    """What --network names, or None for the MLP without memory. It imports a user's class."""
    network, network_args = settings["network"], settings["network_args"]
    arguments, recurrence = json.loads(network_args), recurrence_for(settings, encoder.actions)
    network = torso_name(network, encoder.sees_images)
    if network == "mlp":
        if arguments:
            sizes = "--hidden" + " and --gru-size" * bool(recurrence)
            raise InputError(f"--network {settings['network']} takes no --network-args. Its sizes are {sizes}.")
        dense = functools.partial(dense_layers, encoder.size, settings["hidden"])
        return recurrence and Torso(network, (encoder.size,), dense, recurrence)
    if network == "attention" and encoder.players is None:
        raise InputError("--network attention needs the players in HFO's compact inputs. Use --inputs compact, or mlp.")
    if network == "cnn" and not encoder.sees_images:
        raise InputError(
            f"--network cnn needs images, and the inputs here are numbers of shape {encoder.input_shape}. Use mlp."
        )
    kind = find_class(network, {"attention": PlayerAttention, "cnn": Cnn}, nn.Module)
    first = encoder.players if network == "attention" else encoder.input_shape
    if isinstance(encoder, TeamEncoder):
        first = encoder.seats, encoder.alone.size
    try:
        inspect.signature(kind).bind(first, **arguments)
    except TypeError as error:
        raise InputError(
            f"--network {network} is built as Class(input_shape, **args), which fails with --network-args "
            f"{network_args}: {error}."
        ) from None

    def build() -> nn.Module:
        module = kind(first, **json.loads(network_args))  # read anew, as a class may change a list that it is given
        if isinstance(module, PlayerAttention):
            module.compiled = settings["compiled"]
        if isinstance(module, TeamNetwork) and isinstance(encoder, TeamEncoder):
            if module.delay != encoder.delay:
                raise InputError(f"{network} sets its `delay` in __init__. Set it in the body of the class.")
            return OwnFeatures(module, encoder.seats, encoder.alone.size)
        return module

    shape = encoder.input_shape
    if encoder.sees_images and (numbers := encoder.own_size - math.prod(shape)):
        return Torso(network, (encoder.own_size,), lambda: WithNumbers(build(), shape, numbers), recurrence)
    return Torso(network, shape, build, recurrence)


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
