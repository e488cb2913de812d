"""RND and CE: intrinsic rewards from a predictor's error, which falls where the agent has often been.

With s and s' the inputs before and after an action a, and r its reward:

- RND is ro |predictor(s') - frozen random network(s')| (Burda et al. 2019, "Exploration by Random Network
  Distillation").
- CE is ro |(s', r) - forward model(s, a)| (Tafazzol et al. 2021, "Curious Exploration and Return-based Memory
  Restoration for Deep Reinforcement Learning").

With --normalize-intrinsic, the predictor's inputs are standardized, and a step of mean error earns ro (1 - discount).
An endless run of such steps is then worth ro, whatever the scenario, the discount and the predictor's progress.
"""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from hfo_marl.agents.agent import Setup
from hfo_marl.agents.intrinsic import IntrinsicReward, Steps
from hfo_marl.config import ExplorationOptions
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam

LEARNING_RATE = 3e-4
_STATISTICS_RATE = 0.01
_CLIP = 5.0  # of standardized inputs, and of an error as a multiple of the mean


class PredictionError(IntrinsicReward):
    """What RND and CE share."""

    input_mean: Tensor
    input_variance: Tensor
    mean_error: Tensor

    def __init__(self, setup: Setup, options: ExplorationOptions, inputs: int, outputs: int) -> None:
        super().__init__(setup, options)
        self.predictor = self.network(inputs, outputs)
        self.optimizer = setup.optimizer(self.predictor, LEARNING_RATE)
        self.register_buffer("input_mean", torch.zeros(setup.encoder.size))
        self.register_buffer("input_variance", torch.ones(setup.encoder.size))
        self.register_buffer("mean_error", torch.ones(1))

    def problem(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Returns the predictor's inputs and what it should predict."""
        raise NotImplementedError

    def network(self, inputs: int, outputs: int) -> Mlp:
        sizes = [inputs, *self.options.predictor_hidden, outputs]
        return Mlp(sizes, compiled=self.setup.options.compiled).initialized(self.setup.initial)

    def standardized(self, observations: np.ndarray) -> np.ndarray:
        inputs = self.setup.encoder(observations).inputs
        if not self.options.normalize_intrinsic:
            return inputs
        std = np.sqrt(self.input_variance.numpy(force=True) + 1e-3)
        return ((inputs - self.input_mean.numpy(force=True)) / std).clip(-_CLIP, _CLIP)

    def novelty(self, steps: Steps) -> np.ndarray:
        errors = self._errors(*self.problem(steps))
        if not self.options.normalize_intrinsic:
            return errors
        return np.minimum(errors / self.mean_error.item(), _CLIP) * (1 - self.setup.options.discount)

    def update(self, steps: Steps) -> float:
        self._track_inputs(steps)
        return self._fit_predictor(*self.problem(steps))

    def _errors(self, inputs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.predictor.evaluate(inputs)[0] - wanted, axis=1)

    def _track_inputs(self, steps: Steps) -> None:
        seen = self.predictor.tensor(self.setup.encoder(steps.next_observations).inputs)
        self._track(self.input_mean, seen.mean(dim=0))
        self._track(self.input_variance, (seen - self.input_mean).square().mean(dim=0))

    def _fit_predictor(self, inputs: np.ndarray, wanted: np.ndarray) -> float:
        """Takes a step down the mean squared error, and returns that."""
        predictor, optimizer = self.predictor, self.optimizer
        if predictor.runs_compiled and isinstance(optimizer, Adam):  # autograd would take as long as the arithmetic
            predicted = predictor.recorded_pass(inputs)
            errors = predicted.outputs - wanted.astype(np.float32)
            self._track_errors(torch.from_numpy(squares := np.square(errors[0])))
            optimizer.descend(predicted.weight_gradient(errors * np.float32(2 / errors.size)), 1.0)
            return float(squares.mean())
        squared_errors = (predictor(predictor.tensor(inputs))[0] - predictor.tensor(wanted)).square()
        self._track_errors(squared_errors.detach())
        optimizer.minimize(loss := squared_errors.mean())
        return loss.item()

    def _track_errors(self, squared_errors: Tensor) -> None:
        self._track(self.mean_error, squared_errors.sum(dim=1).sqrt().mean(dim=0, keepdim=True))

    def _track(self, statistic: Tensor, sample: Tensor) -> None:
        if self.setup.average:
            self.setup.average(sample)
        statistic.lerp_(sample, max(_STATISTICS_RATE, 1 / (1 + self.optimizer.step_count)))


class Rnd(PredictionError):
    """Random network distillation: |predictor(s') - frozen random target(s')|."""

    def __init__(self, setup: Setup, options: ExplorationOptions) -> None:
        super().__init__(setup, options, setup.encoder.size, 32)
        self.target = self.network(setup.encoder.size, 32).requires_grad_(False)

    def problem(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.standardized(steps.next_observations)
        return inputs, self.target.evaluate(inputs)[0]


class ForwardModel(PredictionError):
    """CE: |(s', r) - forward model(s, a)|. The model gives s' as a change to s."""

    def __init__(self, setup: Setup, options: ExplorationOptions) -> None:
        # The inputs' mirroring can flip between s and s', which would look like a surprise.
        setup = dataclasses.replace(setup, encoder=setup.encoder.unmirrored())
        actions = setup.encoder.actions
        super().__init__(
            setup, options, setup.encoder.size + len(actions.kinds) * actions.move_size, setup.encoder.size + 1
        )

    def problem(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        before, after = self.standardized(steps.observations), self.standardized(steps.next_observations)
        inputs = np.concatenate([before, self.setup.encoder.move_inputs(steps.moves)], axis=1)
        return inputs, np.concatenate([after - before, steps.rewards[:, None]], axis=1)
