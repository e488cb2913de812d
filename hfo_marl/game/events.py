"""What can happen in an episode, and how it can end. `sim/tracking.py` detects both."""

import enum


class Ending(enum.IntEnum):
    """Why an episode has ended. Unless it is a goal or a time-out, that is how the attackers last lost the ball."""

    NONE = 0
    GOAL = 1
    SAVED_SHOT = 2
    BLOCKED_SHOT = 3
    WIDE_SHOT = 4
    INTERCEPTED_PASS = 5
    PASS_OUT = 6
    TACKLED = 7
    TACKLED_OUT = 8
    LOST_TO_KEEPER = 9
    LOST_TO_DEFENDER = 10
    DRIBBLED_OUT = 11
    NEVER_TOUCHED = 12
    OUT_OF_TIME = 13
    UNKNOWN = 14


ENDINGS = tuple(ending.name.lower() for ending in Ending)  # by number
MEANINGS = {
    "goal": "The ball went in.",
    "saved_shot": "The keeper stopped a shot on target.",
    "blocked_shot": "Another defender stopped a shot.",
    "wide_shot": "A shot missed the goal.",
    "intercepted_pass": "A defender got to a pass first.",
    "pass_out": "A pass left the pitch.",
    "tackled": "A defender won the ball by a tackle.",
    "tackled_out": "A defender's tackle sent the ball off the pitch.",
    "lost_to_keeper": "The keeper took the ball from a dribbler.",
    "lost_to_defender": "Another defender took the ball from a dribbler, without a tackle.",
    "dribbled_out": "A dribbler ran the ball off the pitch.",
    "never_touched": "No attacker played the ball.",
    "out_of_time": "Time ran out.",
    "unknown": "The server did not show the episode.",
}

# The columns of a step's events. The first ones name a player by its row in the frame, or are 0.
TOUCH, PASS, RECEIVER, INTERCEPTION, TACKLE, SHOT, SAVE = range(7)
PASS_LENGTH, ENDING = 7, 8
STOPPED = 9  # an `Ending`, in the step that settles what has become of the attackers' last kick
KICK_AGE = 10  # the steps since that kick
EVENT_COLUMNS = 11

PLAYER_EVENTS = ("touch", "pass", "receiver", "interception", "tackle", "shot", "save")  # by column
# What is counted for an episode, and the column that it is counted in.
COUNTED = {"touches": TOUCH, "passes": PASS, "interceptions": INTERCEPTION}
COUNTED |= {"tackles": TACKLE, "shots": SHOT, "saves": SAVE}
SHORTEST_PASS, LONG_PASS = 3.0, 5.0  # metres
