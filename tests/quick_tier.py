"""`pytest -m quick` runs the tests of these files, but for those that are marked `starts_processes`."""

import sys
from pathlib import Path

import pytest

from hfo_marl.runs import software
from hfo_marl.training import compiling

_FILES = [
    "agents/test_agents.py",
    "agents/test_aimed_kicks.py",
    "agents/test_planned_kicks.py",
    "algorithms/*",
    "analysis/test_statistics.py",
    "config/test_classic.py",
    "config/test_options_in_effect.py",
    "config/test_settings.py",
    "envs/test_envs.py",
    "networks/test_networks.py",
    "replay/*",
    "sim/test_recordings.py",
    "sim/test_simulator.py",
    "tasks/test_task_contract.py",
    "test_architecture.py",
]
_REPEATS = ("[ippo-", "[mappo-")  # these cases train the same agent as those of ppo
_OUR_PROGRAMS = ("python", "torchrun", "hfo-marl", "bash", "git")  # libraries start others, such as fc-list
_is_running = False


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        is_left_out = item.get_closest_marker("starts_processes") or item.get_closest_marker("slow")
        is_left_out = is_left_out or any(case in item.name for case in _REPEATS)
        if not is_left_out and any(item.path.match(f"tests/{pattern}") for pattern in _FILES):
            item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A run in a quick test asks git for no commit, and compiles without a helper."""
    with pytest.MonkeyPatch.context() as patch:
        if item.get_closest_marker("quick"):
            patch.setattr(software, "_checkout_of", lambda folder, tracked=None: (None, None))
            patch.setattr(compiling, "_is_worth_sharing", lambda config: False)
            patch.setitem(globals(), "_is_running", True)
        return (yield)


def _refuse_processes(event, arguments):
    if _is_running and event == "subprocess.Popen" and Path(arguments[0]).name.startswith(_OUR_PROGRAMS):
        pytest.fail(f"A quick test starts {arguments[0]}. Mark it `starts_processes`.")


sys.addaudithook(_refuse_processes)
