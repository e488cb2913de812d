"""Adds up each match's episode into a row of episodes.npy."""

import numpy as np

from hfo_marl.game import actions, features, rewards, rules
from hfo_marl.jit import kernel
from hfo_marl.replay import episodes
from hfo_marl.runs import columns
from hfo_marl.training import learner

# After the learner's sums, which a match collects for as long as its episode lasts. A new sum goes at the end, where
# an older checkpoint gets a zero for it.
_REWARD, _INTRINSIC, _STEPS, _PASSES, _BALL_SENT, _KINDS = range(learner.LEARNING_SUMS, learner.LEARNING_SUMS + 6)
_COLUMNS = len(columns.EPISODE)


def new_tallies(matches: int) -> np.ndarray:
    return np.zeros((matches, _KINDS + actions.KINDS))


@kernel
def count_step(
    tallies: np.ndarray, rows: np.ndarray, kind_column: int, status: np.ndarray, learning: np.ndarray, total_steps: int
) -> np.ndarray:
    """Counts one agent's step in each match, and returns a row for each episode that it ended."""
    ended = np.empty((len(status), _COLUMNS))
    count = 0
    for match in range(len(status)):
        tally, row = tallies[match], rows[match]
        for index in range(learner.LEARNING_SUMS):
            tally[index] += learning[index]
        kind = int(row[kind_column])
        tally[_REWARD] += row[episodes.REWARD]
        tally[_INTRINSIC] += row[episodes.INTRINSIC]
        tally[_STEPS] += 1
        tally[_KINDS + kind] += 1
        # A pass: this agent kicks the ball, and the next other context to have it is a teammate.
        if kind == actions.KICK and row[episodes.OBSERVATION + features.KICKABLE] > 0:
            tally[_BALL_SENT] = 1
        if row[episodes.ON_BALL] != rewards.SELF:
            tally[_PASSES] += tally[_BALL_SENT] * (row[episodes.ON_BALL] == rewards.TEAMMATE)
            tally[_BALL_SENT] = 0
        if status[match] == rules.IN_GAME:
            continue
        if status[match] != rules.SERVER_DOWN:
            # In the order of columns.EPISODE. Without an update 0 / 0 gives the NaN that says so.
            values = (
                tally[_REWARD],
                tally[_INTRINSIC],
                tally[learner.CURRENT_Q] / tally[learner.UPDATES],
                tally[learner.MIXED_Q] / tally[learner.UPDATES],
                tally[learner.CRITIC_LOSS] / tally[learner.UPDATES],
                tally[learner.PREDICTOR_LOSS] / tally[learner.PREDICTOR_UPDATES],
                tally[_STEPS],
                float(status[match]),
                float(total_steps),
                tally[_KINDS + actions.DASH],
                tally[_KINDS + actions.TURN],
                tally[_KINDS + actions.KICK],
                tally[_PASSES],
            )
            for column, value in enumerate(values):
                ended[count, column] = value
            count += 1
        tally[:] = 0
    return ended[:count]
