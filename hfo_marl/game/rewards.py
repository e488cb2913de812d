"""Reward functions. They read only what an agent is shown, so every back end gives the same reward."""

import dataclasses

import numpy as np

from hfo_marl.game import features, geometry, rules
from hfo_marl.jit import relaxed_inlined, relaxed_kernel
from hfo_marl.parts import Part, checked_result

GOAL_REWARD = 5.0
FIRST_TOUCH_REWARD = 1.0
ADVANCE_WEIGHT = 3.0
ASSIST_SHARE = 0.2

# Who last had the ball within reach, from one agent's side.
NOBODY, SELF, TEAMMATE, OPPONENT = range(4)


@dataclasses.dataclass(frozen=True)
class Transition:
    """One step of a batch of seats, a row each."""

    observations: np.ndarray  # [row, feature]
    next_observations: np.ndarray  # [row, feature], of the same episode even at its end
    status: np.ndarray  # [row]: a `rules.Status`
    on_ball: np.ndarray  # [row]: NOBODY, SELF, TEAMMATE or OPPONENT


def relative_holder(side: np.ndarray, shirt: np.ndarray, own_shirt: np.ndarray | int) -> np.ndarray:
    """Says who the player on the ball is to an attacker: NOBODY, SELF, TEAMMATE or OPPONENT."""
    return (side == rules.OFFENSE) * (TEAMMATE - (shirt == own_shirt)) + (side == rules.DEFENSE) * OPPONENT


class Reward(Part):
    """A reward function for a batch of seats.

    What it must remember during an episode goes into `memory`: `memory_size` numbers a seat, which are zero when
    an episode starts and are saved in checkpoints.
    """

    memory_size = 0

    def __init__(self, seats: int) -> None:
        self.memory = np.zeros((seats, self.memory_size), dtype=np.float32)

    def compute(self, step: Transition) -> np.ndarray:
        """Returns one reward a seat: [row]."""
        raise NotImplementedError

    def __call__(self, step: Transition) -> np.ndarray:
        rewards = checked_result(self, "compute", self.compute(step), len(step.status)).astype(np.float32)
        self.memory[step.status != rules.IN_GAME] = 0
        return rewards


class SparseReward(Reward):
    """1 for a goal."""

    def compute(self, step: Transition) -> np.ndarray:
        return step.status == rules.GOAL


class ShapedReward(Reward):
    """Rewards nearing the ball, reaching it, moving it towards the goal, and a goal."""

    memory_size = 2  # has had the ball kickable; has been on the ball

    def compute(self, step: Transition) -> np.ndarray:
        return _shaped_rewards(step.observations, step.next_observations, step.status, step.on_ball, self.memory)


REWARDS: dict[str, type[Reward]] = {"shaped": ShapedReward, "sparse": SparseReward}


@relaxed_inlined
def _ball_goal_proximity(observation: np.ndarray) -> float:
    gap = geometry.offset(observation, features.GOAL_CENTRE) - geometry.offset(observation, features.BALL)
    return 1.0 - 2.0 * min(1.0, geometry.length(gap) / features.MAX_DISTANCE)


@relaxed_inlined
def _sees_ball(observation: np.ndarray) -> bool:
    return observation[features.BALL_VALID] > 0 and observation[features.POSITION_VALID] > 0


@relaxed_kernel
def _shaped_rewards(
    observations: np.ndarray, next_observations: np.ndarray, status: np.ndarray, on_ball: np.ndarray, memory: np.ndarray
) -> np.ndarray:
    rewards = np.zeros(len(status), dtype=np.float32)
    for seat in range(len(status)):
        before, after, holder = observations[seat], next_observations[seat], on_ball[seat]
        reward = GOAL_REWARD if status[seat] == rules.GOAL else 0.0
        if after[features.KICKABLE] > 0 and not memory[seat, 0]:
            reward += FIRST_TOUCH_REWARD
            memory[seat, 0] = 1
        if holder == SELF:
            memory[seat, 1] = 1
        # With a partial view, a ball out of sight has no distance to take a difference of.
        if _sees_ball(before) and _sees_ball(after):
            if holder in (NOBODY, SELF):
                reward += after[features.BALL_PROXIMITY] - before[features.BALL_PROXIMITY]
            share = 1.0 if holder == SELF else ASSIST_SHARE * memory[seat, 1]
            reward += share * ADVANCE_WEIGHT * (_ball_goal_proximity(after) - _ball_goal_proximity(before))
        rewards[seat] = reward
    return rewards
