"""Plays and learns a few steps with throwaway parts, so that kernels are compiled before the run begins.

Within the loop, compiling would count as training time on the ranks that wait for it, and could pass --rank-timeout.
"""

import dataclasses

import numpy as np

from hfo_marl.agents.agent import Agent, Setup
from hfo_marl.agents.algorithms import ALGORITHMS
from hfo_marl.agents.intrinsic import INTRINSIC_REWARDS
from hfo_marl.backends.connections import SimulatorConnection
from hfo_marl.config import Config
from hfo_marl.config.settings import find_class
from hfo_marl.game import geometry
from hfo_marl.game.actions import commands_from_moves
from hfo_marl.game.rewards import Reward, ShapedReward, SparseReward
from hfo_marl.runs.policies import encoder_for
from hfo_marl.sim.forecast import Forecaster
from hfo_marl.training.learner import Learner, Storage
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.reporting.tally import count_step, new_tallies
from hfo_marl.training.rollout import Rollout

_STEPS = 6
_EPSILON = 0.5


def _in_miniature(config: Config) -> Config:
    """With the user's classes replaced by those that they build on: theirs may count their calls, or be slow."""
    own = find_class(config.learning.algorithm, ALGORITHMS, Agent)
    ours = (base for base in own.__mro__ if base.__module__.startswith("hfo_marl.agents.") and base is not Agent)
    algorithm = next(ours, ALGORITHMS["ppo" if own.on_policy else "paddpg"])
    intrinsic = config.exploration.intrinsic_name
    replace = dataclasses.replace
    return replace(
        config,
        match=replace(config.match, frames_per_trial=3, fullstate=True),
        # Numba compiles anew for a single match, whose columns are contiguous.
        run=replace(config.run, num_envs=min(config.run.num_envs, 4), device="cpu"),
        learning=replace(
            config.learning,
            algorithm=f"{algorithm.__module__}:{algorithm.__name__}",
            hidden=(16,),
            batch_size=8,
            steps_per_update=8,
            replay_size="1000",
            policy_delay=1,
            epochs=1,
            minibatches=1,
            actor_lr=0,
            critic_lr=0,
        ),
        exploration=replace(
            config.exploration, ro=0, intrinsic=intrinsic and (intrinsic if intrinsic in INTRINSIC_REWARDS else "RND")
        ),
    )


def rehearse(config: Config, reward: type[Reward], agent: int) -> None:
    config = _in_miniature(config)
    scenario, random, stopwatch = config.match.build(), np.random.default_rng(0), Stopwatch()
    agents, matches = scenario.offense_agents, config.run.num_envs
    teammates = (agents - 1) * config.learning.central_critic
    encoder = encoder_for(scenario, config.learning.inputs)
    mind = AgentModules(config, Setup(config.learning, encoder, random, random, critic_teammates=teammates))
    storage = Storage.plan(config, agent, mind.agents[0].action_size, mind.agents[0].on_policy)
    connection = SimulatorConnection(scenario, matches, 0, [agent])
    reward = ShapedReward if issubclass(reward, ShapedReward) else SparseReward
    rollout = Rollout(connection, mind, reward, storage, agent, agents, stopwatch)
    learner, tallies = Learner(config, mind, storage, stopwatch), new_tallies(matches)

    rollout.begin(np.stack([rollout.first_turn(_EPSILON)] * agents))
    for _ in range(_STEPS):
        played = rollout.absorb(np.stack([rollout.play(_EPSILON)] * agents))
        for episode in played.finished:
            learner.store(episode)
        count_step(tallies, played.rows, rollout.kind_column, played.status, learner.learn(0, 1.0), 0)
    learner.learn(1, 1.0)

    seen = connection.observations[:, 0].copy()
    moves = mind.agents[0].policy.moves(seen)
    if config.run.state_log_size or config.run.backend != "builtin":
        geometry.locate(seen)
    if config.run.backend != "builtin":
        Forecaster(scenario).next_view(agent, seen[0], commands_from_moves(moves[:1].repeat(agents, axis=0)))
