"""Refuses a torch module that could not be trained, saved or evaluated."""

import torch
from torch import Tensor, nn

from hfo_marl.errors import InputError
from hfo_marl.networks.architecture import Torso
from hfo_marl.seeds import seeded


def check_torso(torso: Torso, inputs: Tensor) -> None:
    """Tries it on some real inputs [batch, *input_shape]. Errors that the module raises itself pass through."""

    def refuse(fault: str) -> InputError:
        return InputError(f"--network {torso.name} {fault}")

    def features_of(module: nn.Module, rows: Tensor) -> Tensor:
        with seeded([0]):
            features = module(rows.clone())
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != len(rows) or not features.numel():
            got = (
                f"the shape {list(features.shape)}" if isinstance(features, Tensor) else f"a {type(features).__name__}"
            )
            raise refuse(f"must return one tensor of shape [batch, n], but gave {got} for inputs {list(rows.shape)}.")
        if features.dtype != torch.float32:
            raise refuse(f"must return float32 features, not {features.dtype}.")
        if not features.isfinite().all():
            raise refuse(
                "returns NaN or infinity. Look for a log, a root or a division: some inputs are zero or below."
            )
        return features

    modules = []
    for seed in (1, 2):
        with seeded([seed]), torch.no_grad():
            modules.append(torso.build().eval())
            modules[-1](inputs.clone())  # a lazy module makes its weights here
    module, other = modules

    with torch.no_grad():
        if features_of(module, inputs).shape[1] != features_of(module, inputs[:1]).shape[1]:
            raise refuse("must return as many features for a batch of any size.")
    features = features_of(module.train(), inputs)
    if trained := [weights for weights in module.parameters() if weights.requires_grad]:
        if not features.requires_grad:
            raise refuse("has weights, but no gradient reaches them. Do not detach its features or leave torch.")
        gradients = torch.autograd.grad(features.square().sum(), trained, materialize_grads=True)
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise refuse("has a NaN or infinite gradient. Look for a root or a norm of something that can be zero.")

    saved = {name: _copy_to_save(value, name, torso) for name, value in module.eval().state_dict().items()}
    with torch.no_grad():
        wanted = features_of(module, inputs)
        if changed := [name for name, value in module.state_dict().items() if not torch.equal(value, saved[name])]:
            raise refuse(f"changes '{changed[0]}' when it is evaluated. Change state only `if self.training`.")
        other.load_state_dict(saved)
        if not torch.allclose(features_of(other, inputs), wanted, rtol=1e-4, atol=1e-6):
            raise refuse(
                "cannot be saved: a new one with the same state_dict gives other features. Keep layers in "
                "nn.ModuleList or nn.Sequential rather than a list, and other state in `register_buffer`."
            )


def _copy_to_save(value: object, name: str, torso: Torso) -> Tensor:
    try:
        return torch.from_numpy(Tensor.numpy(value, force=True).copy())  # type: ignore[arg-type]
    except TypeError:
        raise InputError(
            f"--network {torso.name} cannot be saved: '{name}' in its state_dict is no tensor that NumPy can hold."
        ) from None
