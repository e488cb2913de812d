"""Learners keep an algorithm's experience, and decide when it learns."""

from hfo_marl.config import Config
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.learners.replay import ReplayLearner
from hfo_marl.training.learners.rollouts import RolloutLearner
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.storage import AnyPlan


def new_learner(config: Config, modules: AgentModules, plan: AnyPlan, stopwatch: Stopwatch) -> Learner:
    if isinstance(plan, RolloutPlan):
        return RolloutLearner(config, modules, plan, stopwatch)
    return ReplayLearner(config, modules, plan, stopwatch)
