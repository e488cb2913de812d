"""The baseline for PPO's steps per second: rollout PPO as one would write it in plain PyTorch, in one function.

It has a run's game, inputs, sizes and minibatches, and torch's fused Adam. It learns from every step, and logs,
evaluates and saves nothing.
"""

import itertools
import time

import numpy as np
import torch
from torch import nn

from hfo_marl.agents.acting.hfo_encoders import encoder_for
from hfo_marl.agents.aimed import AimedPolicy
from hfo_marl.agents.policy import VectorPolicy
from hfo_marl.config import Config
from hfo_marl.distributed.group import RankGroup
from hfo_marl.tasks.task import task_for


def network(sizes: list[int]) -> nn.Sequential:
    layers = [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.LeakyReLU())]
    return nn.Sequential(*layers[:-1])


def steps_per_second(config: Config, seconds: float) -> float:
    options, matches, task = config.learning, config.run.num_envs, task_for(config)
    game, encoder = task.open(matches, [0], RankGroup(), None), encoder_for(task.spec.first_group, options.inputs)
    decoder = {"plain": VectorPolicy, "aimed": AimedPolicy}[options.kicks](encoder, options.hidden)
    count, rows, length = decoder.kinds, matches * task.spec.seats, int(options.steps_per_update) // matches
    actor, critic = (network([encoder.size, *options.hidden, outputs]) for outputs in (3 * count, 1))
    log_stds = nn.Parameter(torch.full((count,), -0.7))
    weights = [*actor.parameters(), *critic.parameters(), log_stds]
    optimizer = torch.optim.Adam(weights, options.actor_lr, fused=True)
    inputs, allowed = torch.zeros(length + 1, rows, encoder.size), torch.zeros(length, rows, count, dtype=torch.bool)
    kinds, vectors = torch.zeros(length, rows, dtype=torch.int64), torch.zeros(length, rows, 2)
    played, rewards, goes_on = torch.zeros(3, length, rows)

    def heads(seen, masks):
        outputs = actor(seen)
        return outputs[:, :count].masked_fill(~masks, -1e4).log_softmax(dim=1), outputs[:, count:].view(-1, count, 2)

    def log_probability(log_kinds, means, kind, vector):
        index = torch.arange(len(kind))
        noise = (vector - means[index, kind]) / log_stds[kind, None].exp()
        return log_kinds[index, kind] - 2 * log_stds[kind] - noise.square().sum(dim=1) / 2

    @torch.no_grad()
    def collect():
        for step in range(length):
            observations = game.view.observations.reshape(rows, -1)
            encoded, frames = encoder(observations)
            inputs[step], allowed[step] = torch.from_numpy(encoded), torch.from_numpy(decoder.masks(encoded))
            log_kinds, means = heads(inputs[step], allowed[step])
            kinds[step] = kind = (log_kinds - (-torch.rand_like(log_kinds).log()).log()).argmax(dim=1)
            vectors[step] = means[torch.arange(rows), kind] + log_stds[kind, None].exp() * torch.randn(rows, 2)
            played[step] = log_probability(log_kinds, means, kind, vectors[step])
            moves = decoder.moves_of(kind.numpy(), vectors[step].numpy(), frames, observations)
            result = game.step(moves.reshape(matches, -1, 3))
            rewards[step] = torch.from_numpy(result.rewards.ravel())
            goes_on[step] = torch.from_numpy(np.repeat(result.status == 0, task.spec.seats))
        inputs[length] = torch.from_numpy(encoder(game.view.observations.reshape(rows, -1)).inputs)
        values = torch.stack([critic(seen)[:, 0] for seen in inputs])
        advantages = rewards + options.discount * goes_on * values[1:] - values[:-1]
        for step in reversed(range(length - 1)):
            advantages[step] += options.discount * options.gae_lambda * goes_on[step] * advantages[step + 1]
        return (advantages - advantages.mean()) / (advantages.std() + 1e-8), advantages + values[:-1]

    def improve(advantages, targets):
        stored = [part.flatten(0, 1) for part in (inputs[:-1], allowed, kinds, vectors, played, advantages, targets)]
        for _ in range(options.epochs):
            for indices in torch.randperm(length * rows).tensor_split(options.minibatches):
                seen, masks, kind, vector, before, advantage, target = (part[indices] for part in stored)
                log_kinds, means = heads(seen, masks)
                ratio = (log_probability(log_kinds, means, kind, vector) - before).exp()
                gain = torch.minimum(ratio * advantage, ratio.clamp(1 - options.clip, 1 + options.clip) * advantage)
                entropy = -(log_kinds.exp() * log_kinds).sum(dim=1).mean()
                loss = (critic(seen)[:, 0] - target).square().mean() - gain.mean() - options.entropy_weight * entropy
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(weights, options.max_grad_norm)
                optimizer.step()

    improve(*collect())  # warms up
    started, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        improve(*collect())
        steps += length * matches
    return steps / elapsed
