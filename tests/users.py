"""Classes as users write them: some that must work, and some that must be refused."""

import random

import numpy as np
import torch
from torch import nn

from hfo_marl import hyperparameter
from hfo_marl.agents.intrinsic import IntrinsicReward
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.agents.td3 import Td3
from hfo_marl.game.rewards import ShapedReward


class Plain(nn.Module):
    def __init__(self, input_shape, width=16):
        super().__init__()
        self.layer = nn.Linear(input_shape[0], width)

    def forward(self, inputs):
        return self.layer(inputs).relu()


class Awkward(nn.Module):
    """Statistics, dropout, a lazy layer, frozen and unused weights, a large integer, and an input changed in place."""

    def __init__(self, input_shape):
        super().__init__()
        self.layers = nn.Sequential(nn.ReLU(inplace=True), nn.LazyLinear(16), nn.BatchNorm1d(16), nn.Dropout(0.2))
        self.unused, self.frozen = nn.Linear(2, 2), nn.Linear(16, 16).requires_grad_(False)
        self.register_buffer("large", torch.tensor(2**40 + 1))

    def forward(self, inputs):
        return self.frozen(self.layers(inputs)) * (self.large % 2)


class OwnOptimizer(IntrinsicReward):
    """It steps torch optimizers and a scheduler by itself, and draws from every global generator."""

    logged_values = ("rate",)

    def __init__(self, setup, options):
        super().__init__(setup, options)
        self.model = nn.Linear(setup.encoder.feature_count, 1)
        self.optimizers = {"model": torch.optim.RMSprop(self.model.parameters(), 1e-3, momentum=0.5)}
        self.schedule = torch.optim.lr_scheduler.MultiStepLR(self.optimizers["model"], [10, 30])
        self.scale = torch.zeros(1, requires_grad=True)  # no nn.Parameter
        self.optimizers["scale"] = torch.optim.LBFGS([self.scale], 0.1, max_iter=2)

    def novelty(self, steps):
        return self.model(torch.from_numpy(steps.observations)).detach().abs()[:, 0].numpy()

    def update(self, steps):
        wanted = torch.rand(()) + np.random.rand() + random.random()
        loss = (self.model(torch.from_numpy(steps.observations)) - wanted - self.scale.detach()).square().mean()
        self.optimizers["model"].zero_grad()
        loss.backward()
        self.optimizers["model"].step()
        self.schedule.step()

        def closure():
            self.optimizers["scale"].zero_grad()
            (error := (self.scale - wanted).square().sum()).backward()
            return error

        self.optimizers["scale"].step(closure)
        self.log(rate=self.schedule.get_last_lr()[0])
        return loss.detach()


class Drifting(IntrinsicReward):
    n = hyperparameter(1)  # torchrun would take --n for its own

    def __init__(self, setup, options):
        super().__init__(setup, options)
        self.level = nn.Parameter(torch.zeros(1))

    def novelty(self, steps):
        return steps.rewards

    def update(self, steps):
        self.level.data += torch.rand(1)
        return 0.0


class Fined(ShapedReward):
    fine = hyperparameter(0.0, low=0)
    logged_values = ("fines",)

    def __init__(self, seats):
        super().__init__(seats)
        self.each = self.fine

    def compute(self, step):
        self.log(fines=self.each)
        return super().compute(step) - self.each


class Scaled(Td3):
    rounds = hyperparameter(1)
    eager = hyperparameter(True)
    style = hyperparameter("plain", choices=("plain", "fancy"))
    logged_values = ("seen_rounds",)
    tag = hyperparameter("")
    option_defaults = {"discount": 0.5, "reward": Fined}

    def __init__(self, setup):
        super().__init__(setup)
        self.ratio = setup.options.actor_lr / setup.options.critic_lr

    def update(self, batch, pace):
        self.log(seen_rounds=self.rounds)
        return super().update(batch, pace)


class OwnActor(Td3):
    def __init__(self, setup):
        super().__init__(setup)
        self.policy.actor = nn.Linear(setup.encoder.size, 9)
        self.policy.actor.evaluate = lambda inputs: self.policy.actor(torch.from_numpy(inputs)).detach().numpy()[None]
        self.policy.actor.soft_update = lambda *_: None


class OwnMoves(Td3):
    def __init__(self, setup):
        super().__init__(setup)
        self.policy.__class__ = type(
            "Mine", (VectorPolicy,), {"moves": lambda own, seen: VectorPolicy.moves(own, seen)}
        )


class NarrowRows(Td3):
    def act(self, observations, at_random):
        return super().act(observations, at_random)[:, :3]


class Silent(Td3):
    def update(self, batch, pace):
        super().update(batch, pace)


def with_method(base, name, **members):
    globals()[name] = type(name, (base,), {"__module__": __name__, **members})


def _hidden_state(self, input_shape):
    Plain.__init__(self, input_shape)
    self.offset = torch.randn(16)


def _counting(self, inputs):
    self.layer.bias.data += 1
    return self.layer(inputs)


def _warming_up(self, inputs):
    self.calls = getattr(self, "calls", 0) + self.training
    return self.layer(inputs) * (self.calls // 10 + 1)


with_method(Plain, "WarmingUp", forward=_warming_up)
with_method(Plain, "Extra", get_extra_state=lambda self: torch.ones(1), set_extra_state=lambda self, state: None)
with_method(Plain, "Mixing", forward=lambda self, inputs: self.layer(inputs).cumsum(dim=0))
with_method(Plain, "Noisy", forward=lambda self, inputs: nn.functional.dropout(self.layer(inputs)))
with_method(Plain, "Cube", forward=lambda self, inputs: self.layer(inputs)[:, None])
with_method(Plain, "Pair", forward=lambda self, inputs: (self.layer(inputs), None))
with_method(Plain, "NotANumber", forward=lambda self, inputs: self.layer(inputs).log())
with_method(Plain, "Detached", forward=lambda self, inputs: self.layer(inputs).detach())
with_method(Plain, "Steep", forward=lambda self, inputs: (0 * self.layer(inputs)).sqrt())
with_method(Plain, "Misfit", forward=lambda self, inputs: self.layer(inputs[:, 1:]))
with_method(Plain, "Counting", forward=_counting)
with_method(Plain, "Unsaved", __init__=_hidden_state, forward=lambda self, inputs: self.layer(inputs) + self.offset)
with_method(ShapedReward, "ColumnReward", compute=lambda self, step: np.zeros((len(step.status), 1)))
with_method(ShapedReward, "NanReward", compute=lambda self, step: np.full(len(step.status), np.nan))
with_method(ShapedReward, "TakenFlag", discount=hyperparameter(0.5))
with_method(ShapedReward, "TakenColumn", logged_values=("steps",))
with_method(ShapedReward, "Undeclared", compute=lambda self, step: self.log(gap=1))
with_method(IntrinsicReward, "MeanNovelty", novelty=lambda self, steps: steps.rewards.mean())
with_method(IntrinsicReward, "Peeking", novelty=lambda self, steps: steps.teammates.observations[:, 0, 0])
