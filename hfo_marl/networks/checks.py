"""Refuses a torch module that could not be trained, saved or evaluated."""

import functools

import torch
from torch import Tensor, nn

from hfo_marl.errors import InputError
from hfo_marl.networks.torso import Torso
from hfo_marl.seeds import seeded

_TRAINING_PASSES = 32  # so that state which changes only now and then shows too


class _Unusable(Exception):
    """A module cannot be used. The text says what it does wrong."""


def check_torso(torso: Torso, inputs: Tensor) -> None:
    """Tries a torso on some real inputs [batch, *input_shape]. Errors that the module raises itself pass through."""
    modules = []
    for seed in (1, 2):
        with seeded([seed]), torch.no_grad():
            modules.append(torso.build().eval())
            modules[-1](inputs.clone())  # a lazy module makes its weights here
    try:
        _check_gradient(modules[0].train(), inputs)
        with torch.no_grad():
            for _ in range(_TRAINING_PASSES):
                modules[0](inputs.clone())
            _check_evaluation(modules[0].eval(), inputs)
            _check_saving(modules[0], modules[1], inputs)
    except _Unusable as fault:
        raise InputError(f"--network {torso.name} {fault}") from None


def _features(module: nn.Module, inputs: Tensor, seed: int = 0) -> Tensor:
    with seeded([seed]):
        features = module(inputs.clone())
    if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != len(inputs) or not features.numel():
        got = f"the shape {list(features.shape)}" if isinstance(features, Tensor) else f"a {type(features).__name__}"
        raise _Unusable(f"must return one tensor of shape [batch, n], but gave {got} for inputs {list(inputs.shape)}.")
    if features.dtype != torch.float32:
        raise _Unusable(f"must return float32 features, not {features.dtype}.")
    if not features.isfinite().all():
        raise _Unusable("returns NaN or infinity. Look for a log, a root or a division: some inputs are zero or below.")
    return features


def _alike(first: Tensor, second: Tensor) -> bool:
    """Whether they are equal but for rounding, which depends on the order of sums."""
    return first.shape == second.shape and bool((first - second).abs().max() <= 1e-3 * second.abs().max())


def _check_gradient(module: nn.Module, inputs: Tensor) -> None:
    features = _features(module, inputs)
    if trained := [weights for weights in module.parameters() if weights.requires_grad]:
        if not features.requires_grad:
            raise _Unusable("has weights, but no gradient reaches them. Do not detach its features or leave torch.")
        gradients = torch.autograd.grad(features.square().sum(), trained, materialize_grads=True)
        if any(gradient.is_sparse for gradient in gradients):
            raise _Unusable("has a sparse gradient. Make its embeddings with sparse=False.")
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise _Unusable("has a NaN or infinite gradient. Look for a root or a norm of something that can be zero.")


def _check_evaluation(module: nn.Module, inputs: Tensor) -> None:
    before, features = _saved(module), _features(module, inputs)
    if changed := [name for name, value in module.state_dict().items() if not torch.equal(value, before[name])]:
        raise _Unusable(f"changes '{changed[0]}' when it is evaluated. Change state only `if self.training`.")
    if not _alike(_features(module, inputs, seed=1), features):
        raise _Unusable("gives other features each time that it is evaluated. Add noise only `if self.training`.")
    if not _alike(_features(module, inputs[-1:]), features[-1:]):
        raise _Unusable("mixes the rows of a batch, which are unrelated steps. Attention layers need batch_first=True.")


def _check_saving(module: nn.Module, other: nn.Module, inputs: Tensor) -> None:
    other.load_state_dict(_saved(module))
    features_of = functools.partial(_features, inputs=inputs)
    if not all(_alike(features_of(other.train(mode)), features_of(module.train(mode))) for mode in (False, True)):
        raise _Unusable(
            "cannot be saved: a new one with the same state_dict gives other features. Keep layers in "
            "nn.ModuleList or nn.Sequential rather than a list, and other state in `register_buffer`."
        )


def _saved(module: nn.Module) -> dict[str, Tensor]:
    """A module's state, as it would come back from a file."""
    saved = {}
    for name, value in module.state_dict().items():
        try:
            if name.endswith("_extra_state"):
                raise TypeError
            saved[name] = torch.from_numpy(value.numpy(force=True).copy())
        except TypeError:
            raise _Unusable(f"cannot be saved: '{name}' must be a parameter or buffer that NumPy can hold.") from None
    return saved
