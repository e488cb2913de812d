"""Optimizers that clip gradients, average them over the ranks that share weights, and are saved in checkpoints."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hfo_marl.networks.compiled import steps
from hfo_marl.networks.mlp import Mlp

Average = Callable[[Tensor], None]  # replaces a tensor by its mean over the ranks that share weights
TorchOptimizerClass = Callable[..., torch.optim.Optimizer]


class Optimizer(nn.Module):
    """Trains one module. It is a module itself, so that an algorithm's checkpoint includes its state.

    An algorithm gets one from `setup.optimizer(module, learning_rate)`, and calls `minimize`. A subclass implements
    `apply_gradients`, and registers the buffer `steps`.

    Args:
        network: The module to train. Its weights with `requires_grad=False` are left alone.
        learning_rate: The rate before a schedule scales it.
        max_norm: A gradient that is longer, over all the module's weights, is scaled down to this norm.
        average: Averages a tensor over the ranks that share these weights. None if no other rank does.
    """

    steps: Tensor

    def __init__(self, network: nn.Module, learning_rate: float, max_norm: float, average: Average | None) -> None:
        super().__init__()
        self._trained_module = (network,)  # in a tuple, or torch would save its weights twice
        self._learning_rate = learning_rate
        self._max_norm = max_norm
        self._average = average

    @property
    def step_count(self) -> int:
        return int(self.steps)

    @property
    def trained(self) -> list[Tensor]:
        """The weights that it trains, in the order of the module's `parameters()`."""
        return [weights for weights in self._trained_module[0].parameters() if weights.requires_grad]

    def minimize(self, loss: Tensor, pace: float = 1.0) -> None:
        """Takes one step down the gradient of `loss`. There is no `zero_grad` or `backward` to call.

        Ranks that share weights must all call it, in the same order.

        Args:
            loss: A scalar. Only this optimizer's module is changed, whatever else the loss depends on.
            pace: A factor on the learning rate: the schedule's, which an algorithm's `update` is given.
        """
        minimize_together([self], loss, pace)

    def apply_gradients(self, gradients: Sequence[Tensor], lr_scale: float) -> None:
        """Averages the gradients over the ranks, clips them, and takes one step.

        Args:
            gradients: One for each of `trained`, of the same shape. They may be overwritten.
            lr_scale: A factor on the learning rate.

        Raises:
            FloatingPointError: Before the step, if a gradient is not finite. On a GPU that check would stall the
                device, so there only the loss and each checkpoint's weights are checked.
        """
        raise NotImplementedError

    def _clip(self, gradient: Tensor) -> None:
        norm = gradient.norm()
        longest = max(_checked(float(norm)), self._max_norm) if gradient.is_cpu else norm.clamp(min=self._max_norm)
        gradient *= self._max_norm / longest


def minimize_together(optimizers: Sequence[Optimizer], loss: Tensor, lr_scale: float) -> None:
    """Steps several optimizers from one backward pass."""
    trained = [optimizer.trained for optimizer in optimizers]
    gradients = iter(
        torch.autograd.grad(loss, [part for weights in trained for part in weights], materialize_grads=True)
    )
    for optimizer, weights in zip(optimizers, trained, strict=True):
        optimizer.apply_gradients([next(gradients) for _ in weights], lr_scale)


class Adam(Optimizer):
    """Adam for one `Mlp`, in one pass over its flat weights. (torch.optim takes over a second to import.)"""

    moments: Tensor  # running means of the gradient and of its square

    def __init__(self, network: Mlp, learning_rate: float, max_norm: float, average: Average | None = None) -> None:
        super().__init__(network, learning_rate, max_norm, average)
        self.register_buffer("moments", torch.zeros(2, *network.weights.shape))
        self.register_buffer("steps", torch.zeros(1, dtype=torch.int64))

    @property
    def _network(self) -> Any:
        return self._trained_module[0]

    def apply_gradients(self, gradients: Sequence[Tensor], lr_scale: float) -> None:
        (gradient,) = gradients
        if self._network.runs_compiled:
            self.descend(gradient.numpy(), lr_scale)
            return
        if self._average:
            self._average(gradient)
        self._clip(gradient)
        count, (mean, mean_square) = self.steps.add_(1).double(), self.moments
        mean.lerp_(gradient, 1 - steps.MEAN_DECAY)
        mean_square.lerp_(gradient.square(), 1 - steps.SQUARE_DECAY)
        std = (mean_square / (1 - steps.SQUARE_DECAY**count).float()).sqrt() + steps.EPSILON
        size = self._learning_rate * lr_scale / (1 - steps.MEAN_DECAY**count)
        self._network.weights.detach().addcdiv_(mean * -size.float(), std)

    def descend(self, gradient: np.ndarray, lr_scale: float) -> None:
        """The same step from an array, for a compiled network."""
        descend_together([self], [gradient], lr_scale)


def descend_together(optimizers: Sequence[Adam], gradients: Sequence[np.ndarray], lr_scale: float) -> None:
    """Steps the optimizers of several compiled networks. Ranks average all their gradients in one collective."""
    if average := optimizers[0]._average:
        _average_all(average, [torch.from_numpy(gradient) for gradient in gradients])
    for optimizer, gradient in zip(optimizers, gradients, strict=True):
        state, rate = (optimizer.moments.numpy(), optimizer.steps.numpy()), optimizer._learning_rate * lr_scale
        _checked(steps.adam(optimizer._network.array, gradient, *state, rate, optimizer._max_norm))


class TorchOptimizer(Optimizer):
    """Any of `torch.optim`, for any module. Shared weights also share the module's buffers, such as batch norm's."""

    def __init__(
        self,
        network: nn.Module,
        learning_rate: float,
        max_norm: float,
        average: Average | None,
        kind: TorchOptimizerClass,
    ) -> None:
        super().__init__(network, learning_rate, max_norm, average)
        self.register_buffer("steps", torch.zeros(1, dtype=torch.int64))
        self.inner = kind(self.trained, lr=learning_rate)

    def apply_gradients(self, gradients: Sequence[Tensor], lr_scale: float) -> None:
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        if self._average:
            _average_all(self._average, [flat, *_statistics(self._trained_module[0])])
        self._clip(flat)
        trained = [weights for group in self.inner.param_groups for weights in group["params"]]
        for weights, gradient in zip(trained, flat.split([weights.numel() for weights in trained]), strict=True):
            weights.grad = gradient.view(weights.shape).to(weights.dtype)
        for group in self.inner.param_groups:
            group["lr"] = self._learning_rate * lr_scale
        self.inner.step()
        self.steps += 1


def torch_adam(weights: Sequence[Tensor], **arguments: Any) -> torch.optim.Optimizer:
    """Fused where it can be, which is three times as fast for small layers."""
    return torch.optim.Adam(weights, fused=all(part.is_contiguous() for part in weights), **arguments)


def held_optimizers(owner: nn.Module) -> Iterator[tuple[str, nn.Module, Any]]:
    """Yields (name, holding module, item) for each torch optimizer and scheduler in a module and its children.

    It finds those in an attribute, or in a list or a dict there.
    """
    kinds = (torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)
    for path, module in owner.named_modules():
        for name, value in vars(module).items():
            for key, item in _items_in(value):
                if isinstance(item, kinds):
                    yield f"{path}.{name}.{key}".strip("."), module, item


def _items_in(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, list | tuple):
        return enumerate(value)
    return value.items() if isinstance(value, Mapping) else [("", value)]


def share_steps(owner: nn.Module, average: Average) -> None:
    """Makes the torch optimizers that a user's class steps by itself average their gradients first."""
    for _, holder, optimizer in held_optimizers(owner):
        if isinstance(optimizer, torch.optim.Optimizer) and not isinstance(holder, TorchOptimizer):
            optimizer.register_step_pre_hook(_SharedStep(holder, average))


class _SharedStep:
    """A hook that runs before a torch optimizer's step, and averages its gradients over the ranks."""

    def __init__(self, holder: nn.Module, average: Average) -> None:
        self._holder = holder
        self._average = average

    def __call__(self, optimizer: torch.optim.Optimizer, arguments: tuple, keywords: dict) -> tuple[tuple, dict]:
        trained = [part for group in optimizer.param_groups for part in group["params"] if part.requires_grad]
        closure = keywords.get("closure", arguments[1] if len(arguments) > 1 else None)
        if closure is None:
            self._share(trained, [])
            return arguments, keywords

        def shared_closure() -> Tensor:  # L-BFGS works out its gradients within the step, and decides by the loss
            loss = torch.as_tensor(closure()).detach().clone()
            self._share(trained, [loss])
            return loss

        return arguments[:1], {**keywords, "closure": shared_closure}

    def _share(self, trained: list[Tensor], more: list[Tensor]) -> None:
        # A weight may have a gradient on some ranks only. One that has none anywhere must stay without.
        used = trained[0].new_tensor([weights.grad is not None for weights in trained])
        gradients = [torch.zeros_like(weights) if weights.grad is None else weights.grad for weights in trained]
        trained_ids = {id(weights) for weights in trained}
        layers = [child for child in self._holder.children() if trained_ids & {id(part) for part in child.parameters()}]
        statistics = [buffer for layer in layers for buffer in _statistics(layer)]
        _average_all(self._average, [used, *gradients, *more, *statistics])
        for weights, gradient, is_used in zip(trained, gradients, used.tolist(), strict=True):
            weights.grad = gradient if is_used else None


def _statistics(module: nn.Module) -> list[Tensor]:
    """The buffers that ranks average, such as batch norm's running means."""
    return [buffer for buffer in module.buffers() if buffer.is_floating_point()]


def _average_all(average: Average, tensors: Sequence[Tensor]) -> None:
    """Averages all the tensors over the ranks in one all-reduce."""
    if len(tensors) == 1:
        average(tensors[0].detach())
        return
    with torch.no_grad():
        average(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


def _checked(norm: float) -> float:
    if not math.isfinite(norm):
        raise FloatingPointError("a loss or its gradient is NaN or infinite")
    return norm
