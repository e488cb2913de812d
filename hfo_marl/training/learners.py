"""The learner that suits a store."""

from hfo_marl.config import Config
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.training.episode_learner import EpisodeLearner
from hfo_marl.training.learner import Learner
from hfo_marl.training.modules import AgentModules
from hfo_marl.training.reporting.stopwatch import Stopwatch
from hfo_marl.training.rollout_learner import RolloutLearner
from hfo_marl.training.storage import AnyPlan


def new_learner(config: Config, modules: AgentModules, plan: AnyPlan, stopwatch: Stopwatch) -> Learner:
    if isinstance(plan, RolloutPlan):
        return RolloutLearner(config, modules, plan, stopwatch)
    return EpisodeLearner(config, modules, plan, stopwatch)
