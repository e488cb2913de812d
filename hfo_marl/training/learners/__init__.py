"""Learners keep an algorithm's experience, and decide when it learns."""

from hfo_marl.config import Config
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.layouts import AnyPlan
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.learners.replay import ReplayLearner
from hfo_marl.training.learners.rollouts import RolloutLearner
from hfo_marl.training.reporting.stopwatch import Stopwatch


def new_learner(config: Config, bundle: AgentBundle, plan: AnyPlan, stopwatch: Stopwatch) -> Learner:
    if isinstance(plan, RolloutPlan):
        return RolloutLearner(config, bundle, plan, stopwatch)
    return ReplayLearner(config, bundle, plan, stopwatch)
