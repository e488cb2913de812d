"""Turns a plain torch network into a function's source code, which needs neither its class nor a pickle.

A trace lists the operations of one call. Whatever the network decides from its inputs' values is frozen into it, so
such a network is refused.

A user's network cannot be exported if it has an `if` on its inputs, a step in NumPy, or `x[mask]`. `x * mask` and
`torch.where` are fine. The trace is checked on observations of the game, or on random inputs if a `module:factory` game
is not named.
"""

import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode

from hfo_marl.errors import InputError, as_input_error

HEADER = '''"""Each network's torch operations for a single row. `self` has its weights."""

from math import inf, nan

import torch
from torch import device
'''
_RANDOM_CHECKS = 16
_CANNOT = "The network cannot be exported, as its operations must not depend on its inputs' values"
_LEAVING_TORCH = {"numpy", "__array__", "__dlpack__", "tolist", "item", "__bool__", "__int__", "__float__", "__index__"}
_SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive"}


class Trace(NamedTuple):
    source: str
    weights: dict[str, np.ndarray]  # by the attributes of `self` that the source reads


def _tensors_in(nested: Any) -> Iterator[Tensor]:
    if isinstance(nested, Tensor):
        yield nested
    elif isinstance(nested, list | tuple):
        for part in nested:
            yield from _tensors_in(part)


class _InputFlowCheck(TorchFunctionMode):
    """Refuses a step that takes values which come from the inputs out of torch, or picks elements by them."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self._followed = list(inputs)

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if not self._followed_in([args, list(kwargs.values())]):
            return func(*args, **kwargs)
        if name in _LEAVING_TORCH:
            raise InputError(f"{_CANNOT}. Its `forward` calls `{name}` on them. Use torch's operations alone.")
        is_masking = name == "__getitem__" and any(index.dtype == torch.bool for index in self._followed_in(args[1]))
        if name in _SIZED_BY_VALUES or is_masking or (name == "where" and len(args) + len(kwargs) == 1):
            raise InputError(f"{_CANNOT}. Its `forward` selects by them. Compute all parts, and weigh or mask them.")
        result = func(*args, **kwargs)
        self._followed += _tensors_in(args[0] if name == "__setitem__" else result)
        return result

    def _followed_in(self, nested: Any) -> list[Tensor]:
        """The tensors in `nested` that share their storage with a followed one, as a view does."""
        places = {tensor.untyped_storage().data_ptr() for tensor in self._followed if tensor.layout == torch.strided}
        dense = (tensor for tensor in _tensors_in(nested) if tensor.layout == torch.strided and tensor.numel())
        return [tensor for tensor in dense if tensor.untyped_storage().data_ptr() in places]


@torch.no_grad()
def trace(
    forward: Callable[..., list[Tensor]], widths: Sequence[int], name: str, examples: Sequence[np.ndarray] = ()
) -> Trace:
    """`forward` takes a tensor [1, width] for each width. `examples` are real rows of the first, to check it on."""
    generator = torch.Generator().manual_seed(0)

    def random_inputs() -> list[Tensor]:
        return [2 * torch.rand(1, width, generator=generator) - 1 for width in widths]

    checks = [[torch.tensor(row[None]), *random_inputs()[1:]] for row in examples]
    checks += [random_inputs() for _ in range(_RANDOM_CHECKS)]
    with as_input_error(_CANNOT):
        with _InputFlowCheck(first := [tensor.clone() for tensor in checks[0]]):
            forward(*first)
        graph = make_fx(lambda *inputs: forward(*inputs))(*(tensor.clone() for tensor in checks[0]))
        attributes = [str(node.target) for node in graph.graph.nodes if node.op == "get_attr"]
        weights = {attribute: getattr(graph, attribute).numpy(force=True) for attribute in attributes}
        traced = Trace(graph.code.strip().replace("def forward(", f"def {name}(", 1), weights)
        _check(traced, name, forward, checks)
    return traced


def _check(traced: Trace, name: str, forward: Callable[..., list[Tensor]], checks: Sequence[list[Tensor]]) -> None:
    """Runs the source as a package will."""
    namespace: dict[str, Any] = {}
    exec(f"{HEADER}\n{traced.source}", namespace)
    weights = types.SimpleNamespace(**{key: torch.tensor(array) for key, array in traced.weights.items()})
    for inputs in checks:
        exported = namespace[name](weights, *(tensor.clone() for tensor in inputs))
        for ours, theirs in zip(exported, forward(*inputs), strict=True):
            if not torch.allclose(ours, theirs, rtol=1e-3, atol=1e-5, equal_nan=True):
                raise InputError(f"{_CANNOT}. Its recorded operations give other outputs than its `forward`.")
