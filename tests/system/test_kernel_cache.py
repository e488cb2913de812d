"""Kernels run wherever the cache can or cannot be written, and are never stale."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, copy_of_the_kernels, run

import hfo_marl
from hfo_marl.system.kernel_cache import sources_of

# It runs one small kernel, which has a constant from another file.
PROGRAM = """
import os, pwd, sys
sys.path.append(sys.argv[1])
from permissions import bound_by_permissions
if "HOME" not in os.environ:
    pwd.getpwuid = {}.__getitem__  # as in a container, whose user has no entry
with bound_by_permissions():
    from hfo_marl.probe import answer
    print(answer())
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "site/hfo_marl"
    package.mkdir(parents=True)
    for source in Path(hfo_marl.__path__[0]).glob("*.py"):
        shutil.copy(source, package)
    shutil.copytree(Path(hfo_marl.__path__[0], "system"), package / "system")
    (package / "constant.py").write_text("ANSWER = 1\n")
    imports = "from hfo_marl.constant import ANSWER\nfrom hfo_marl.jit import kernel\n"
    (package / "probe.py").write_text(f"{imports}@kernel\ndef answer():\n    return ANSWER\n")
    (tmp_path / "tmp").mkdir()
    return package


def answer(package, **variables):
    environment = {name: value for name, value in ENVIRONMENT.items() if name not in ("HOME", "XDG_CACHE_HOME")}
    environment |= {"TMPDIR": str(package.parents[1] / "tmp"), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    result = run([sys.executable, "-c", PROGRAM, Path(__file__).parents[1]], cwd=package.parent, env=environment)
    return int(result.stdout), result.stderr


@pytest.mark.parametrize("trouble", ["a read-only home", "a read-only home and package", "no home"])
def test_without_a_home_to_write_to_kernels_run_and_follow_their_sources(tmp_path, package, trouble):
    (tmp_path / "home").mkdir(mode=0o555)
    home = {} if trouble == "no home" else {"HOME": str(tmp_path / "home")}
    package.chmod(0o555 if "package" in trouble else 0o755)
    first, note = answer(package, **home)
    (package / "constant.py").write_text("ANSWER = 2\n")
    assert (first, answer(package, **home)[0]) == (1, 2)
    assert f"the cache is in {tmp_path / 'tmp'}" in note
    assert not list(package.rglob("*.nbi"))


def test_a_temporary_cache_that_others_can_write_is_not_used(tmp_path, package):
    planted = tmp_path / f"tmp/hfo_marl-{os.getuid()}"
    planted.mkdir()
    planted.chmod(0o777)
    result, warning = answer(package)
    assert (result, "compiled anew at every start" in warning, list(planted.iterdir())) == (1, True, [])


def test_caches_that_have_long_been_unused_are_pruned(tmp_path, package):
    folders = {name: tmp_path / "cache/hfo_marl" / name for name in ("a" * 16, "b" * 16, "servers")}
    for (name, folder), days in zip(folders.items(), (40, 20, 40), strict=True):
        (folder / name).mkdir(parents=True)
        os.utime(folder, (time.time() - days * 86_400,) * 2)
    answer(package, XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert [folder.exists() for folder in folders.values()] == [False, True, True]


def test_a_new_option_spoils_no_kernels():
    package = Path(hfo_marl.__path__[0])
    with_kernels = [
        path for path in package.rglob("*.py") if re.search(r"^@\w*kernel$", path.read_text(), re.MULTILINE)
    ]
    assert len(with_kernels) > 15
    options = {package / f"config/{kind}options.py" for kind in ("", "game_", "learning_", "run_")}
    assert options.issubset(sources_of(package / "agents/td3.py"))
    assert [path.name for path in with_kernels if options.intersection(sources_of(path))] == []


@pytest.mark.slow
def test_a_lone_process_has_a_helper_compile_the_learners_kernels(tmp_path):
    """Nothing but the helper runs here, so it alone can have filled the cache."""
    program = """
import psutil
from hfo_marl.training import compiling
from hfo_marl.training.planning.resolve import config_for
compiling.usable_cores = lambda: 2
for _ in range(2):
    with compiling.helper_compiling(config_for({"algorithm": "ppo"}, 1)):
        print([helper.wait() for helper in psutil.Process().children()])
"""
    cache = copy_of_the_kernels(tmp_path, "passes.backward*")
    result = run([sys.executable, "-c", program], env=ENVIRONMENT | {"XDG_CACHE_HOME": str(cache)})
    assert result.stdout.split() == ["[0]", "[]"]
