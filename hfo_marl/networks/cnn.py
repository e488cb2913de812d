"""A convolutional network for images.

It has a convolution for each of its `channels` (16, 32), and then a dense layer of `width` 256 with layer
normalization. The Atari DQN has the channels 32, 64, 64 and a width of 512. Numbers beside an image get a dense layer
of 256, and a second one mixes that with the image's features.

Kernel / stride, by the image's shorter side:
    48 or more: 8 / 4, then 4 / 2, then 3 / 1.
    13 to 47: 4 / 2, then 3 / 2, then 3 / 1.
    Up to 12: 3 / 1, then 3 / 2, then 3 / 1.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.errors import InputError

_LARGE, _SMALL = 48, 12  # pixels along the shorter side
_WIDEST = 4096
_MIXING_WIDTH = 256
# Each convolution's kernel, stride and padding. The last serves all further ones.
_FOR_LARGE = ((8, 4, 0), (4, 2, 0), (3, 1, 1))  # Mnih et al. 2015
_FOR_MEDIUM = ((4, 2, 1), (3, 2, 1), (3, 1, 1))
_FOR_SMALL = ((3, 1, 1), (3, 2, 1), (3, 1, 1))


class Cnn(nn.Module):
    """From images [batch, channel, height, width] to features [batch, width]. `channels` are each convolution's."""

    def __init__(self, input_shape: Sequence[int], channels: Sequence[int] = (16, 32), width: int = 256) -> None:
        super().__init__()
        sizes = [*channels, width] if isinstance(channels, list | tuple) else []
        if len(sizes) < 2 or not all(type(size) is int and 0 < size <= _WIDEST for size in sizes):
            raise InputError(
                f"cnn takes a list of `channels` and a `width`, from 1 to {_WIDEST}, not {channels!r} and {width!r}."
            )
        side = min(input_shape[1:])
        forms = _FOR_LARGE if side >= _LARGE else _FOR_MEDIUM if side > _SMALL else _FOR_SMALL
        self.convolutions = nn.Sequential()
        for index, (inputs, outputs) in enumerate(zip([input_shape[0], *channels], channels, strict=False)):
            convolution = nn.Conv2d(inputs, outputs, *forms[min(index, len(forms) - 1)])
            nn.init.kaiming_normal_(convolution.weight)
            nn.init.zeros_(convolution.bias)  # type: ignore[arg-type]
            self.convolutions.extend([convolution, nn.ReLU()])
        with torch.no_grad():
            flat = self.convolutions(torch.zeros(1, *input_shape)).numel()
        # Normalized, so that a few bright pixels on black give features as large as a busy image's.
        self.dense = nn.Sequential(nn.Flatten(), nn.Linear(flat, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        return self.dense(self.convolutions(images))


class WithNumbers(nn.Module):
    """From rows of an image and then some `numbers` to features. `for_images` is any module that takes the image.

    The numbers get a layer of their own. Beside hundreds of an image's features, a few raw ones would be drowned.
    """

    def __init__(self, for_images: nn.Module, image_shape: Sequence[int], numbers: int) -> None:
        super().__init__()
        self._shape, self._pixels = image_shape, math.prod(image_shape)
        self.images, self.numbers = for_images, nn.Linear(numbers, _MIXING_WIDTH)
        nn.init.kaiming_normal_(self.numbers.weight)
        with torch.no_grad():
            features = for_images.eval()(torch.zeros(2, *image_shape)).shape[1]
        self.mix = nn.Linear(features + _MIXING_WIDTH, _MIXING_WIDTH)

    def forward(self, rows: Tensor) -> Tensor:
        of_images = self.images(rows[:, : self._pixels].reshape(-1, *self._shape).contiguous())
        of_numbers = functional.leaky_relu(self.numbers(rows[:, self._pixels :]))
        return functional.leaky_relu(self.mix(torch.cat([of_images, of_numbers], dim=1)))
