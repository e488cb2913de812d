import fcntl
import os
import shutil

import pytest
from helpers import TINY, train, train_here
from hypothesis import settings

from hfo_marl.analysis import curve
from hfo_marl.runs.folder import write_json

pytest_plugins = ["quick_tier"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

needs_upstream = pytest.mark.skipif("HFO_HOME" not in os.environ, reason="HFO_HOME names no upstream build")


@pytest.fixture(params=["served", pytest.param("hfo", marks=needs_upstream)])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def no_curves():
    """Drawing one takes longer than a tiny run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curve, "draw_learning_curve", lambda folder: write_json(folder.curve, {}))
        yield


@pytest.fixture(scope="session")
def learned_run(tmp_path_factory):
    """Two ranks on the default settings, for a short while. All workers share it, and tests must not change it."""
    own = tmp_path_factory.getbasetemp()
    home = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "learned"
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "output.txt").exists():
            shutil.rmtree(home / "run", ignore_errors=True)
            result = train(2, "--max-steps 4e5 --eval-episodes 200 --state-log-size 300 --run-dir", home / "run")
            (home / "output.txt").write_text(result.stdout + result.stderr)
    return home / "run"


@pytest.fixture
def tiny_run(tmp_path):
    train_here(TINY, "--max-steps 3000 --run-dir", tmp_path / "run")
    return tmp_path / "run"
