"""Writes a team as a Python package: its weights, a description, and the code of `runtime.py`.

`policy.json` has the run's settings, and `weights.npz` the weights. It needs Python 3.11 or newer and NumPy 2. Any
network but the MLP also needs torch, a user's head the libraries that it imports, and a game of --env Gymnasium and
Pillow.

Its actions equal hfo_marl's to within 0.02 in a power or an angle, so a choice between kinds that are tied that closely
can differ. Its code is not compiled: for many matches at once, `load_policy` is far faster.
"""

import ast
import importlib.util
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from hfo_marl.agents.acting.team_encoder import TeamEncoder
from hfo_marl.agents.policy import Policy
from hfo_marl.errors import InputError, as_input_error
from hfo_marl.export import own_head, tracing
from hfo_marl.memories import blank_memory
from hfo_marl.networks.attention import PlayerAttention
from hfo_marl.networks.compiled.passes import LEAK
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.networks.recurrent import RecurrentNetwork
from hfo_marl.runs.software import current_software
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.seeds import seeded
from hfo_marl.system.files import nearest_folder

FORMAT = 1
_PACKAGE = Path(__file__).parents[1]
_RUNTIME = Path("export/runtime.py")
_DRAFT = "_exported_team"  # the name under which a package is tried
_RANDOM_ROWS, _LEAST_AGREEMENT = 64, 0.95  # rounding may turn an angle of 180 degrees into -180
# Numba's kernels are plain Python underneath.
_JIT = '''"""Leaves uncompiled what hfo_marl compiles."""


def kernel(function):
    return function


relaxed_kernel = relaxed_subroutine = relaxed_inlined = kernel
'''


def _imported_by(source: str) -> Iterator[Path]:
    """The package's own modules, as paths within it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("hfo_marl."):
            path = Path(*str(node.module).split(".")[1:])
            if (_PACKAGE / path).is_dir():
                yield from (path / f"{alias.name}.py" for alias in node.names)
            else:
                yield path.with_suffix(".py")


def _runtime_sources(heads: Mapping[Path, str]) -> dict[Path, str]:
    """Copies of the code that encodes observations and decodes actions, so that an export runs what training ran.

    They are by their paths in the package, as the users' `heads` are. Their imports are relative, so that its folder
    may have any name.
    """
    sources, waiting = {Path("jit.py"): _JIT}, [_RUNTIME, *heads]
    while waiting:
        path = waiting.pop()
        if (target := Path("__init__.py") if path == _RUNTIME else path) not in sources:
            source = heads.get(path) or (_PACKAGE / path).read_text(encoding="utf-8")
            sources[target] = re.sub(r"(?m)^( *from )hfo_marl\.", rf"\1{'.' * len(target.parts)}", source)
            waiting += [*_imported_by(source), *(folder / "__init__.py" for folder in target.parents[:-1])]
    return sources


def _traced(network: Network, policy: Policy, function: str, observations: np.ndarray) -> tracing.Trace:
    for attention in (module for module in network.modules() if isinstance(module, PlayerAttention)):
        attention.compiled = False  # a trace sees only torch's operations
    examples = list(policy.encoder(observations).inputs) if len(observations) else []
    if isinstance(network, RecurrentNetwork):

        def step(inputs: Tensor, memory: Tensor) -> list[Tensor]:
            return [result[0] for result in network.unroll(inputs[None], memory[None])]

        return tracing.trace(step, [policy.encoder.size, policy.memory_size], function, examples)
    widths = [policy.encoder.size, *[network.actions] * bool(network.actions)]
    return tracing.trace(lambda *inputs: [network(*inputs)[0]], widths, function, examples)


class _Contents:
    """What the seats add to the package's files."""

    def __init__(self) -> None:
        self.weights: dict[str, np.ndarray] = {}
        self.functions: list[str] = []
        self.heads: dict[Path, str] = {}  # the modules with users' heads
        self.libraries: set[str] = set()  # that those import

    def add_seat(
        self, seat: int, policy: Policy, settings: Mapping[str, Any], observations: np.ndarray
    ) -> dict[str, Any]:
        """Returns its entry in policy.json."""
        names = ("actor", "critic") if policy.has_critic else ("actor",)
        described = {
            "head": policy.head_name,
            "inputs": settings["inputs"],
            "kicks": settings["kicks"],
            "kinds": policy.kinds,
            "memory_size": policy.memory_size,
        }
        if isinstance(policy.encoder, TeamEncoder):
            described["team_delay"] = policy.encoder.delay
        if policy.own_head:
            source, module = own_head.source_of(policy.own_head["class"]), f"head_of_agent{seat}"
            self.heads[Path(f"{module}.py")], self.libraries = source.text, self.libraries | source.libraries
            described["own_head"] = policy.own_head | {"module": module}
        self.weights |= {f"agent{seat}/{name}": array for name, array in policy.encoder.statistics.items()}
        if policy.memory_size:
            actor = policy.recurrent_actor
            parts = {"last_move": actor.recurrence.last_move, "state": actor.state_columns}
            described |= {name: [columns.start, columns.stop] for name, columns in parts.items()}
        return described | {"networks": {name: self._add_network(seat, name, policy, observations) for name in names}}

    def _add_network(self, seat: int, name: str, policy: Policy, observations: np.ndarray) -> dict[str, Any]:
        form: dict[str, Any]
        if isinstance(network := getattr(policy, name), Mlp):
            weights, form = network.to_arrays(), {"leak": float(LEAK)}
        else:
            form = {"function": f"agent{seat}_{name}"}
            source, weights = _traced(network, policy, form["function"], observations)
            self.functions.append(source)
        self.weights |= {f"agent{seat}/{name}/{key}": array for key, array in weights.items()}
        return form


def write_package(team: TeamPolicy, folder: Path, observations: Sequence[np.ndarray]) -> list[str]:
    """`folder` must be absent or empty, and appears only when it is whole. Returns the libraries that it needs.

    Each seat's traced networks and own head are checked on its `observations` [row, feature].
    """
    settings, contents = team.about["settings"], _Contents()
    seats = [contents.add_seat(seat, policy, settings, observations[seat]) for seat, policy in enumerate(team)]
    needs = ["numpy", *["torch"] * bool(contents.functions), *["gymnasium", "pillow"] * team.spec.is_external]
    needs += sorted(contents.libraries - {*needs})
    description = {"format": FORMAT, "needs": needs, "seats": seats, "sees_reward": settings["reward_input"]}
    description |= {"specs": team.spec.as_json(), "about": team.about, "exported_by": current_software()}
    texts = _runtime_sources(contents.heads) | {Path("policy.json"): json.dumps(description, indent=1) + "\n"}
    if contents.functions:
        texts[Path("traced.py")] = "\n\n".join([tracing.HEADER, *(source + "\n" for source in contents.functions)])

    folder = Path(os.path.realpath(folder))
    with tempfile.TemporaryDirectory(dir=nearest_folder(folder)) as scratch:
        draft = Path(scratch, "package")
        for path, text in texts.items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_text(text, encoding="utf-8")
        np.savez(draft / "weights.npz", **contents.weights)  # type: ignore[arg-type]
        if contents.heads:
            _check_heads(team, draft, observations)
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
    return needs


def _check_heads(team: TeamPolicy, package: Path, observations: Sequence[np.ndarray]) -> None:
    """A head may count on something that was left behind, such as a variable that another function sets."""
    spec: Any = importlib.util.spec_from_file_location(_DRAFT, package / "__init__.py")
    sys.modules[_DRAFT] = draft = importlib.util.module_from_spec(spec)
    try:
        with as_input_error("The head cannot be exported, as it fails outside its module"):
            spec.loader.exec_module(draft)
            for policy, exported, rows in zip(team, draft.load(), observations, strict=True):
                if not len(rows):
                    rows = np.random.default_rng(0).random((_RANDOM_ROWS, policy.encoder.feature_count), np.float32)
                encoded = policy.encoder(rows)
                outputs = policy.actor_outputs(encoded.inputs, blank_memory(len(rows), policy.memory_size))
                moves = []
                for head in (policy, exported):
                    with seeded([0]):
                        moves.append(head.decode(outputs.copy(), encoded, rows, head.critic_values))
                if not np.isclose(moves[0], moves[1], atol=0.05).all(axis=1).mean() > _LEAST_AGREEMENT:
                    raise InputError("The head cannot be exported, as it plays differently outside its module.")
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == _DRAFT]:
            del sys.modules[name]
