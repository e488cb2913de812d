"""Parts that take ten times as long as they need to, for apex_slowdowns.py and pong_memory.py."""

import os
import time

from hfo_marl.agents.agent57 import Agent57
from hfo_marl.agents.compiled.td3 import CompiledTd3
from hfo_marl.agents.r2d2 import R2d2
from hfo_marl.game.rewards import ShapedReward


class _Brake:
    """Sleeps nine times as long as this process has worked since the last call."""

    def __init__(self, longest_sleep):
        self._longest_sleep = longest_sleep  # loading a kernel or evaluating is no part of an update
        self._worked_until = None

    def __call__(self):
        if self._worked_until is not None:
            time.sleep(min(self._longest_sleep, 9 * (time.thread_time() - self._worked_until)))
        self._worked_until = time.thread_time()


class _Braked:
    def update(self, batch, pace):
        self.brake()
        return super().update(batch, pace)


class SlowTd3(_Braked, CompiledTd3):
    brake = _Brake(longest_sleep=2)


class SlowR2d2(_Braked, R2d2):
    brake = _Brake(longest_sleep=20)


class SlowAgent57(_Braked, Agent57):
    brake = _Brake(longest_sleep=20)


class SlowOnOneRank(ShapedReward):
    """Stretches each step of one rank to ten times SLOWED_STEP_SECONDS."""

    def compute(self, step):
        if os.environ["RANK"] == os.environ["SLOWED_RANK"]:
            time.sleep(10 * float(os.environ["SLOWED_STEP_SECONDS"]))
        return super().compute(step)
