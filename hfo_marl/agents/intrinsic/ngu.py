"""NGU (Badia et al. 2020, "Never Give Up: Learning Directed Exploration Strategies"): episodic x lifelong novelty.

Episodic novelty is high where a seat has not been in this episode. It is measured in an embedding of 32 numbers, which
learns to tell the action between two observations, and so ignores what the seat cannot control.

- Episodic novelty is sqrt(0.01 / (0.01 + n)), with the soft count n = sum of 0.0001 / (max(d - 0.008, 0) + 0.0001). The
  sum is over the episode's 10 nearest earlier embeddings, and d is a squared distance over that of a mean step.
- Lifelong novelty is 1 + (e - its mean) / its deviation, clipped to 1 to 5, where e is RND's error.

Except in Agent57, their product is multiplied by 1 - discount. Stored rewards are refreshed, except for images and
after an episode's first piece, as a later one lacks the earlier visits.

Differences from the original:
    Episodic novelty: Is at most 1 (there 1 / (sqrt(n) + 0.001)), as large differences between new observations would
        swamp the lifelong factor.
    The divisor of d: Is from consecutive steps (there from the nearest neighbours).
    The episodic memory: Has 2,000 steps (there 30,000).
    The networks: Are MLPs on standardized inputs, for images too. Continuous parameters have a squared-error loss.
"""

import dataclasses

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hfo_marl.agents.agent import Setup
from hfo_marl.agents.intrinsic import Steps
from hfo_marl.agents.intrinsic.episodic import EMBEDDING_SIZE
from hfo_marl.agents.intrinsic.prediction import LEARNING_RATE, Rnd
from hfo_marl.config import ExplorationOptions
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import minimize_together

_KERNEL_EPSILON = 1e-4
_CLUSTER_DISTANCE = 0.008  # as a share of the usual squared distance: anything nearer is the same place
# With a smaller one, novelty would vary widely among unvisited places, and drown out the lifelong factor.
_PRIOR_COUNT = 0.01
_MOST_LIFELONG = 5.0
_WIDTH = 128


def episodic_novelty(distances: np.ndarray) -> np.ndarray:
    """From 0 to 1, from squared distances [row, neighbour] as multiples of the usual one."""
    similarities = _KERNEL_EPSILON / ((distances - _CLUSTER_DISTANCE).clip(min=0) + _KERNEL_EPSILON)
    return np.sqrt(_PRIOR_COUNT / (_PRIOR_COUNT + similarities.sum(axis=1)))


class Ngu(Rnd):
    error_variance: Tensor
    usual_distance: Tensor  # squared, between the embeddings before and after a step

    def __init__(self, setup: Setup, options: ExplorationOptions) -> None:
        # The inputs' mirroring can flip between steps, which would make a known place look new.
        setup = dataclasses.replace(setup, encoder=setup.encoder.unmirrored())
        super().__init__(setup, dataclasses.replace(options, normalize_intrinsic=True))
        self._scale = 1 - setup.options.discount if options.normalize_intrinsic else 1.0
        actions, compiled, pair = setup.encoder.actions, setup.options.compiled, 2 * EMBEDDING_SIZE
        self.embedding = Mlp([setup.encoder.size, _WIDTH, EMBEDDING_SIZE], compiled=compiled).initialized(setup.initial)
        # The embeddings go in as `actions`, as an `Mlp` passes a gradient back only to those.
        self.inverse_model = Mlp([pair, _WIDTH, len(actions.kinds) * actions.move_size], 1, compiled, actions=pair)
        self.inverse_model.initialized(setup.initial)
        self.embedding_optimizer = setup.optimizer(self.embedding, LEARNING_RATE)
        self.inverse_optimizer = setup.optimizer(self.inverse_model, LEARNING_RATE)
        self.register_buffer("error_variance", torch.ones(1))
        self.register_buffer("usual_distance", torch.ones(1))

    def novelty(self, steps: Steps) -> np.ndarray:
        if not (self.options.episodic_novelty or self.options.lifelong_novelty):
            return np.zeros(len(steps.rewards))  # a constant would pay for staying alive
        inputs, novelty = self.standardized(steps.next_observations), np.full(len(steps.rewards), self._scale)
        if self.options.episodic_novelty:
            assert steps.visits is not None
            distances = steps.visits.memory.visit(steps.visits.slots, self.embedding.evaluate(inputs)[0])
            novelty *= episodic_novelty(distances.astype(np.float64) / (self.usual_distance.item() + 1e-12))
        if self.options.lifelong_novelty:
            errors = self._errors(inputs, self.target.evaluate(inputs)[0])
            surprise = (errors - self.mean_error.item()) / (self.error_variance.item() + 1e-12) ** 0.5
            novelty *= (1 + surprise).clip(1, _MOST_LIFELONG)
        return novelty

    def update(self, steps: Steps) -> float:
        self._track_inputs(steps)
        after, wanted = self.problem(steps)
        loss = self._fit_predictor(after, wanted)
        deviations = self.predictor.tensor(self._errors(after, wanted)) - self.mean_error  # of the updated predictor
        self._track(self.error_variance, deviations.square().mean(dim=0, keepdim=True))
        if self.options.episodic_novelty:
            loss += self._fit_embedding(self.standardized(steps.observations), after, steps.moves)
        return loss

    def _fit_embedding(self, before: np.ndarray, after: np.ndarray, actions: np.ndarray) -> float:
        tensor = self.embedding.tensor
        both = tensor(np.concatenate([before, after]))
        first, second = self.embedding(both)[0].chunk(2)
        self._track(self.usual_distance, (second - first).detach().square().sum(dim=1).mean(dim=0, keepdim=True))
        guesses = self.inverse_model(both[: len(first), :0], torch.cat([first, second], dim=1))[0]
        moves, kinds = tensor(self.setup.encoder.move_inputs(actions)), len(self.setup.encoder.actions.kinds)
        inverse_loss = functional.cross_entropy(guesses[:, :kinds], moves[:, :kinds])
        inverse_loss = inverse_loss + (guesses[:, kinds:] - moves[:, kinds:]).square().sum(dim=1).mean()
        minimize_together([self.embedding_optimizer, self.inverse_optimizer], inverse_loss, 1.0)
        return inverse_loss.item()
