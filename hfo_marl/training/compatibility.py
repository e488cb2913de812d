"""Refuses the options that an algorithm cannot honour."""

from hfo_marl.agents.agent import Agent
from hfo_marl.agents.algorithms import ALGORITHMS
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.settings import find_class


def checked_algorithm(config: Config) -> type[Agent]:
    algorithm = find_class(config.learning.algorithm, ALGORITHMS, Agent)
    learning, exploration = config.learning, config.exploration
    refused = {
        "--central-critic": learning.central_critic and not algorithm.can_centralize,
        "--kicks aimed": learning.kicks == "aimed" and not algorithm.can_aim,
    }
    if algorithm.on_policy:
        refused |= {
            "--topology apex": config.run.topology == "apex",
            "--prioritized": learning.prioritized,
            "--retention": learning.retention,
            "--warmup-steps above 0": learning.warmup_steps > 0,
            "an epsilon above 0": exploration.epsilon_greedy
            and exploration.epsilon_start + exploration.epsilon_final > 0,
            "an --explorer other than none": exploration.intrinsic_name is not None and exploration.explorer != "none",
        }
    for what, applies in refused.items():
        if applies:
            raise InputError(f"--algorithm {learning.algorithm} cannot use {what}. Leave that out, or use td3.")
    return algorithm
