"""The baseline for updates per second: the same TD3, at the same sizes, as one would first write it in PyTorch."""

import copy

import torch
from torch import nn
from torch.nn import functional


def network(sizes: list[int]) -> nn.Sequential:
    layers = [part for pair in zip(sizes, sizes[1:], strict=False) for part in (nn.Linear(*pair), nn.LeakyReLU())]  # noqa: RUF007
    return nn.Sequential(*layers[:-1])


class EagerTd3:
    """Its batch is fixed and already encoded, so it is spared the sampling that ours is timed with."""

    def __init__(self, inputs: int, hidden: tuple[int, ...], batch_size: int) -> None:
        self.actor = network([inputs, *hidden, 9])
        self.critics = nn.ModuleList(network([inputs + 9, *hidden, 1]) for _ in range(2))
        self.target_actor, self.target_critics = copy.deepcopy(self.actor), copy.deepcopy(self.critics)
        self.actor_optimizer, self.critic_optimizer = (
            torch.optim.Adam(part.parameters()) for part in (self.actor, self.critics)
        )
        self.states, self.next_states = torch.randn(2, batch_size, inputs)
        self.actions, self.rewards = torch.randn(batch_size, 9), torch.randn(batch_size, 1)
        self.updates = 0

    @staticmethod
    def action_inputs(outputs: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
        one_hot = functional.one_hot(kinds, 3).float()
        vectors = functional.normalize(outputs[:, 3:].view(-1, 3, 2), dim=2)
        return torch.cat([one_hot, (one_hot[:, :, None] * vectors).flatten(1)], dim=1)

    def update(self) -> None:
        with torch.no_grad():
            outputs = self.target_actor(self.next_states)
            chosen = self.action_inputs(outputs + 0.1 * torch.randn_like(outputs), outputs[:, :3].argmax(dim=1))
            later = torch.cat([self.next_states, chosen], dim=1)
            target = self.rewards + 0.97 * torch.minimum(*(critic(later) for critic in self.target_critics))
        taken = torch.cat([self.states, self.actions], dim=1)
        self.step(
            self.critic_optimizer,
            self.critics,
            sum(functional.mse_loss(critic(taken), target) for critic in self.critics),
        )
        self.updates += 1
        if self.updates % 2:
            return
        # A dash and a turn for each row. Ours also scores a kick where the ball is in reach.
        outputs, kinds = self.actor(self.states), torch.arange(2).repeat_interleave(len(self.states))
        values = self.critics[0](
            torch.cat([self.states.repeat(2, 1), self.action_inputs(outputs.repeat(2, 1), kinds)], dim=1)
        )
        score_loss = functional.cross_entropy(outputs[:, :2], values.detach().view(2, -1).T.softmax(dim=1))
        self.step(self.actor_optimizer, self.actor, score_loss - values.mean())
        with torch.no_grad():
            for target_part, part in ((self.target_actor, self.actor), (self.target_critics, self.critics)):
                for target_weight, weight in zip(target_part.parameters(), part.parameters(), strict=True):
                    target_weight.lerp_(weight, 0.05)

    @staticmethod
    def step(optimizer: torch.optim.Optimizer, part: nn.Module, loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(part.parameters(), 10)
        optimizer.step()
