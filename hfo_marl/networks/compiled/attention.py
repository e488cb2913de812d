"""The work of `PlayerAttention` on compiled kernels, with explicit gradients. `networks/attention.py` explains it."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hfo_marl.jit import relaxed_kernel
from hfo_marl.networks.compiled.autograd import Differentiable, RecordedPass, as_array, as_inputs
from hfo_marl.networks.compiled.passes import BLOCK_ROWS

ABSENT = -1e4  # the score of a player who is not seen


def linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """`layer(inputs)`. Its width must be one that `product` takes."""
    weights = _flat(layer)
    recorded = RecordedPass(_prepared(as_array(inputs)), as_array(weights), _widths(layer), layer.out_features)
    return Differentiable.apply(weights, inputs, recorded)[0]


def attend(embedding: nn.Linear, key_and_value: nn.Linear, players: Tensor, queries: Tensor) -> Tensor:
    """From players [row, player, input] and queries [row, head, n] to each head's mean value, as [row, head x n]."""
    weights, widths = _flat(embedding, key_and_value), _widths(embedding, key_and_value)
    return _Attention.apply(weights, queries, as_array(players), widths, torch.is_grad_enabled())


def _flat(*layers: nn.Linear) -> Tensor:
    """Their weights as `passes.py` lays them out."""
    return torch.cat([part for layer in layers for part in (layer.weight.T.flatten(), layer.bias)])[None]


def _widths(*layers: nn.Linear) -> np.ndarray:
    return np.array([layers[0].in_features, *(layer.out_features for layer in layers)])


def _prepared(inputs: np.ndarray) -> np.ndarray:
    return as_inputs(inputs, in_bfloat16=torch.is_autocast_enabled("cpu"))


class _Attention(torch.autograd.Function):
    """It goes in blocks of rows, whose keys and values stay in the cache."""

    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, queries: Tensor, players: np.ndarray, widths: np.ndarray, records: bool
    ) -> Tensor:
        (rows, count, size), ctx.queries, ctx.passes = players.shape, as_array(queries), []
        attended, ctx.shares = np.zeros_like(ctx.queries), np.empty((*queries.shape[:2], count), dtype=np.float32)
        for start in range(0, rows, step := BLOCK_ROWS // count):
            block = slice(start, start + step)
            recorded = RecordedPass(_prepared(players[block].reshape(-1, size)), as_array(weights), widths, widths[-1])
            pairs = recorded.outputs.reshape(-1, count, 2, *queries.shape[1:])
            _attend(players[block], pairs, ctx.queries[block], ctx.shares[block], attended[block])
            ctx.passes += [(block, recorded, pairs)] * records
        return torch.from_numpy(attended.reshape(rows, -1))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_attended, by_query = as_array(gradients[0]).reshape(ctx.queries.shape), np.zeros_like(ctx.queries)
        by_weight: Any = 0
        for block, recorded, pairs in ctx.passes:
            by_pair = _gradients(pairs, ctx.queries[block], ctx.shares[block], by_attended[block], by_query[block])
            by_weight += recorded.weight_gradient(by_pair.reshape(recorded.outputs.shape))
        return torch.from_numpy(by_weight), torch.from_numpy(by_query), None, None, None


@relaxed_kernel
def _attend(players: np.ndarray, pairs: np.ndarray, queries: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Writes `shares` [row, head, player], and adds to `out`. `pairs` is [row, player, key or value, head, n]."""
    rows, count, _, heads, size = pairs.shape
    scale = np.float32(1 / math.sqrt(size))
    for row in range(rows):
        for head in range(heads):
            best = np.float32(0)  # nobody's score
            for player in range(count):
                score = np.float32(0)
                for unit in range(size):
                    score += queries[row, head, unit] * pairs[row, player, 0, head, unit]
                shares[row, head, player] = scale * score if players[row, player, 0] else ABSENT
                best = max(best, shares[row, head, player])
            total = math.exp(-best)
            for player in range(count):
                shares[row, head, player] = math.exp(shares[row, head, player] - best)
                total += shares[row, head, player]
            for player in range(count):
                shares[row, head, player] = share = shares[row, head, player] / total
                for unit in range(size):
                    out[row, head, unit] += share * pairs[row, player, 1, head, unit]


@relaxed_kernel
def _gradients(
    pairs: np.ndarray, queries: np.ndarray, shares: np.ndarray, by_out: np.ndarray, by_query: np.ndarray
) -> np.ndarray:
    """From the gradient by `_attend`'s result, returns that by `pairs`, and adds to that by the queries."""
    rows, count, _, heads, size = pairs.shape
    scale, by_pair, by_share = np.float32(1 / math.sqrt(size)), np.empty_like(pairs), np.empty(count, np.float32)
    for row in range(rows):
        for head in range(heads):
            mean = np.float32(0)
            for player in range(count):
                total = np.float32(0)
                for unit in range(size):
                    total += by_out[row, head, unit] * pairs[row, player, 1, head, unit]
                by_share[player] = total
                mean += shares[row, head, player] * total
            for player in range(count):
                share = shares[row, head, player]
                by_product = scale * share * (by_share[player] - mean)
                for unit in range(size):
                    by_pair[row, player, 0, head, unit] = by_product * queries[row, head, unit]
                    by_pair[row, player, 1, head, unit] = share * by_out[row, head, unit]
                    by_query[row, head, unit] += by_product * pairs[row, player, 0, head, unit]
    return by_pair
