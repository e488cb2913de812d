"""A strict stand-in for a CUDA device. Its tensors lie in ordinary memory, but are treated as torch treats a GPU's."""

import collections
import contextlib
import threading
import weakref

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
# Each makes the host wait for the device.
DOWNLOADS = {"item", "tolist", "__float__", "__int__", "__bool__", "__index__", "nonzero", "equal"}


def is_cuda(device):
    return isinstance(device, str | torch.device) and torch.device(device).type == "cuda"


class StandInGpu(TorchFunctionMode):
    """`transfers` counts uploads and downloads. An operation that is named in `failing` raises a CUDA error."""

    def __init__(self):
        super().__init__()
        self.transfers = collections.Counter()
        self.failing = ()
        self._storages = weakref.WeakSet()

    def holds(self, tensor):
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage() in self._storages

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords, name = dict(keywords or {}), function.__name__
        tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, Tensor)]
        on_it = [self.holds(tensor) for tensor in tensors]
        if name == "__get__":
            is_asked = on_it[0] and function.__self__.__name__ in PROPERTIES
            return PROPERTIES[function.__self__.__name__] if is_asked else function(*arguments)
        if name in ("_parse_to", "device", "__set__", "_has_compatible_shallow_copy_type"):
            return function(*arguments, **keywords)
        if name in self.failing and any(on_it):
            raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered\nFor debugging, ...")
        if name in ("to", "cpu"):
            return self._moved(name, *arguments, **keywords)
        if is_cuda(keywords.get("device")):
            self.transfers["up"] += name in ("tensor", "as_tensor")
            return self._claimed(function(*arguments, **keywords | {"device": "cpu"}).clone())
        if not any(on_it):
            return function(*arguments, **keywords)
        if name in ("numpy", "__array__"):
            if not keywords.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy.")
            self.transfers["down"] += 1
            return function(*arguments, **keywords).copy()
        if name == "copy_" or (name == "__setitem__" and arguments[1] is ...):
            self.transfers["up" if on_it[0] else "down"] += not all(on_it)
            return function(*arguments, **keywords)
        if any(tensor.ndim and not held for tensor, held in zip(tensors, on_it, strict=True)):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}, but found cuda:0 and cpu!")
        self.transfers["down"] += name in DOWNLOADS
        return self._claimed(function(*arguments, **keywords))

    def _moved(self, name, tensor, *arguments, **keywords):
        device, dtype, *_ = (
            (torch.device("cpu"), None) if name == "cpu" else torch._C._nn._parse_to(*arguments, **keywords)
        )
        was_on_it, moved = self.holds(tensor), tensor.to(dtype or tensor.dtype)
        goes_on_it = was_on_it if device is None else is_cuda(device)
        if goes_on_it != was_on_it:
            self.transfers["up" if goes_on_it else "down"] += 1
            moved = moved.clone()
        return self._claimed(moved) if goes_on_it else moved

    def _claimed(self, result):
        self._storages.update(leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, Tensor))
        return result


@contextlib.contextmanager
def stand_in_gpu():
    gpu, run = StandInGpu(), threading.Thread.run

    def run_with_it(thread):  # a mode holds for one thread
        with gpu:
            run(thread)

    with pytest.MonkeyPatch.context() as patch, gpu:
        patch.setattr(threading.Thread, "run", run_with_it)
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "set_device", lambda index: None)
        # In a CUDA build of torch, a GRU would call cuDNN, and an optimizer would ask the driver for its stream.
        patch.setattr(torch.backends.cudnn, "is_acceptable", lambda tensor: False)
        patch.setattr(torch.accelerator, "current_accelerator", lambda check_available=False: None)
        yield gpu
