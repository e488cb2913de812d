"""`say` and `hear`."""

import contextlib

import pytest
from conftest import needs_upstream

import hfo_marl


def step(env):
    return env.step({agent: env.action_space(agent).sample() for agent in env.agents})


@pytest.mark.parametrize("backend", ["builtin", "served", pytest.param("hfo", marks=needs_upstream)])
def test_only_teammates_hear_a_message_and_only_after_the_next_step(backend):
    with contextlib.closing(hfo_marl.parallel_env(scenario="2v1", defense_agents=1, backend=backend)) as env:
        env.reset(seed=0)
        env.say("offense_7", "go (left) 2.5")
        assert [env.hear(agent) for agent in env.agents] == ["", "", ""]
        step(env)
        assert [env.hear(agent) for agent in env.agents] == ["", "go (left) 2.5", ""]
        step(env)
        assert [env.hear(agent) for agent in env.agents] == ["", "", ""]


def test_a_batch_has_a_message_for_each_match_and_none_crosses_into_the_next_episode():
    env = hfo_marl.batched_env(2, scenario="3v0")
    env.reset(seed=0)
    first, second, third = env.agents
    env.say(first, ["a", ""])
    env.say(second, "b")
    step(env)
    assert [env.hear(agent) for agent in (first, second, third)] == [["b", "b"], ["a", ""], ["a", "b"]]
    env.say(first, "late")
    env.reset()
    assert env.hear(third) == ["", ""]
    step(env)
    assert env.hear(third) == ["", ""]


@pytest.mark.parametrize(
    ("agent", "message"), [("offense_7", "eleven long"), ("offense_7", 'a"b'), ("offense_7", 3), ("nobody", "a")]
)
def test_what_upstream_would_not_pass_on_is_refused(agent, message):
    with pytest.raises(hfo_marl.HfoMarlError):
        hfo_marl.parallel_env(message_size=10).say(agent, message)
