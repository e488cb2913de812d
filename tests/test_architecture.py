"""Imports point one way, and nothing is unpickled."""

import ast
import graphlib
import re

import pytest
from helpers import ROOT

PACKAGE = ROOT / "hfo_marl"
BASE = {"errors", "jit", "system", "checkpointing", "specs", "parts", "seeds", "memories"}
MAY_IMPORT = {
    "game": BASE,
    "sim": BASE | {"game"},
    "algorithms": BASE,
    "config": BASE | {"game", "algorithms"},
    "distributed": BASE | {"config"},
    "system": BASE,
    "robocup": BASE | {"game"},
    "envs": BASE | {"config", "distributed", "game", "sim", "server", "tasks"},
    "server": BASE | {"config", "game", "sim", "robocup"},
    "tasks": BASE | {"algorithms", "config", "distributed", "game", "sim", "robocup", "server"},
    "review": BASE | {"game", "sim", "robocup", "tasks", "agents", "runs", "analysis", "evaluation"},
    "networks": BASE,
    "replay": BASE,
    "agents": BASE | {"algorithms", "config", "game", "networks", "replay", "tasks"},
    "runs": BASE | {"config", "game", "agents"},
    "analysis": BASE | {"config", "game", "runs"},
    "evaluation": BASE | {"config", "distributed", "tasks", "networks", "agents", "runs"},
    "export": BASE | {"config", "game", "networks", "agents", "runs", "evaluation"},
    "training": BASE
    | {
        "algorithms",
        "config",
        "distributed",
        "tasks",
        "networks",
        "replay",
        "agents",
        "runs",
        "analysis",
        "evaluation",
    },
}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """Also those within functions, but not those for annotations alone."""
    statements = ast.parse(path.read_text()).body
    run = [one for one in statements if not (isinstance(one, ast.If) and ast.unparse(one.test) == "TYPE_CHECKING")]
    nodes = [node for statement in run for node in ast.walk(statement)]
    package = ".".join(path.relative_to(ROOT).parent.parts)
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {
        ".".join(filter(None, (package if node.level else "", node.module, alias.name)))
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


IMPORTS = {name_of(path): imports(path) for path in PACKAGE.rglob("*.py")}


def module_of(name):
    return name if name in IMPORTS else name.rpartition(".")[0]


MODULES = {name: {module_of(one) for one in names if one.startswith("hfo_marl")} for name, names in IMPORTS.items()}


def part_of(module):
    return module.partition(".")[2].partition(".")[0]


def parts_imported_by(part):
    return {part_of(one) for name, others in MODULES.items() if part_of(name) == part for one in others} - {part, ""}


@pytest.mark.parametrize("part", ["training", "evaluation", "replay", "networks"])
def test_the_learning_half_imports_neither_the_game_nor_its_simulator(part):
    assert parts_imported_by(part)
    assert not parts_imported_by(part) & {"game", "sim"}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    assert parts_imported_by(part) <= MAY_IMPORT[part]
    names = {one for name, own in IMPORTS.items() if part_of(name) == part for one in own}
    assert any(name.startswith("torch.distributed") for name in names) == (part in ("distributed", "training"))
    assert any(name.startswith("torch") for name in names) == (
        part in ("distributed", "system", "networks", "replay", "agents", "runs", "export", "training")
    )


def test_there_is_no_circle_among_the_parts_or_among_the_modules():
    parts = {part: parts_imported_by(part) for part in map(part_of, MODULES) if part}
    for graph in (parts, {name: others - {name} for name, others in MODULES.items()}):
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 25  # a circle raises CycleError


def test_nothing_is_unpickled():
    unsafe = re.compile(r"import pickle|allow_pickle=True|torch\.load|_object(_list)?\(.*dist|dist\.\w+_object")
    assert [path.name for path in PACKAGE.rglob("*.py") if unsafe.search(path.read_text())] == []
