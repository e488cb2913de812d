"""Parts that take ten times as long as they need to, for apex_slowdowns.py."""

import os
import time

from hfo_marl.agents.compiled.td3 import CompiledTd3
from hfo_marl.game.rewards import ShapedReward


class _Brake:
    """Sleeps nine times as long as this process has worked since the last call."""

    def __init__(self):
        self._worked_until = None

    def __call__(self):
        if self._worked_until is not None:
            time.sleep(min(2.0, 9 * (time.thread_time() - self._worked_until)))  # loading a kernel is no work
        self._worked_until = time.thread_time()


class SlowTd3(CompiledTd3):
    brake = _Brake()

    def update(self, batch, pace):
        self.brake()
        return super().update(batch, pace)


class SlowOnOneRank(ShapedReward):
    """Stretches each step of one rank to ten times SLOWED_STEP_SECONDS."""

    def compute(self, step):
        if os.environ["RANK"] == os.environ["SLOWED_RANK"]:
            time.sleep(10 * float(os.environ["SLOWED_STEP_SECONDS"]))
        return super().compute(step)
