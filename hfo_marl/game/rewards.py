"""Reward functions. They read only what an agent is shown, so every back end gives the same reward.

The proximity of two points d metres apart is 1 - 2d / 85.9, as in the features. *Approach* is a step's gain in the
agent's proximity to the ball, and *progress* that in the ball's proximity to the goal's centre. The player *on the
ball* is the last one who had it within reach.
"""

import dataclasses

import numpy as np

from hfo_marl.game import features, geometry, perception, rules
from hfo_marl.game.spec import side_of
from hfo_marl.jit import kernel, relaxed_kernel, relaxed_subroutine
from hfo_marl.parts import Part, checked_result
from hfo_marl.specs import GroupSpec

GOAL_REWARD = 5.0
FIRST_TOUCH_REWARD = 1.0
ADVANCE_WEIGHT = 3.0
ASSIST_SHARE = 0.2
PASS_REWARD, PASS_GROUND = 0.5, 10.0  # in full for a pass that gains so many metres
_DEFENDERS_RESULTS = np.array([0.0, -1.0, 1.0, 1.0, 0.0, 0.0])  # by status
_TO_BALL, _BALL_TO_GOAL = range(2)
# A team's memory: its gaps in metres, summed by weight; what it would pay back; who last had the ball, or 0; and how
# near to the goal it has had it.
_GAPS, _OWED, _HOLDER, _NEAREST_YET = range(4)

# Who last had the ball within reach, from one agent's side.
NOBODY, SELF, TEAMMATE, OPPONENT = range(4)


@dataclasses.dataclass(frozen=True)
class Transition:
    """One step of one side's seats in a batch of matches: what a `Reward` is computed from.

    The rows are [match, seat], flattened. `features` and `high_features` name an observation's columns.
    """

    observations: np.ndarray  # [row, feature]: upstream's features before the step, never the compact inputs
    next_observations: np.ndarray  # [row, feature]; at an episode's end its last ones, not the next one's first
    status: np.ndarray  # [row]: a `hfo_marl.game.rules.Status`, such as IN_GAME or GOAL
    on_ball: np.ndarray  # [row]: who last had the ball within reach: NOBODY, SELF, TEAMMATE or OPPONENT
    group: GroupSpec  # the seats' spec

    @property
    def defends(self) -> bool:
        """Whether the rows are defenders."""
        return side_of(self.group) == rules.DEFENSE

    @property
    def feature_set(self) -> str:
        """That of the observations: "low" or "high"."""
        return self.group.observations.feature_set


@kernel
def relative_holder(side: np.ndarray, shirt: np.ndarray, own_shirts: np.ndarray, own_sides: np.ndarray) -> np.ndarray:
    """[match, seat]: whether the player on the ball is NOBODY, SELF, a TEAMMATE or an OPPONENT to each seat.

    `side` and `shirt` are that player's, as [match, 1], or as [match, seat] if each seat has its own view.
    """
    holders = np.empty((len(side), len(own_sides)), dtype=np.int64)
    for match in range(len(side)):
        for seat, own_side in enumerate(own_sides):
            view = min(seat, side.shape[1] - 1)
            if side[match, view] == own_side:
                holders[match, seat] = SELF if shirt[match, view] == own_shirts[seat] else TEAMMATE
            else:
                holders[match, seat] = OPPONENT if side[match, view] == -own_side else NOBODY
    return holders


class Reward(Part):
    """A reward function for a batch of seats. Subclass it, implement `compute`, and give `--reward module:Class`.

    Each side has an instance, whose row i stands for the same seat of the same match in every call. As a `Part`, it
    may declare options with `hyperparameter`, and `log` the values that `logged_values` names.

    Args:
        seats: The number of rows, which is the side's seats in this process times the matches.

    Attributes:
        memory_size: Set it on the class to keep so many numbers for each row during an episode.
        memory: Those numbers, as float32 [row, memory_size]. Change them in place. A row is zero when its episode
            starts, and checkpoints save the array.
    """

    memory_size = 0

    def __init__(self, seats: int) -> None:
        self.memory = np.zeros((seats, self.memory_size), dtype=np.float32)

    def compute(self, step: Transition) -> np.ndarray:
        """Returns the step's rewards [row], as finite numbers or booleans. It must not change the step's arrays."""
        raise NotImplementedError

    def __call__(self, step: Transition) -> np.ndarray:
        """Checks what `compute` returns, and clears the `memory` of the episodes that have ended."""
        rewards = checked_result(self, "compute", self.compute(step), len(step.status)).astype(np.float32)
        self.memory[step.status != rules.IN_GAME] = 0
        return rewards


class SparseReward(Reward):
    """An attacker gets 1 for a goal. A defender gets -1 for it, and 1 for a capture or a ball out of bounds."""

    def compute(self, step: Transition) -> np.ndarray:
        return _DEFENDERS_RESULTS[step.status] if step.defends else step.status == rules.GOAL


class ShapedReward(Reward):
    """An attacker is rewarded for nearing the ball, reaching it, moving it towards the goal, and a goal.

    A defender gets 5 times the sparse reward, plus its approach, less the progress.

    An attacker gets:
        Its approach: While no other player is on the ball.
        1: The first time in an episode that it can kick the ball.
        3 times the progress: While it is on the ball.
        0.6 times the progress: While it is not, if it was earlier in the episode.
        5: For a goal.
    """

    memory_size = 2  # has had the ball kickable; has been on the ball

    def compute(self, step: Transition) -> np.ndarray:
        before, after = _proximities(step, step.observations), _proximities(step, step.next_observations)
        # With a partial view, a ball out of sight has no distance to take a difference of.
        gains = np.where(np.isnan(after - before), 0, after - before)
        if step.defends:
            return GOAL_REWARD * _DEFENDERS_RESULTS[step.status] + gains[:, _TO_BALL] - gains[:, _BALL_TO_GOAL]
        return self._for_attackers(step, gains, perception.kickable(step.group, step.next_observations))

    def _for_attackers(self, step: Transition, gains: np.ndarray, kickable: np.ndarray) -> np.ndarray:
        return _attackers_rewards(gains, kickable, step.status, step.on_ball, self.memory)


class PossessionReward(ShapedReward):
    """The shaped reward, but an attacker who loses the ball pays back what it earned since its last touch.

    Otherwise a hopeless shot earns as much as a dribble of its length, and a team that is pressed learns to shoot. The
    risk is that a team which almost never scores learns not to shoot at all.
    """

    memory_size = 3  # the third is what it would pay back

    def _for_attackers(self, step: Transition, gains: np.ndarray, kickable: np.ndarray) -> np.ndarray:
        owed = self.memory[:, 2]
        owed += ADVANCE_WEIGHT * gains[:, _BALL_TO_GOAL] * (step.on_ball == SELF)
        owed[kickable | (step.on_ball == TEAMMATE)] = 0
        is_lost = (step.status == rules.CAPTURED_BY_DEFENSE) | (step.status == rules.OUT_OF_BOUNDS)
        return super()._for_attackers(step, gains, kickable) - owed.clip(min=0) * is_lost


class PassingReward(ShapedReward):
    """All attackers get the same: 5 for a goal, 3 times the progress, and the approach of the nearest to the ball.

    So nobody is paid for following the ball, which leaves room for getting open. A pass earns 0.05 for each metre by
    which it takes the ball nearer to the goal than the team has had it, up to 0.5. Without that, a team may settle on
    one attacker's dribble. A lost ball pays back what was earned since its last touch.
    """

    memory_size = 4

    def compute(self, step: Transition) -> np.ndarray:
        if step.defends:
            return super().compute(step)
        attackers = perception.OTHERS + step.group.observations.players[0]
        return _passing_rewards(
            perception.locate(step.group, step.next_observations), attackers, step.status, self.memory
        )


REWARDS: dict[str, type[Reward]] = {
    "shaped": ShapedReward,
    "sparse": SparseReward,
    "possession": PossessionReward,
    "passing": PassingReward,
}


def _proximities(step: Transition, observations: np.ndarray) -> np.ndarray:
    """[row, _TO_BALL or _BALL_TO_GOAL]: 1 - 2 x distance / MAX_DISTANCE, or NaN if the ball is not seen."""
    if step.feature_set == "low" and not step.defends:
        _attackers_proximities(observations, proximities := np.empty((len(observations), 2)))
        return proximities  # quicker than locating every player
    objects = perception.locate(step.group, observations)
    ball, observer = (objects[:, : perception.OTHERS, geometry.X] + 1j * objects[:, : perception.OTHERS, geometry.Y]).T
    return 1 - 2 * np.abs(np.stack([ball - observer, ball - rules.PITCH_LENGTH], axis=1)) / features.MAX_DISTANCE


@relaxed_subroutine
def _attackers_proximities(observations: np.ndarray, proximities: np.ndarray) -> None:
    for row in range(len(observations)):
        seen = observations[row]
        proximities[row, _TO_BALL] = proximities[row, _BALL_TO_GOAL] = np.nan
        if seen[features.BALL_VALID] > 0 and seen[features.POSITION_VALID] > 0:
            gap = geometry.offset(seen, features.GOAL_CENTRE) - geometry.offset(seen, features.BALL)
            proximities[row, _TO_BALL] = seen[features.BALL_PROXIMITY]
            proximities[row, _BALL_TO_GOAL] = 1.0 - 2.0 * min(1.0, geometry.length(gap) / features.MAX_DISTANCE)


@relaxed_kernel
def _attackers_rewards(
    gains: np.ndarray, kickable: np.ndarray, status: np.ndarray, on_ball: np.ndarray, memory: np.ndarray
) -> np.ndarray:
    rewards = np.zeros(len(status), dtype=np.float32)
    for seat in range(len(status)):
        holder = on_ball[seat]
        reward = GOAL_REWARD if status[seat] == rules.GOAL else 0.0
        if kickable[seat] and not memory[seat, 0]:
            reward += FIRST_TOUCH_REWARD
            memory[seat, 0] = 1
        if holder == SELF:
            memory[seat, 1] = 1
        if holder in (NOBODY, SELF):
            reward += gains[seat, _TO_BALL]
        share = 1.0 if holder == SELF else ASSIST_SHARE * memory[seat, 1]
        rewards[seat] = reward + share * ADVANCE_WEIGHT * gains[seat, _BALL_TO_GOAL]
    return rewards


@relaxed_kernel
def _passing_rewards(objects: np.ndarray, attackers: int, status: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """The `attackers` end at that row of the `objects`, which are those after the step."""
    rewards = np.zeros(len(status), dtype=np.float32)
    for row in range(len(status)):
        seen, kept = objects[row], memory[row]
        ball, to_ball, holder = complex(seen[perception.BALL, geometry.X], seen[perception.BALL, geometry.Y]), np.inf, 0
        for player in range(perception.OBSERVER, attackers):
            gap = geometry.length(complex(seen[player, geometry.X], seen[player, geometry.Y]) - ball)
            if gap < to_ball:  # which a NaN is not
                to_ball, holder = gap, 1 + seen[player, geometry.SHIRT]
        if to_ball < np.inf:
            to_goal = geometry.length(ball - rules.PITCH_LENGTH)
            gaps = to_ball + ADVANCE_WEIGHT * to_goal
            rewards[row] = (kept[_GAPS] - gaps) * (2 / features.MAX_DISTANCE) if kept[_GAPS] else 0
            kept[_GAPS], kept[_OWED] = gaps, kept[_OWED] + rewards[row]
            if to_ball <= rules.REACH:
                ground = max(0.0, kept[_NEAREST_YET] - to_goal)
                rewards[row] += PASS_REWARD * min(1.0, ground / PASS_GROUND) * (holder != kept[_HOLDER])
                kept[_NEAREST_YET] = kept[_NEAREST_YET] - ground if kept[_HOLDER] else to_goal
                kept[_OWED], kept[_HOLDER] = 0, holder
        is_lost = status[row] == rules.CAPTURED_BY_DEFENSE or status[row] == rules.OUT_OF_BOUNDS
        rewards[row] += GOAL_REWARD * (status[row] == rules.GOAL) - max(kept[_OWED], 0) * is_lost
    return rewards
