"""Imports point one way, and nothing is unpickled."""

import ast
import re

import pytest
from helpers import ROOT

PACKAGE = ROOT / "hfo_marl"
BASE = {"errors", "jit", "places", "checkpointing"}
OPTIONS = {"config", "options", "presets", "settings"}
MAY_IMPORT = {
    "game": BASE,
    "sim": BASE | {"game"},
    "envs": BASE | {"game", "sim"},
    "server": BASE | OPTIONS | {"game", "sim"},
    "replay": BASE,
    "agents": BASE | {"config", "game", "replay"},
    "runs": BASE | {"game", "agents"},
    "analysis": BASE | OPTIONS | {"game", "runs"},
    "training": BASE | OPTIONS | {"game", "sim", "server", "replay", "agents", "runs", "analysis"},
}


def imports(part):
    nodes = [node for path in (PACKAGE / part).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {
        f"{node.module}.{alias.name}" for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    }


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    names = imports(part)
    assert {name.split(".")[1] for name in names if name.startswith("hfo_marl.")} - {part} <= MAY_IMPORT[part]
    assert any(name.startswith("torch.distributed") for name in names) == (part == "training")
    assert any(name.startswith("torch") for name in names) == (part in ("agents", "runs", "training"))


def test_nothing_is_unpickled():
    unsafe = re.compile(r"import pickle|allow_pickle=True|torch\.load|_object(_list)?\(.*dist|dist\.\w+_object")
    assert [path.name for path in PACKAGE.rglob("*.py") if unsafe.search(path.read_text())] == []
