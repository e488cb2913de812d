"""Turns a recording into situations, each with what the real player did in it.

Field defenders also learn from *recoveries*. Each is a recorded situation over 4 m from the ball, with the body, speed
and last commands of another cycle, and the command that leads to where the player really was six cycles later. Without
them a network learns to run on wherever it faces, and marks loosely. With them it predicts a few points fewer of the
held-out choices, so that share alone does not say how well a model plays.
"""

from typing import NamedTuple

import numpy as np

from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.team_model import DEFENDER, ROLES, role_of
from hfo_marl.jit import kernel
from hfo_marl.modelling.recorded_game import RecordedGame, effects
from hfo_marl.sim import history
from hfo_marl.sim.referee import note_possession
from hfo_marl.sim.scripted import model, situation
from hfo_marl.sim.state import BALL_COLUMNS, MATCH, PLAYER, PLAYER_COLUMNS

AT_A_HEADING = -1
FIXED_POINT = 2048  # a situation is kept as whole multiples of one over this, in half the room
_SAME_DIRECTION = 2.0  # degrees; a turn that ends this near a place was aimed at it
_HELD_OUT_ONE_IN = 12  # episodes
MOST_EXAMPLES = 2_000_000  # of a role, which take 600 MB
# Episodes are decided near the ball, and most of all before the goal. So a defense's examples there are drawn
# more often.
_NEAR, _EMPHASIS = np.array([3.0, 9.0]), np.array([4, 2, 1], dtype=np.int8)  # up to so many metres, so many times
_DANGER_X, _DANGER_EMPHASIS = 34.0, np.array([12, 10, 1], dtype=np.int8)  # likewise, with the ball beyond this
_POSTURE = ["body", "facing_x", "facing_y", "vx", "vy", "dash_trace", "turn_trace"]
_COURSE_CYCLES = 6  # over which a defender's way shows where it wants to be
_STANDING, _RUNNING = 0.7, 1.8  # metres in that time
_ON_COURSE = 20.0  # degrees
_OFF_THE_BALL = 4.0  # metres


class Examples(NamedTuple):
    """Each array has a row for each. A label means something only with the choices that it is for."""

    situations: np.ndarray
    choices: np.ndarray
    dash_ways: np.ndarray
    places: np.ndarray  # that a turn was aimed at, as its output's index, or AT_A_HEADING
    headings: np.ndarray  # radians on the pitch, of a turn, a tackle or a kick
    amounts: np.ndarray  # a dash's share of full power, a kick's speed, or 1 if a tackle may be a foul
    emphasis: np.ndarray
    augmented: np.ndarray  # whether it is mirrored or a recovery, and so did not happen like that
    episodes: np.ndarray  # a number that follows from the episode's start, in whichever file it is

    @property
    def held_out(self) -> np.ndarray:
        return self.episodes % _HELD_OUT_ONE_IN == 0

    def rows(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(column[chosen] for column in self))


@kernel
def _add_history(matches: np.ndarray, players: np.ndarray, commands: np.ndarray, is_start: np.ndarray) -> None:
    """Each row is a cycle. It gets what a match of the simulator would remember of the rows before."""
    for row in range(len(matches)):
        match, earlier = matches[row], matches[row - 1]
        if is_start[row]:
            for player in players[row]:
                history.forget(match, player)
            continue
        match.untouched, match.holder_side = earlier.untouched, earlier.holder_side
        note_possession(match, players[row])
        remembering = matches[row - 1 : row].copy()[0]
        history.remember_ball(remembering)
        match.vx_trace, match.vy_trace = remembering.vx_trace, remembering.vy_trace
        for index, player in enumerate(players[row]):
            player.dash_trace, player.turn_trace = (
                players[row - 1, index].dash_trace,
                players[row - 1, index].turn_trace,
            )
            number, first, second = commands[row - 1, index]
            history.remember_command(player, int(number), first, second)


def records_of(recording: RecordedGame) -> tuple[np.ndarray, np.ndarray]:
    """Its cycles as the simulator's matches and players."""
    matches, players = np.zeros(len(recording.ball), MATCH), np.zeros(recording.players.shape[:2], PLAYER)
    for column, name in enumerate(BALL_COLUMNS):
        matches[name] = recording.ball[:, column]
    for column, name in enumerate(PLAYER_COLUMNS):
        players[name] = recording.players[..., column]
    players["facing_x"], players["facing_y"] = np.cos(np.radians(players["body"])), np.sin(np.radians(players["body"]))
    players["shirt"], players["side"] = recording.scenario.shirts, recording.scenario.sides
    players["frozen"] = recording.frozen
    commands = recording.commands.astype(np.float64)
    turns = commands[..., 0] == actions.TURN_COMMAND
    commands[turns, 1] /= 1 + rules.TURN_INERTIA * np.hypot(players["vx"], players["vy"])[turns]
    commands[recording.frozen > 0] = actions.NOOP_COMMAND, 0, 0
    _add_history(matches, players, commands, recording.is_start)
    return matches, players


def _episode_numbers(recording: RecordedGame) -> np.ndarray:
    starts = np.rint(1e4 * np.abs(recording.players[recording.is_start, :, :2]).sum(axis=(1, 2), dtype=np.float64))
    return starts.astype(np.int64)[np.cumsum(recording.is_start) - 1]


def _situations(matches: np.ndarray, players: np.ndarray, index: int, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """As `situation.describe_all` gives them, but in fixed point."""
    situations, chances = situation.describe_all(matches, players, index)
    situations[:, situation.SHIRTS + players["shirt"][0, index] - 1] *= -1 if mirrored else 1
    return np.rint(situations * FIXED_POINT).clip(-32_767, 32_767).astype(np.int16), chances


def _examples(
    recording: RecordedGame, matches: np.ndarray, players: np.ndarray, index: int, mirrored: bool
) -> tuple[Examples, np.ndarray]:
    """One for each cycle, and which of them a network is asked in."""
    situations, chances = _situations(matches, players, index, mirrored)
    me, (number, first, second) = players[:, index], recording.commands[:, index].T
    done = effects(recording.commands[:, [index]], recording.ball, recording.players[:, [index]], by_client=True)
    turned, ball = done.turn[:, 0], done.ball[:, 0]
    gap = np.hypot(matches["x"] - me["x"], matches["y"] - me["y"])
    dashes = (number == actions.DASH_COMMAND) & (np.abs(first) > history.SMALLEST_DASH)
    turns, tackles = np.abs(turned) > history.SMALLEST_TURN, number == actions.TACKLE_COMMAND
    kicks = (number == actions.KICK_COMMAND) & (gap <= rules.REACH)

    headings = np.select([kicks, turns], [np.angle(ball, deg=True), me["body"] + turned], me["body"] + first)
    places = np.full(len(gap), AT_A_HEADING)
    for place, x, y in ((model.AT_BALL, matches["x"], matches["y"]), (model.AT_MEETING, *chances[:, 1:].T)):
        off_by = (headings - np.degrees(np.arctan2(y - me["y"], x - me["x"])) + 180) % 360 - 180
        places[turns & (np.abs(off_by) < _SAME_DIRECTION)] = place
    amounts = np.select([dashes, kicks], [np.abs(first) / rules.MAX_POWER, np.abs(ball)], second)
    # An attacker's network is hardly asked near the ball, where the skills play for it.
    nearness = np.searchsorted(_NEAR, np.where(me["side"] == rules.DEFENSE, gap, np.inf))
    examples = Examples(
        situations,
        np.select([dashes, turns, tackles, kicks], [model.DASH, model.TURN, model.TACKLE, model.KICK], model.STAY),
        np.where(first < 0, model.BACKWARDS, np.rint(second / 45).astype(int) % 8),
        places,
        np.radians(headings).astype(np.float32),
        np.minimum(amounts, np.where(kicks, rules.BALL_MAX_SPEED, 1.0)).astype(np.float32),
        np.where(matches["x"] > _DANGER_X, _DANGER_EMPHASIS[nearness], _EMPHASIS[nearness]),
        np.full(len(gap), mirrored),
        _episode_numbers(recording),
    )
    on_pitch = (matches["x"] < rules.PITCH_LENGTH) & (np.abs(matches["y"]) < rules.PITCH_HALF_WIDTH)
    by_rule = (number == actions.CATCH_COMMAND) | (kicks & (me["side"] == rules.OFFENSE))
    return examples, on_pitch & (me["frozen"] == 0) & ~by_rule & (recording.status == rules.IN_GAME)


def _recoveries(
    real: Examples, matches: np.ndarray, players: np.ndarray, index: int, mirrored: bool
) -> tuple[Examples, np.ndarray]:
    """Like `_examples`, but the player has another cycle's posture, and must get onto the course that it really took.

    A real player nearly always goes on as it is. A network that sees only that learns to run wherever it faces, and
    on the simulator it runs past the attacker that it should mark.
    """
    me, jolted, cycles = players[:, index], players.copy(), len(matches)
    jolted[_POSTURE][:, index] = me[_POSTURE][np.random.default_rng(0).permutation(cycles)]
    place = me["x"] + 1j * me["y"]
    course = np.roll(place, -_COURSE_CYCLES) - place
    stands, runs = abs(course) < _STANDING, abs(course) > _RUNNING
    off_by = np.angle(course * np.exp(-1j * np.radians(jolted["body"][:, index])), deg=True)
    examples = real._replace(
        situations=_situations(matches, jolted, index, mirrored)[0],
        choices=np.select([stands, abs(off_by) < _ON_COURSE], [model.STAY, model.DASH], model.TURN),
        dash_ways=np.zeros(cycles, dtype=int),
        places=np.full(cycles, AT_A_HEADING),
        headings=np.angle(course).astype(np.float32),
        amounts=np.ones(cycles, dtype=np.float32),
        augmented=np.ones(cycles, dtype=bool),
    )
    goes_on = np.roll(real.episodes, -_COURSE_CYCLES) == real.episodes
    return examples, goes_on & (stands | runs) & (abs(matches["x"] + 1j * matches["y"] - place) > _OFF_THE_BALL)


RoleExamples = list[tuple[int, Examples]]  # each with its role


def examples_in(recording: RecordedGame, side: int, chosen: np.ndarray | None = None) -> RoleExamples:
    """Those of each of a side's players, also mirrored: that teaches how to run and tackle on either wing.

    A mirrored one has its shirt marked, as a formation need not be the same on both wings. `chosen` is
    [cycle, player]: where the team's own program played, if not everywhere.
    """
    found = []
    for mirrored, seen in ((False, recording), (True, recording.mirrored())):
        matches, players = records_of(seen)
        for index, (its_side, shirt) in enumerate(recording.scenario.roster):
            if its_side == side:
                examples, usable = _examples(seen, matches, players, index, mirrored)
                usable = usable if chosen is None else usable & chosen[:, index]
                found.append((role := role_of(side, shirt), examples.rows(usable)))
                if role == DEFENDER:
                    recoveries, is_clear = _recoveries(examples, matches, players, index, mirrored)
                    found.append((role, recoveries.rows(usable & is_clear)))
    return found


def newest(parts: RoleExamples) -> RoleExamples:
    """The last parts of each role, up to MOST_EXAMPLES."""
    kept, counts = [], [0] * len(ROLES)
    for role, examples in reversed(parts):
        if counts[role] < MOST_EXAMPLES:
            counts[role] += len(examples.choices)
            kept.append((role, examples))
    return kept[::-1]


def by_role(parts: RoleExamples) -> dict[int, Examples]:
    """Joins them, and sees to it that each role has episodes to learn from and episodes that are held out."""
    joined = {}
    for role in sorted({role for role, _ in parts}):
        examples = Examples(*map(np.concatenate, zip(*(part for its, part in parts if its == role), strict=True)))
        if (examples.episodes == examples.episodes[:1]).all():
            raise InputError(f"A model needs at least two whole episodes with a {ROLES[role]}, and better hundreds.")
        if examples.held_out.all() or not examples.held_out.any():
            examples = examples._replace(episodes=np.unique(examples.episodes, return_inverse=True)[1])
        joined[role] = examples
    return joined
