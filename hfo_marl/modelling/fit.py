"""Fits the scripted players' networks to recordings: `python -m hfo_marl.modelling.fit --help`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.game.scenario import TEAMS
from hfo_marl.modelling.examples import UNKNOWN, Examples, examples_in
from hfo_marl.runs.files import replacing, writable_file
from hfo_marl.sim.scripted import model
from hfo_marl.system.console import run_command
from hfo_marl.system.tuning import tune_process

_BATCH = 512
_HELD_OUT = 0.05  # the end of each recording


def _scores(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return (
        outputs[:, : model.CHOICES],
        outputs[:, model.DASH_WAYS : model.DASH_POWER],
        outputs[:, model.AIMS : model.AIMS + model.AIM_COUNT],
    )


def _loss(outputs: Tensor, batch: Sequence[Tensor]) -> Tensor:
    _, *labels, powers, speeds = batch
    terms = [
        functional.cross_entropy(scores, label, ignore_index=UNKNOWN, reduction="sum") * weight
        for scores, label, weight in zip(_scores(outputs), labels, (1.0, 1.0, 0.5), strict=True)
    ]
    for column, wanted, weight in ((model.DASH_POWER, powers, 2.0), (model.KICK_SPEED, speeds, 1.0)):
        terms.append(weight * ((outputs[:, column] - wanted.nan_to_num()).abs() * wanted.isfinite()).sum())
    return torch.stack(terms).sum() / len(outputs)


def _joined(parts: Sequence[Sequence[np.ndarray]]) -> list[Tensor]:
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]


def fit_role(recordings: Sequence[Examples], updates: int, start: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Returns the weights, and the share of held-out choices that they predict. It may `start` from some weights."""
    cuts = [int(len(examples.choices) * (1 - _HELD_OUT)) for examples in recordings]
    fitted = _joined([[column[:cut] for column in part] for part, cut in zip(recordings, cuts, strict=True)])
    held_out = _joined([[column[cut:] for column in part] for part, cut in zip(recordings, cuts, strict=True)])
    torch.manual_seed(0)
    layers = [nn.Linear(model.WIDTH, model.WIDTH) for _ in range(model.LAYERS)]
    for layer, weights in zip(layers, () if start is None else torch.from_numpy(start), strict=False):
        layer.load_state_dict({"weight": weights[:-1].T, "bias": weights[-1]})
    network = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))[:-1]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-2 if start is None else 3e-3, total_steps=updates, pct_start=0.1
    )
    for _ in range(updates):
        rows = torch.randint(len(fitted[0]), (_BATCH,))
        batch = [column.index_select(0, rows) for column in fitted]
        optimizer.zero_grad()
        _loss(network(batch[0]), batch).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        agrees = (_scores(network(held_out[0]))[0].argmax(dim=1) == held_out[1])[held_out[1] != UNKNOWN]
        weights = torch.stack([torch.cat([layer.weight.T, layer.bias[None]]) for layer in layers])
    return weights.numpy(), agrees.float().mean().item()


def fit(arguments: Sequence[str]) -> None:
    parser = Parser(prog="python -m hfo_marl.modelling.fit", description="Refits each role that the recordings show.")
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--team", choices=TEAMS, default="base", help="Whose players to fit. Default: base.")
    parser.add_argument("--roles", nargs="+", choices=model.ROLES, default=model.ROLES, help="Default: all.")
    parser.add_argument("--updates", type=int, default=15_000)
    parser.add_argument("--refine", action="store_true", help="Start from the team's present networks.")
    parser.add_argument("--out", type=Path, required=True, help="The .npz file to write, with all the team's roles.")
    options = parser.parse_fully(arguments)
    out = writable_file(options.out)
    tune_process(threads=1)
    weights = model.stored_weights(options.team)
    examples = [pair for path in options.recordings for pair in examples_in(path, options.team)]
    if not examples:
        raise InputError(f"No player of the team {options.team} is in these recordings. Name theirs with --team.")
    if any(role == model.BACK for role, _ in examples):  # a large defense that grows begins as a small one
        examples += [(model.BACK, part) for role, part in examples if role == model.DEFENDER]
    for role, name in enumerate(model.ROLES):
        if name in options.roles and (of_role := [part for its_role, part in examples if its_role == role]):
            weights[role], agreement = fit_role(of_role, options.updates, weights[role] if options.refine else None)
            count = sum(len(part.choices) for part in of_role)
            print(f"{name}: {count:,} examples, {agreement:.1%} of held-out choices predicted")
    with replacing(out) as file:
        np.savez_compressed(file, format=model.FORMAT, weights=weights.astype(np.float16))


if __name__ == "__main__":
    sys.exit(run_command(lambda: fit(sys.argv[1:])))
