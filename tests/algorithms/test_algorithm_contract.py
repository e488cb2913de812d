"""What holds for every built-in algorithm, with and without memory, and for a user's subclass of each."""

import pkgutil
import sys

import numpy as np
import pytest
from helpers import assert_same_logs, run

import hfo_marl
from hfo_marl.agents.agent import Agent, RecurrentAgent
from hfo_marl.agents.registry import agent_class
from hfo_marl.agents.rollout_ppo import RolloutPpo
from hfo_marl.agents.vdn import Vdn
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config.classes import option_defaults_of
from hfo_marl.config.settings import checked
from hfo_marl.errors import InputError
from hfo_marl.parts import hyperparameters_of
from hfo_marl.training.planning.resolve import config_for

pytestmark = pytest.mark.usefixtures("no_curves", "demonstrations")

FORMS = [(name, "mlp") for name, algorithm in ALGORITHMS.items() if not algorithm.is_recurrent]
FORMS += [(name, "gru") for name, one in ALGORITHMS.items() if one.is_recurrent or one.recurrent_implementation]
every_form = pytest.mark.parametrize(("name", "network"), FORMS)
OFFLINE = {}  # the options that name a dataset


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory, no_curves):
    folder = hfo_marl.run_training(**tiny("dqn", "mlp", max_steps=8), run_dir=tmp_path_factory.mktemp("run"))
    OFFLINE["dataset"] = str(folder / "play.npz")
    hfo_marl.evaluate(folder, episodes=20, save_trajectories=OFFLINE["dataset"])


def tiny(name, network, **changes):
    """Options for two seats, one of which dies. Plain PyTorch, as a subclass has no compiled twin."""
    options = {"game": "dying-seat", "algorithm": name, "network": network, "compiled": False, "hidden": 8}
    options |= {"num_envs": 8, "steps_per_update": 64, "log_every": 100, "eval_every": 0, "eval_episodes": 4}
    options |= {"max_steps": 400, "lr_decay_steps": 0} | ({"gru_size": 4} if network == "gru" else {})
    options |= OFFLINE if ALGORITHMS[name].is_offline else {}
    return options | ({} if ALGORITHMS[name].on_policy else {"warmup_steps": 64, "batch_size": 8}) | changes


def subclass_of(name, **members):
    """IPPO and MAPPO have PPO's agent, so a subclass names both halves."""
    algorithm, implementation = ALGORITHMS[name], pkgutil.resolve_name(ALGORITHMS[name].implementation)
    agent = next(base for base in implementation.__mro__ if ".compiled." not in base.__module__)
    return type("Mine", (agent,) if issubclass(agent, algorithm) else (algorithm, agent), members)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Gives a form's run, which tests must not change."""
    folders = {}

    def folder_of(*form):
        if form not in folders:
            folders[form] = hfo_marl.run_training(**tiny(*form), run_dir=tmp_path_factory.mktemp("run"))
        return folders[form]

    return folder_of


@pytest.mark.parametrize("name", ALGORITHMS)
def test_its_defaults_name_options_and_its_classes_have_what_it_declares(name):
    algorithm = ALGORITHMS[name]
    for values in (option_defaults_of(algorithm), *(layer.values for layer in algorithm.task_defaults)):
        assert checked(values).keys() == values.keys()
    for path in filter(None, (algorithm.implementation, algorithm.recurrent_implementation)):
        agent = pkgutil.resolve_name(path)
        assert issubclass(agent, RecurrentAgent if agent.is_recurrent else Agent)
        assert agent.is_recurrent == (algorithm.is_recurrent or path == algorithm.recurrent_implementation)
        assert (agent.on_policy, agent.learns_as_a_team) == (algorithm.on_policy, algorithm.learns_as_a_team)
        assert hyperparameters_of(agent).keys() == hyperparameters_of(algorithm).keys()


@pytest.mark.starts_processes
def test_a_launcher_resolves_any_of_them_without_torch_or_numba():
    program = """
import sys
from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.training.launcher import ranks_for
for name, algorithm in ALGORITHMS.items():
    assert ranks_for({"algorithm": name, "scenario": "3v3"}) == (1 if algorithm.couples_agents else 3)
    assert ranks_for({"algorithm": name, "game": "two-step"}) == (1 if algorithm.couples_agents else 2)
print(sorted({"torch", "numba"} & sys.modules.keys()))
"""
    assert run([sys.executable, "-c", program]).stdout == "[]\n"


@every_form
def test_it_updates_and_logs_what_it_declares(trained, name, network):
    progress = hfo_marl.load_log(trained(name, network), table="progress")
    config = config_for(checked(tiny(name, network)), 1)
    assert progress["updates"][-1] >= 4
    for column in ("critic_loss", *agent_class(config).logged_values_for(config.settings())):
        assert np.isfinite(progress[column]).any(), column


@every_form
def test_it_resumes_exactly(trained, tmp_path, name, network):
    hfo_marl.run_training(**tiny(name, network, max_steps=200), run_dir=tmp_path)
    hfo_marl.run_training(resume=tmp_path, max_steps=400)
    np.testing.assert_equal(hfo_marl.load_log(tmp_path), hfo_marl.load_log(trained(name, network)))
    np.testing.assert_equal(
        *(hfo_marl.load_policy(folder, "last").networks for folder in (tmp_path, trained(name, network)))
    )


@every_form
def test_a_warm_start_begins_with_its_policy(trained, tmp_path, name, network):
    source = trained(name, network)
    hfo_marl.run_training(**tiny(name, network, max_steps=8), init_from=source, run_dir=tmp_path)
    np.testing.assert_equal(*(hfo_marl.load_policy(folder).networks for folder in (tmp_path, source)))


@every_form
def test_an_empty_subclass_trains_as_it_does(trained, tmp_path, name, network):
    hfo_marl.run_training(**tiny(name, network, algorithm=subclass_of(name)), run_dir=tmp_path)
    assert_same_logs(tmp_path, trained(name, network), rank=1)
    np.testing.assert_equal(*(hfo_marl.load_policy(folder).networks for folder in (tmp_path, trained(name, network))))


@every_form
def test_a_subclass_has_options_and_logged_values_of_its_own(tmp_path, name, network):
    def update(self, batch, pace):
        self.log(seen=self.amount)
        return super(mine, self).update(batch, pace)

    logged = (*subclass_of(name).logged_values, "seen")
    mine = subclass_of(name, amount=hfo_marl.hyperparameter(1), logged_values=logged, update=update)
    hfo_marl.run_training(**tiny(name, network, algorithm=mine, max_steps=200), amount=3, run_dir=tmp_path)
    assert np.nanmax(hfo_marl.load_log(tmp_path, table="progress")["seen"]) == 3


@pytest.mark.parametrize("name", ALGORITHMS)
def test_another_value_of_a_required_option_is_refused_before_anything_is_written(tmp_path, name):
    options = tiny(name, "gru" if ALGORITHMS[name].is_recurrent else "mlp")
    required = ALGORITHMS[name].required_options(config_for(checked(options), 1).settings())
    required.pop("one_process", None)  # as a run from Python is anyway
    for option, value in required.items():
        other = not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else "aimed"
        other = {"exploration": "RND", "intrinsic": "RND", **OFFLINE}.get(option, other)
        with pytest.raises(InputError, match=option.replace("_", "-")):
            hfo_marl.run_training(**options | {option: other}, run_dir=tmp_path / "run")
    assert required
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("parent", "method"), [(RolloutPpo, "policy_loss"), (Vdn, "mix")])
def test_an_override_is_called_with_memory_too(tmp_path, parent, method):
    def counting(self, *arguments, **keywords):
        calls.append(self.memory_size)
        return getattr(super(mine, self), method)(*arguments, **keywords)

    calls, mine = [], type("Mine", (parent,), {method: counting})
    hfo_marl.run_training(**tiny(parent.algorithm_name, "gru", algorithm=mine, max_steps=100), run_dir=tmp_path)
    assert calls
    assert all(calls)


@pytest.mark.parametrize(
    ("parent", "members", "network", "message"),
    [
        (Vdn, {"targets": lambda self, batch: None}, "gru", "overrides `targets`, which is not called with memory"),
        (Agent, {"on_policy": True}, "mlp", "Make it a subclass of RolloutPpo"),
        (Vdn, {"action_size_for": classmethod(lambda cls, actions: None)}, "mlp", "cannot play the actions"),
        (Vdn, {"action_size_for": classmethod(lambda cls, actions: 2)}, "mlp", "`action_size_for` gives the width"),
    ],
)
def test_a_class_that_would_not_do_what_it_says_is_refused(tmp_path, parent, members, network, message):
    with pytest.raises(InputError, match=message):
        hfo_marl.run_training(**tiny("vdn", network, algorithm=type("Mine", (parent,), members)), run_dir=tmp_path)
