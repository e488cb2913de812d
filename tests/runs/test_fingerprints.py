"""What counts as a change of a user's code, and what follows from one."""

import functools
import importlib
import json
import shutil
import sys
import types
from pathlib import Path

import pytest
from helpers import DATA, TINY, flags, train_here

import hfo_marl
from hfo_marl import cli
from hfo_marl.config.classes import named
from hfo_marl.runs.fingerprints import fingerprints_for, note_launch, with_this_start

pytestmark = pytest.mark.usefixtures("no_curves")

FILES = {
    "method.py": '''
import math
import kit.tools
from hfo_marl.game.rewards import ShapedReward
from kit import Base, unused

SCALE = 2
TABLE = {}
TABLE["a"] = 3
OTHER_SCALE = 4

def bonus(x):
    return math.sqrt(x) * SCALE

class Mine(Base, ShapedReward):
    """Mine."""
    def compute(self, step):
        from late import extra
        return super().compute(step) * bonus(4) * kit.tools.gain() * TABLE["a"] * self.weight() * extra()

class Other(ShapedReward):
    def compute(self, step):
        return OTHER_SCALE * unused()

if __name__ == "__main__":
    print(5)
''',
    "late.py": "def extra():\n    return 6",
    "kit/__init__.py": "from .bases import *",
    "kit/bases.py": "class Base:\n    def weight(self):\n        return 7\ndef unused():\n    return 8",
    "kit/tools.py": "def gain():\n    return 9\ndef spare():\n    return 10",
}
MINE = {"reward": "method:Mine"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "kit").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    forget_modules()


def forget_modules():
    for name in ("method", "late", "kit", "kit.bases", "kit.tools"):
        sys.modules.pop(name, None)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("method.py", "return super", "return -super", True),
        ("method.py", "sqrt", "log", True),
        ("method.py", "SCALE = 2", "SCALE = 2.5", True),
        ("method.py", '["a"] = 3', '["a"] = 0', True),
        ("method.py", "import math", "import numpy as math", True),
        ("late.py", "6", "0", True),
        ("kit/bases.py", "7", "0", True),
        ("kit/tools.py", "9", "0", True),
        ("method.py", '"""Mine."""', "# No docstring.\n", False),
        ("method.py", "def bonus(x):", 'def bonus(\n  x: float,\n) -> "Other":\n    "Why."', False),
        ("method.py", "OTHER_SCALE = 4", "import os\nOTHER_SCALE = 0", False),
        ("method.py", "* unused()", "", False),
        ("method.py", "print(5)", "print(Other)", False),
        ("kit/bases.py", "8", "0", False),
        ("kit/tools.py", "10", "0", False),
    ],
)
def test_only_the_code_that_a_class_uses_counts(project, file, old, new, counts):
    before = fingerprints_for(MINE)
    edit(file, old, new)
    assert (fingerprints_for(MINE) != before) == counts
    assert "method" not in sys.modules


def test_every_kind_of_class_and_a_games_factory_count(project):
    names = dict.fromkeys(("algorithm", "reward", "intrinsic", "network", "optimizer", "env"), "method:Mine")
    assert fingerprints_for(names).keys() == names.keys()
    assert fingerprints_for({"optimizer": "torch.optim:AdamW", "reward": "shaped", "opponent": "base"}) == {}


def test_a_session_records_the_code_that_it_has_loaded(project):
    def recorded():
        return with_this_start([], MINE)[0]

    module = importlib.import_module("method")
    first = recorded()
    assert first == fingerprints_for(MINE)
    edit("method.py", "SCALE = 2", "SCALE = 3")
    assert recorded() == first
    importlib.reload(module)
    assert recorded() == fingerprints_for(MINE) != first
    module.SCALE = 5
    assert recorded() not in (first, fingerprints_for(MINE))


def test_a_run_whose_class_is_edited_while_it_starts_is_taken_for_neither_version(project):
    before = fingerprints_for(MINE)
    importlib.import_module("method")
    note_launch(MINE)
    edit("method.py", "SCALE = 2", "SCALE = 3")
    assert with_this_start([], MINE) == [before, fingerprints_for(MINE)]


CELL = """
import argparse, functools, numpy as np
options = argparse.Namespace(bonus=1, seed=0)
table = {"weight": 2, "seed": 0}
WEIGHTS, seen, unrelated = np.array([3.0]), [], 4

class Counter:
    def __init__(self):
        self.count, self.start = 0, 5
    def tick(self):
        self.count += 1

counter = Counter()

@functools.cache
def helper():
    return 6

class Base:
    scale, calls = 7, 0

class Mine(Base):
    def compute(self, size=8):
        seen.append(size)
        counter.tick()
        Base.calls += 1
        self.scale *= 0.5
        if size:
            return sum([options.bonus, table["weight"], helper()], start=WEIGHTS)
"""


def in_a_notebook(cell, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := types.ModuleType("__main__"))
    exec(cell, vars(notebook))
    return with_this_start([], {"reward": named(notebook.Mine)})


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        *((old, old[:-1] + "9", True) for old in ("bonus=1", '"weight": 2', "[3", "0, 5", "return 6", "= 7", "size=8")),
        ("return sum", "return -sum", True),
        ("seed=0", "seed=1", False),
        ('"seed": 0', '"seed": 1', False),
        ("[], 4", "[], 9", False),
        ("size=8):", 'size=8):\n        """Why."""\n\n        # How.', False),
        ("if size:\n            return", "if size: return", False),
        ("start=WEIGHTS)\n", "start=WEIGHTS)\nMine().compute()", False),
    ],
)
def test_a_notebooks_class_counts_with_the_values_that_it_reads(monkeypatch, old, new, counts):
    assert old in CELL
    assert (in_a_notebook(CELL, monkeypatch) != in_a_notebook(CELL.replace(old, new), monkeypatch)) == counts


def test_a_factory_counts_with_what_it_has_captured():
    def closure(size):
        return lambda: size

    for make in (closure, lambda size: functools.partial(dict, size=size)):
        first, same, other = (with_this_start([], {"env": named(make(size))}) for size in (1, 1, 2))
        assert first == same != other


def sweep(capsys, *parts):
    assert cli.main(flags("sweep", TINY, "--scenario 1v0 --max-steps 320 --out runs", *parts)) == 0
    return capsys.readouterr()


def train_as_swept(seed, *parts):
    forget_modules()
    train_here(TINY, "--scenario 1v0 --max-steps 320 --seed", seed, "--run-dir", Path(f"runs/seed={seed}"), *parts)


def groups_in(capsys, folder):
    capsys.readouterr()
    assert cli.main(flags("analyze", folder, "--json --columns steps")) == 0
    return sorted(group["run_names"] for group in json.loads(capsys.readouterr().out)["groups"])


def test_an_edited_class_is_another_method_in_a_sweep_and_in_a_report(project, capsys):
    train_as_swept(0, "--reward method:Mine")
    edit("method.py", '"""Mine."""', "# A comment.")
    train_as_swept(1, "--reward method:Mine")
    assert "2 finished, 0 to resume, 0 new" in sweep(capsys, "--reward method:Mine --seed 0 1 --dry-run").out
    edit("method.py", "return super", "return -super")
    train_as_swept(2, "--reward method:Mine")
    printed = sweep(capsys, "--reward method:Mine --seed 0..2 --dry-run")
    assert "1 finished, 0 to resume, 2 new" in printed.out
    assert "runs/seed=0 differs in reward_code" in printed.err
    assert groups_in(capsys, "runs") == [["seed=0", "seed=1"], ["seed=2"]]


def test_a_resume_records_an_edit_and_says_so(project, capsys):
    for seed in range(2):
        train_as_swept(seed, "--reward method:Mine")
    resume = functools.partial(train_here, "--resume --reward method:Mine --max-steps 400 --run-dir")
    resume("runs/seed=0")
    assert "has changed" not in capsys.readouterr().err
    edit("kit/bases.py", "7", "0")
    forget_modules()
    resume("runs/seed=1")
    assert "the code of --reward method:Mine has changed" in capsys.readouterr().err
    first, second = json.loads(Path("runs/seed=1/config.json").read_text())["fingerprints"]
    assert first != second == fingerprints_for(MINE)
    assert groups_in(capsys, "runs") == [["seed=0"], ["seed=1"]]


def test_other_weights_under_the_same_name_are_another_start(project, capsys):
    source = shutil.copytree(DATA / "format_1/mpdqn", project / "source") / "policy.npz"
    start = "--init-from source --hidden 16"
    train_as_swept(0, start)
    assert "1 finished" in sweep(capsys, start, "--dry-run").out
    team = hfo_marl.load_policy(source)
    train_here("--resume source --max-steps 400")
    shutil.copy("source/policy-last.npz", source)
    assert hfo_marl.load_policy(source).about["step"] > team.about["step"]
    assert "differs in init_from_weights" in sweep(capsys, start, "--dry-run").err
    train_as_swept(1, start)
    assert groups_in(capsys, "runs") == [["seed=0"], ["seed=1"]]


INDIRECT = {
    "a decorator": ("from table import TERMS, term\n@term\ndef bonus():\n    return 11", "TERMS"),
    "a call in an assignment": ("TABLE = {}\nold = TABLE.setdefault('w', 11)", "TABLE"),
    "a subclass": ("class Term: ...\nclass Bonus(Term):\n    size = 11", "Term.__subclasses__()"),
    "a name": ("import sys\ndef bonus():\n    return 11", "getattr(sys.modules[__name__], 'bonus')"),
    "another path": ("import sys\nsys.path.insert(0, 'lib')\nfrom physics import PAY", "PAY"),
    "an argument": ("", "None"),
}


@pytest.mark.parametrize("way", INDIRECT)
def test_code_that_is_reached_without_its_name_counts(project, way):
    (project / "lib").mkdir()
    files = {
        "game.py": "{}\ndef make():\n    return {}".format(*INDIRECT[way]),
        "table.py": "TERMS = []\nterm = TERMS.append",
        "lib/physics.py": "PAY = 11",
        "wrapping.py": "class Paid:\n    size = 11",
    }
    settings = {"env": "game:make", "env_args": '{"wrapper": "wrapping:Paid"}' if way == "an argument" else "{}"}
    versions = []
    for number in ("11", "12"):
        for name, text in files.items():
            (project / name).write_text(text.replace("11", number))
        importlib.invalidate_caches()
        versions.append(fingerprints_for(settings))
    assert versions[0] != versions[1]
