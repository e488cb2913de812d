"""Programs that were written for upstream's Python API, under `hfo-marl legacy`."""

import ast
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ENVIRONMENT, ROOT, cli_command, run

from hfo_marl import cli
from hfo_marl.server import api
from hfo_marl.server.process import free_port

PLAY = """
import subprocess, sys, hfo
server = subprocess.Popen([sys.executable, "-x", hfo.get_hfo_path(), "--port", sys.argv[1]] + sys.argv[2:])
env = hfo.HFOEnvironment()
env.connectToServer(server_port=int(sys.argv[1]))
env.act(hfo.DASH, 100, 0)
env.say("hello")
while env.step() == hfo.IN_GAME:
    pass
print("played %d %d %r" % (env.getUnum(), env.getStateSize(), env.playerOnBall().side))
server.wait()
"""


def under_legacy(program, *arguments, python=sys.executable, **keywords):
    return run([*cli_command("legacy --"), python, "-c", program, *map(str, arguments)], **keywords)


def test_a_multi_process_script_for_upstream_runs(tmp_path):
    script = ROOT / "examples/upstream_script.py"
    result = run(cli_command("legacy --", sys.executable, script, "--episodes 5 --port", free_port()), cwd=tmp_path)
    assert result.stdout.count("played 5 episodes") == 2


def test_the_exit_code_is_kept_and_nothing_else_sees_the_modules(tmp_path):
    program = "import hfo, hfo_py, sys; sys.exit(hfo.QUIT + hfo_py.GOAL)"
    assert under_legacy(program, check=False, cwd=tmp_path).returncode == 15
    program = (
        "import hfo_marl, importlib.util as u; print([s and s.origin for s in map(u.find_spec, ['hfo', 'hfo_py'])])"
    )
    assert "hfo_marl" not in run([sys.executable, "-c", program], cwd=tmp_path).stdout


def test_the_launcher_can_be_given_to_python():
    assert "played 11 59" in under_legacy(PLAY, free_port(), "--offense-agents=1", "--trials=1").stdout


def test_a_star_import_gives_only_what_upstreams_does():
    program = "from time import time\nfrom hfo import *\nprint(time() > 0, *(n for n in dir() if n[0] != '_'))"
    works, *names = under_legacy(program).stdout.split()
    assert works == "True"
    assert {name for name in names if not name.isupper()} == {
        *("time", "HFOEnvironment", "Player", "get_hfo_path", "get_config_path", "get_viewer_path", "hfo", "np", "os")
    }
    assert sum(name.isupper() for name in names) == 36


def test_nothing_of_ours_imports_from_the_old_programs_path(tmp_path):
    for name in ("numpy", "argparse", "shlex"):
        (tmp_path / f"{name}.py").write_text('raise ImportError("built for another Python")')
    start = '"${PYTHONPATH%%:*}"/bin/HFO --offense-npcs 1 --trials 1 --port ' + str(free_port())
    result = run([*cli_command("legacy -- sh -c"), start], env={**ENVIRONMENT, "PYTHONPATH": str(tmp_path)})
    assert "Trials             : 1" in result.stdout


def test_our_own_libraries_may_be_on_pythonpath(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    path = os.pathsep.join([str(Path(api.__file__).parents[3]), str(Path(np.__file__).parents[1])])
    start = '"${PYTHONPATH%%:*}"/bin/HFO --offense-npcs 1 --trials 1 --port ' + str(free_port())
    command = [tmp_path / "bare/bin/python", *cli_command("legacy -- sh -c")[1:], start]
    assert "Trials             : 1" in run(command, env={**ENVIRONMENT, "PYTHONPATH": path}).stdout


def test_a_program_that_opens_the_viewer_goes_on_and_is_told():
    program = "import hfo, os, subprocess; os.environ['DISPLAY'] = ''; "
    program += "print(subprocess.call([hfo.get_viewer_path(), '--connect']))"
    result = under_legacy(program)
    assert result.stdout == "Note: no viewer opens, as there is no display: DISPLAY is not set.\n0\n"


def test_the_client_says_why_its_server_refused_to_start():
    program = PLAY.replace("sys.argv[2:])", "sys.argv[2:], stderr=subprocess.DEVNULL)")
    result = under_legacy(program, free_port(), "--offense-agents=1", "--defense-team=cyrus", check=False)
    assert "refused to start: defense_team must be one of base, helios" in result.stderr


def test_a_stand_in_serves_a_program_without_legacy(tmp_path):
    folder = tmp_path / "my HFO"
    for _ in range(2):
        assert cli.main(["stand-in", str(folder)]) == 0
    assert (folder / "bin/teams/base/config/formations-dt").is_dir()
    program = [sys.executable, "-c", PLAY.replace("hfo.get_hfo_path()", "'bin/HFO'"), str(free_port())]
    assert "played 11 59" in run([*program, "--offense-agents=1", "--trials=1"], cwd=folder).stdout
    assert "refused to start: The match has no attacker" in run(program, cwd=folder, check=False).stderr


@pytest.mark.parametrize("name", ["bin/HFO", "bin/teams", "hfo/hfo.py", "hfo_py", "__init__.py"])
def test_a_stand_in_overwrites_nothing_of_others(tmp_path, capsys, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("theirs")
    before = set(tmp_path.rglob("*"))
    assert cli.main(["stand-in", str(tmp_path)]) == 2
    assert "Move it away" in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "theirs"


@pytest.mark.parametrize("action", [np.array(1), np.array([1]), torch.tensor(1), torch.tensor([[1]]), np.uint8(1), 1.0])
def test_anything_integer_like_is_an_action(action):
    with pytest.raises(AssertionError, match="Turn takes 1 parameter"):
        api.HFOEnvironment().act(action)


def test_a_player_is_still_a_pair():
    side, number = player = api.Player(1, unum=7)
    assert (side, number, player[1], player == (1, 7), player != api.Player(), len({player, (1, 7)})) == (
        1,
        7,
        7,
        1,
        1,
        1,
    )


def test_the_client_has_no_syntax_that_python_2_lacks():
    """It stands in for the next test where no old Python is installed."""
    newer = (ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom)
    for path in Path(api.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 4))):
            assert not isinstance(node, newer), path
            assert not any(getattr(node, part, None) for part in ("annotation", "returns", "cause", "kwonlyargs")), path


def old_python(version):
    """One that has NumPy, on the PATH or named by a variable such as PYTHON27."""
    found = os.environ.get(f"PYTHON{version.replace('.', '')}") or shutil.which(f"python{version}")
    if not found or subprocess.run([found, "-c", "import numpy"], capture_output=True, check=False).returncode:
        pytest.skip(f"no Python {version} with NumPy is installed")
    return found


@pytest.mark.parametrize("version", ["2.7", "3.6"])
def test_an_old_python_plays(version):
    result = under_legacy(PLAY, free_port(), "--offense-agents=1", "--trials=1", python=old_python(version))
    assert "played 11 59" in result.stdout
