"""The learner that suits a store."""

from hfo_marl.config import Config
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.training.learners.learner import Learner
from hfo_marl.training.learners.replay import EpisodeLearner
from hfo_marl.training.learners.rollouts import RolloutLearner
from hfo_marl.training.learners.storage import AnyPlan
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch


def new_learner(config: Config, modules: AgentModules, plan: AnyPlan, stopwatch: Stopwatch) -> Learner:
    if isinstance(plan, RolloutPlan):
        return RolloutLearner(config, modules, plan, stopwatch)
    return EpisodeLearner(config, modules, plan, stopwatch)
