import os

import pytest
from helpers import TINY, train, train_here
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

needs_upstream = pytest.mark.skipif("HFO_HOME" not in os.environ, reason="HFO_HOME names no upstream build")


@pytest.fixture(params=["served", pytest.param("hfo", marks=needs_upstream)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def learned_run(tmp_path_factory):
    """Two ranks on the default settings, for a short while. Tests must not change it."""
    folder = tmp_path_factory.mktemp("learned") / "run"
    result = train(2, "--max-steps 4e5 --eval-episodes 200 --state-log-size 300 --run-dir", folder)
    (folder.parent / "output.txt").write_text(result.stdout + result.stderr)
    return folder


@pytest.fixture
def tiny_run(tmp_path):
    train_here(TINY, "--max-steps 3000 --run-dir", tmp_path / "run")
    return tmp_path / "run"
