"""Attention over the other players (Vaswani et al. 2017). No weight depends on how many there are.

--network-args takes `width` (128) and `heads` (4). It runs on compiled kernels if the width is a multiple of 32.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.errors import InputError
from hfo_marl.networks.compiled import attention as kernels
from hfo_marl.networks.compiled.matmul import LANES
from hfo_marl.specs import Players

ROLES = 3  # teammate, keeper, other opponent
_WIDEST = 1024


class PlayerAttention(nn.Module):
    """From inputs [batch, input] to features [batch, width].

    Each of the `heads` takes a weighted mean of the players' embeddings, by how well they match a query that is made
    from one's own inputs. It may also attend to nobody.
    """

    roles: Tensor
    compiled = True  # whether it may run on compiled kernels

    def __init__(self, players: Players, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        if not (type(width) is type(heads) is int and 0 < heads <= width <= _WIDEST and width % (2 * heads) == 0):
            raise InputError(
                f"attention takes a `width` of up to {_WIDEST} that is a multiple of 2 x `heads`, "
                f"not {width!r} and {heads!r}."
            )
        self._players, self._heads = players, heads
        # Not saved: a policy gets the roles of the match that it is loaded for.
        self.register_buffer("roles", torch.eye(ROLES)[list(players.roles)], persistent=False)
        self.own = nn.Linear(players.own_size, width)
        self.player = nn.Linear(players.player_size + ROLES, width // 2)
        self.query = nn.Linear(width, width // 2)
        self.key_and_value = nn.Linear(width // 2, width)
        self.mix = nn.Linear(width + width // 2, width)

    def forward(self, inputs: Tensor) -> Tensor:
        rows, (own_size, player_size, roles) = len(inputs), self._players
        linear, attend = nn.Linear.__call__, _attend
        if self._runs_compiled(inputs):
            linear, attend = kernels.linear, kernels.attend
        own = functional.leaky_relu(linear(self.own, inputs[:, :own_size]))
        others = inputs[:, own_size:].reshape(rows, len(roles), player_size)
        players = torch.cat([others, self.roles.expand(rows, -1, -1)], dim=2)
        queries = linear(self.query, own).unflatten(1, (self._heads, -1))
        attended = attend(self.player, self.key_and_value, players, queries)
        return functional.leaky_relu(linear(self.mix, torch.cat([own, attended], dim=1)))

    def _runs_compiled(self, inputs: Tensor) -> bool:
        fits = self.query.out_features % LANES == 0 and len(inputs) and len(self.roles)
        is_plain = inputs.is_cpu and inputs.dtype == torch.float32 and not inputs.requires_grad
        is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
        return bool(self.compiled and fits and is_plain and not is_traced)


def _attend(embedding: nn.Linear, key_and_value: nn.Linear, players: Tensor, queries: Tensor) -> Tensor:
    """From players [row, player, input] and queries [row, head, n] to each head's mean value, as [row, head x n]."""
    pairs = key_and_value(functional.leaky_relu(embedding(players)))
    keys, values = pairs.unflatten(2, (2, queries.shape[1], -1)).unbind(2)  # each is [row, player, head, n]
    scores = (queries[:, None] * keys).sum(dim=3) / keys.shape[3] ** 0.5 + kernels.ABSENT * (1 - players[:, :, :1])
    shares = functional.pad(scores, (0, 0, 1, 0)).softmax(dim=1)[:, 1:]  # the padding stands for nobody
    return (shares[..., None] * values).sum(dim=1).flatten(1)
