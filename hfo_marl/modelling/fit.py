"""Fits the networks of a `TeamModel` to a team's recorded commands, and measures how well they predict others."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hfo_marl.game.team_model import LAYERS, ROLES, WIDTH, TeamModel
from hfo_marl.jit import aligned_empty, relaxed_inlined, relaxed_kernel
from hfo_marl.modelling.examples import AT_A_HEADING, FIXED_POINT, Examples
from hfo_marl.networks.compiled.matmul import product
from hfo_marl.networks.compiled.steps import adam
from hfo_marl.sim.scripted import model
from hfo_marl.sim.scripted.model import COMPASS_POINTS

FIRST_MODEL = "helios"  # that a new team's networks begin as
_BATCH = 256
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.03
_MAX_NORM = 2.0
_SPARSITY = 1e-3  # the cost of a hidden unit's activity. The simulator skips those that are 0
_HEADING_SPREAD = 0.6  # of a label over the compass points, in their steps


@relaxed_inlined
def _softmax(scores: np.ndarray, chances: np.ndarray, first: int, count: int) -> None:
    top, total = scores[first], 0.0
    for index in range(first, first + count):
        top = max(top, scores[index])
    for index in range(first, first + count):
        chances[index] = math.exp(max(scores[index] - top, -30.0))
        total += chances[index]
    for index in range(first, first + count):
        chances[index] /= total


@relaxed_inlined
def _subtract_heading(chances: np.ndarray, first: int, heading: float) -> None:
    """The label is a Gaussian over the nearest compass points. So its scores are a parabola, whose top is exact."""
    place = heading * (COMPASS_POINTS / (2 * math.pi))
    for point in range(round(place) - 2, round(place) + 3):
        off_by = (point - place) / _HEADING_SPREAD
        share = math.exp(-0.5 * off_by * off_by) / (_HEADING_SPREAD * math.sqrt(2 * math.pi))
        chances[first + point % COMPASS_POINTS] -= share


@relaxed_kernel
def _loss_gradients(outputs: np.ndarray, examples: Examples, rows: np.ndarray, gradients: np.ndarray) -> None:
    """By the outputs of some examples. The loss sums cross-entropies of the scores, and absolute errors of amounts."""
    gradients[:] = 0
    for place, row in enumerate(rows):
        scores, gradient, choice = outputs[place], gradients[place], examples.choices[row]
        _softmax(scores, gradient, 0, model.CHOICES)
        gradient[choice] -= 1
        if choice == model.DASH:
            _softmax(scores, gradient, model.DASH_WAYS, model.BACKWARDS + 1)
            gradient[model.DASH_WAYS + examples.dash_ways[row]] -= 1
            gradient[model.DASH_POWER] = np.sign(scores[model.DASH_POWER] - examples.amounts[row])
        elif choice == model.TURN:
            _softmax(scores, gradient, model.TURN_AIMS, model.TURN_AIM_COUNT)
            if examples.places[row] == AT_A_HEADING:
                _subtract_heading(gradient, model.TURN_AIMS, examples.headings[row])
            else:
                gradient[model.TURN_AIMS + examples.places[row]] -= 1
        elif choice == model.TACKLE:
            _softmax(scores, gradient, model.TACKLE_AIMS, COMPASS_POINTS)
            _subtract_heading(gradient, model.TACKLE_AIMS, examples.headings[row])
            gradient[model.FOUL] = 1 / (1 + math.exp(-scores[model.FOUL])) - examples.amounts[row]
        elif choice == model.KICK:
            _softmax(scores, gradient, model.KICK_AIMS, COMPASS_POINTS)
            _subtract_heading(gradient, model.KICK_AIMS, examples.headings[row])
            gradient[model.KICK_SPEED] = np.sign(scores[model.KICK_SPEED] - examples.amounts[row])


@relaxed_kernel
def _gather(situations: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> None:
    for place, row in enumerate(rows):
        for column in range(WIDTH):
            inputs[place, column] = situations[row, column] * np.float32(1 / FIXED_POINT)


def _forward(network: np.ndarray, examples: Examples, rows: np.ndarray) -> list[np.ndarray]:
    """The inputs [row, input] of some examples, and then what each layer makes of them."""
    values = [aligned_empty(len(rows), WIDTH) for _ in range(LAYERS + 1)]
    _gather(examples.situations, rows, values[0])
    for layer, (below, out) in enumerate(itertools.pairwise(values)):
        product(below, network[layer, :WIDTH], network[layer, WIDTH], out, float(layer == LAYERS - 1), out)
    return values


def _backward(network: np.ndarray, values: Sequence[np.ndarray], gradient: np.ndarray, by_weight: np.ndarray) -> None:
    """Fills `by_weight`, which is like the network, from the `gradient` by its outputs."""
    zeros, sparsity = np.zeros(WIDTH, np.float32), np.full(WIDTH, _SPARSITY, np.float32)
    for layer in reversed(range(LAYERS)):
        product(values[layer].T, gradient, zeros, by_weight[layer, :WIDTH], 1.0, by_weight[layer, :WIDTH])
        gradient.sum(axis=0, out=by_weight[layer, WIDTH])
        if layer:
            passed = aligned_empty(len(gradient), WIDTH)
            product(gradient, network[layer, :WIDTH].T.copy(), sparsity, values[layer], 0.0, passed)
            gradient = passed


def _fitted(start: np.ndarray, examples: Examples, updates: int, random: np.random.Generator) -> np.ndarray:
    """One network after some updates of AdamW, at a rate that rises briefly and then falls to 0."""
    network = start.astype(np.float32)
    by_weight, moments = np.zeros_like(network), np.zeros((2, *network.shape), dtype=np.float32)
    gradient, steps = aligned_empty(_BATCH, WIDTH), np.zeros(1, dtype=np.int64)
    urn = np.repeat(np.arange(len(examples.choices), dtype=np.int32), examples.emphasis * ~examples.held_out)
    for update in range(updates):
        rows = urn[random.integers(len(urn), size=_BATCH)]
        values = _forward(network, examples, rows)
        _loss_gradients(values[-1], examples, rows, gradient)
        _backward(network, values, gradient, by_weight)
        rate = _LEARNING_RATE * min(20 * (update + 1), updates - update) / updates
        network *= np.float32(1 - rate * _WEIGHT_DECAY)
        adam(network, by_weight, moments, steps, rate, _MAX_NORM * _BATCH)
    return network


def measure_role(networks: np.ndarray, examples: Examples) -> dict[str, Any]:
    """How well a role's members predict, on average, the episodes that are held out. Plain values for JSON."""
    rows = np.flatnonzero(examples.held_out & ~examples.augmented).astype(np.int32)
    choices, headings = examples.choices[rows], examples.headings[rows]
    turns = (choices == model.TURN) & (examples.places[rows] == AT_A_HEADING)
    hits, losses, tackles, turn_errors = [], [], [], []
    for network in networks:
        outputs = _forward(network.astype(np.float32), examples, rows)[-1]
        scores = outputs[:, : model.CHOICES]
        log_chances = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        hits.append(np.mean(scores.argmax(axis=1) == choices))
        losses.append(-log_chances[np.arange(len(rows)), choices].mean())
        tackles.append(np.exp(log_chances[:, model.TACKLE]).sum())
        aims = outputs[turns, model.TURN_AIMS : model.TURN_AIMS + COMPASS_POINTS].argmax(axis=1)
        turn_errors += list(np.abs((aims * (360 / COMPASS_POINTS) - np.degrees(headings[turns]) + 180) % 360 - 180))
    return {
        "held_out_episodes": len(np.unique(examples.episodes[rows])),
        "choices_predicted": float(np.mean(hits)),
        "commonest_choice": float(np.bincount(choices).max() / len(rows)),
        "log_loss": float(np.mean(losses)),
        "turn_error": float(np.median(turn_errors)) if turn_errors else None,
        "tackles": int(np.sum(choices == model.TACKLE)),
        "tackles_expected": float(np.mean(tackles)),
    }


def fit_model(
    start: TeamModel,
    examples: Mapping[int, Examples],
    updates: int,
    seed: Sequence[int],
    give_up: Callable[[], bool] = lambda: False,
) -> tuple[TeamModel, dict[str, Any]]:
    """Returns a model whose roles with `examples` have learned from them, and each such role's `measure_role`.

    Members differ by where they began, and by the batches that they draw.
    """
    roles = [name for role, name in enumerate(ROLES) if name in start.roles or role in examples]
    fitted, report = dataclasses.replace(start, roles=roles), {}  # which has arrays of its own
    for role, of_role in examples.items():
        for member, network in enumerate(fitted.networks[role]):
            network[:] = _fitted(
                network, of_role, 0 if give_up() else updates, np.random.default_rng([*seed, role, member])
            )
        report[ROLES[role]] = measure_role(fitted.networks[role], of_role)
    return fitted, report
