"""The plans of --kicks planned: a run to the ball, the best shot, and the best passes, with inputs that judge them.

They follow from an attacker's low-level features alone, and are as many at every size of team. `planned_kicks.py` turns
them into moves.

The plans' inputs come before the other players' blocks, also with raw features. The ball is *next played* where the
first attacker can have it. A *lead* is two inputs: a value clipped at 12, over 8; and clipped at 2, over 2. Times are
in steps.

Inputs:
    0-5: 1 if on offer: the touch, the shot, the three passes, the chase.
    6-8: With t the agent's time to the ball: t / 10, up to 3; 2 / (1 + t); the same for the first attacker.
    9-12: The agent's lead on its teammates; the first attacker's on the defenders.
    13-16: The direction to where the agent meets the ball (body frame); the position where it is next played.
    17-18: From there to the defender who is first to the ball, in units of 2 + half its distance (shot frame).
    19: From 0 to 2, how well a defender stands to tackle in the next step.
    20-22: Where it is next played: the distance to the goal / 20 - 1.5; from 0 to 4/3, how near it is to going out; a
        shot's margin / 5 + 1.6.
    23-32: For the agent, and then for its best-placed teammate, if that could get a pass from there: 1; the pass's
        margin as a lead; the distance to the goal / 20 - 1.5; that to the nearest defender / 10, up to 1.5.
    33: 1 if the agent is the first attacker to the ball.
    34-36: With the ball: the shot's margin as a lead; its speed - 2.
    37-57: For each pass: its margin as a lead; its target's position; the ground that it gains / 10; the room there on
        arrival / 5; its length / 20.
"""

import numpy as np

from hfo_marl.game import actions, aimed_kicks, features, geometry, races, rules
from hfo_marl.game.aimed_kicks import PASS, SHOT, TOUCH
from hfo_marl.game.geometry import put
from hfo_marl.game.races import FACING, PLACE, ROLLED
from hfo_marl.jit import relaxed_inlined, relaxed_kernel, relaxed_subroutine

PASSES = 3  # each to another teammate, the best first
CHASE = PASS + PASSES
KINDS = CHASE + 1
KIND_NAMES = ("dash", "turn", "touch", "shot", "best pass", "second pass", "third pass", "chase")

# The columns of the inputs. The first say which kinds are on offer.
_RACE = KINDS - TOUCH
_OPENNESS = _RACE + 17
_SHOT = _OPENNESS + 11
_PASSES, _PASS_WIDTH = _SHOT + 3, 7
WIDTH = _PASSES + PASSES * _PASS_WIDTH
# A row of frames has those of `vectors.py`. Then at PLANNED + kind it has a kick's velocity, the chase's vector, or 0.
MIRROR = actions.KINDS
PLANNED = MIRROR + 1 - SHOT
FRAMES = PLANNED + KINDS
CHASE_TURN = 2.0

_GOAL = complex(rules.PITCH_LENGTH, 0)
_SHOT_AIMS = np.linspace(-1, 1, 7)
# From a receiver to where it may get the ball, with the goal to its right.
_LEADS = np.array([0, 3.5, 2 + 3j, 2 - 3j, -1 + 3.5j, -1 - 3.5j, 8, 6 + 5j, 6 - 5j])
_ARRIVAL_SPEED = 1.6  # a faster ball may roll past its receiver between two cycles
_SHORTEST_PASS = 5.0
_SAFE_MARGIN, _METRES_PER_MARGIN = 1.5, 8.0  # so much ground is a metre of margin worth, until a pass is safe
_HOPELESS_PASS, _HOPELESS_SHOT = -1.5, -2.5  # margins
_CHASERS_LAG = 2.0  # cycles behind the first teammate


@relaxed_inlined
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(source)):
        out[index] = source[index]


@relaxed_inlined
def _put_lead(out: np.ndarray, index: int, lead: float) -> None:
    """Twice, as a close race hangs on its last cycle or metre."""
    out[index], out[index + 1] = 0.125 * min(max(lead, -12.0), 12.0), 0.5 * min(max(lead, -2.0), 2.0)


@relaxed_inlined
def _chase(scene: np.ndarray, meeting: complex) -> complex:
    """A dash's vector, or one of length CHASE_TURN for a turn, from the body."""
    way, facing = meeting - scene[0, PLACE], scene[0, FACING]
    gap = geometry.length(way)
    if gap < 0.5:  # it will have the ball where it is
        return CHASE_TURN * aimed_kicks.unit(_GOAL - meeting) * facing.conjugate()
    if races.faces(way, facing):
        return complex(min(1.0, gap), 0)
    return (1.0 if gap < 1.2 else CHASE_TURN) * aimed_kicks.unit(way) * facing.conjugate()


@relaxed_inlined
def _plan_the_race(
    out: np.ndarray, frames: np.ndarray, scene: np.ndarray, attackers: int, ball: complex, velocity: complex
) -> tuple[int, complex]:
    """Returns the attacker who is first to the ball, and where."""
    mirror, (own, meeting) = frames[MIRROR].real, races.interception(scene, 0, ball, velocity)
    teammates = defenders = 60.0
    first, next_played, threat, danger = 0, meeting, 0j, 0.0
    for player in range(1, len(scene)):
        cycles, place = races.interception(scene, player, ball, velocity)
        if player < attackers:
            if cycles < min(own, teammates):
                first, next_played = player, place
            teammates = min(teammates, cycles)
            continue
        if cycles < defenders:
            defenders, threat = cycles, scene[player, PLACE]
        seen = (ball + velocity - scene[player, PLACE]) * scene[player, FACING].conjugate()
        slack = max(seen.real / rules.TACKLE_LENGTH, abs(seen.imag) / rules.TACKLE_HALF_WIDTH, -seen.real)
        danger = max(danger, 2 - slack)
    if own <= teammates + _CHASERS_LAG:
        out[CHASE - TOUCH], frames[PLANNED + CHASE] = 1, _chase(scene, meeting)

    to_goal, race = aimed_kicks.unit(_GOAL - next_played), out[_RACE:]
    race[0], race[1], race[2] = min(own, 30.0) * 0.1, 2 / (1 + own), 2 / (1 + min(own, teammates))
    _put_lead(race, 3, teammates - own)
    _put_lead(race, 5, defenders - min(own, teammates))
    put(race, 7, aimed_kicks.unit(meeting - scene[0, PLACE]) * scene[0, FACING].conjugate(), mirror)
    put(race, 9, (next_played - _GOAL / 2) * 0.05, mirror)
    gap = geometry.length(threat - next_played)
    put(race, 11, (threat - next_played) * to_goal.conjugate() * (2 / (4 + gap)) * (defenders < 60), mirror)
    race[13], race[14] = danger, geometry.length(_GOAL - next_played) / 20 - 1.5
    inside = min(next_played.real, rules.PITCH_LENGTH - next_played.real)
    race[15] = 1 - min(max(min(inside, rules.PITCH_HALF_WIDTH - abs(next_played.imag)), -1.0), 3.0) / 3
    race[16] = _best_shot(scene[attackers:], next_played, rules.BALL_MAX_SPEED, _SHOT_AIMS[::6])[0] * 0.2 + 1.6
    return first, next_played


@relaxed_inlined
def _pass_speed(distance: float) -> float:
    return min(_ARRIVAL_SPEED + (1 - rules.BALL_DECAY) * distance, rules.BALL_MAX_SPEED)


@relaxed_inlined
def _describe_openness(out: np.ndarray, scene: np.ndarray, attackers: int, holder: int, ball: complex) -> None:
    """How open the observer is for a pass from the `ball`, and then its most useful teammate."""
    defenders, best = scene[attackers:], -np.inf
    for player in range(attackers):
        place = scene[player, PLACE]
        distance = geometry.length(place - ball)
        if player == holder or distance < _SHORTEST_PASS:
            continue
        margin = races.margin(defenders, ball, (place - ball) * (1 / distance), _pass_speed(distance), distance)[0]
        worth = _worth(margin, place, 0.0)
        if player == 0 or worth > best:
            best, part = (best, out) if player == 0 else (worth, out[5:])
            part[0], part[3] = 1.0, geometry.length(_GOAL - place) / 20 - 1.5
            _put_lead(part, 1, margin)
            part[4] = min(races.room_at(defenders, place), 15.0) * 0.1
    out[10] = holder == 0


@relaxed_inlined
def _worth(margin: float, place: complex, room: float) -> float:
    """Of a pass, in metres."""
    return _METRES_PER_MARGIN * min(margin, _SAFE_MARGIN) - geometry.length(_GOAL - place) + min(max(room, 0.0), 6.0)


@relaxed_inlined
def _best_shot(defenders: np.ndarray, ball: complex, speed: float, aims: np.ndarray) -> tuple[float, complex]:
    """Its margin, and its way. A far shot keeps further from the posts, as it strays more."""
    reach = max(0.0, rules.GOAL_HALF_WIDTH - 0.4 - 0.04 * geometry.length(_GOAL - ball))
    best, best_way = -np.inf, _GOAL - ball
    for aim in aims:
        way = _GOAL + 1j * reach * aim - ball
        margin = races.margin(defenders, ball, aimed_kicks.unit(way), speed, geometry.length(way))[0]
        if margin - 0.01 * abs(aim) > best:
            best, best_way = margin - 0.01 * abs(aim), way
    return best, best_way


@relaxed_inlined
def _plan_the_shot(out: np.ndarray, frames: np.ndarray, seen: np.ndarray, defenders: np.ndarray, ball: complex) -> None:
    speed = min(aimed_kicks.top_speed(seen, aimed_kicks.unit(_GOAL - ball)), rules.BALL_MAX_SPEED)
    margin, way = _best_shot(defenders, ball, speed, _SHOT_AIMS)
    if margin > _HOPELESS_SHOT:
        out[SHOT - TOUCH], frames[PLANNED + SHOT] = 1, aimed_kicks.unit(way) * rules.BALL_MAX_SPEED
    out[_SHOT + 2] = speed - 2
    _put_lead(out, _SHOT, margin)


@relaxed_inlined
def _best_pass(
    seen: np.ndarray, scene: np.ndarray, attackers: int, receiver: int, ball: complex
) -> tuple[float, float, complex, complex, float]:
    """To a teammate's feet or into the space around it: its worth, margin, target, velocity, and the room there."""
    defenders, place = scene[attackers:], scene[receiver, PLACE]
    to_goal, best = aimed_kicks.unit(_GOAL - place), (-np.inf, 0.0, 0j, 0j, 0.0)
    for lead in _LEADS:
        target = place + lead * to_goal
        distance = geometry.length(target - ball)
        is_inside = 1 < target.real < rules.PITCH_LENGTH - 2 and abs(target.imag) < rules.PITCH_HALF_WIDTH - 2
        if distance < _SHORTEST_PASS or not is_inside or _worth(np.inf, target, np.inf) <= best[0]:
            continue
        way, run = (target - ball) * (1 / distance), races.cycles_to(scene, receiver, target)
        in_time = distance / ROLLED[min(int(run) + 2, races.HORIZON)]  # it must not be there before its receiver
        speed = min(_pass_speed(distance), min(aimed_kicks.top_speed(seen, way), in_time))
        margin, cycles = races.margin(defenders, ball, way, speed, distance)
        room = races.room_at(defenders, target) - cycles
        worth = _worth(margin, target, room)
        if margin > _HOPELESS_PASS and worth > best[0]:
            best = (worth, margin, target, way * speed, room)
    return best


@relaxed_inlined
def _plan_the_passes(
    out: np.ndarray, frames: np.ndarray, seen: np.ndarray, scene: np.ndarray, attackers: int, ball: complex
) -> None:
    worths = out[PASS - TOUCH : CHASE - TOUCH]  # which end as the flags
    worths[:] = -np.inf
    for receiver in range(1, attackers):
        worth, margin, target, velocity, room = _best_pass(seen, scene, attackers, receiver, ball)
        rank = PASSES
        while rank and worth > worths[rank - 1]:
            rank -= 1
        if rank == PASSES:
            continue
        for lower in range(PASSES - 1, rank, -1):
            worths[lower], frames[PLANNED + PASS + lower] = worths[lower - 1], frames[PLANNED + PASS + lower - 1]
            start = _PASSES + lower * _PASS_WIDTH
            _copy(out[start - _PASS_WIDTH : start], out[start:])
        worths[rank], frames[PLANNED + PASS + rank], part = worth, velocity, out[_PASSES + rank * _PASS_WIDTH :]
        _put_lead(part, 0, margin)
        put(part, 2, (target - _GOAL / 2) * 0.05, frames[MIRROR].real)
        part[4] = (geometry.length(_GOAL - ball) - geometry.length(_GOAL - target)) * 0.1
        part[5], part[6] = min(room, 10.0) * 0.2, geometry.length(target - ball) * 0.05
    for rank in range(PASSES):
        worths[rank] = worths[rank] > -np.inf


@relaxed_kernel
def with_plans(
    observations: np.ndarray, teammates: int, inputs: np.ndarray, frames: np.ndarray, column: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns an encoder's `inputs` with WIDTH more at a `column`, and its `frames` with the plans."""
    wider = np.zeros((len(inputs), inputs.shape[1] + WIDTH), dtype=np.float32)
    planned = np.zeros((len(inputs), FRAMES), dtype=np.complex64)
    scene = np.empty((len(rules.OFFENSE_SHIRTS) + len(rules.DEFENSE_SHIRTS), 3), dtype=np.complex128)
    _plan(observations, teammates, inputs, frames, column, wider, planned, scene)
    return wider, planned


@relaxed_subroutine
def _plan(
    observations: np.ndarray,
    teammates: int,
    inputs: np.ndarray,
    frames: np.ndarray,
    column: int,
    wider: np.ndarray,
    planned: np.ndarray,
    scene: np.ndarray,
) -> None:
    for row in range(len(observations)):
        seen, out, plans = observations[row], wider[row, column : column + WIDTH], planned[row]
        _copy(inputs[row, :column], wider[row])
        _copy(inputs[row, column:], wider[row, column + WIDTH :])
        _copy(frames[row], plans)
        plans[actions.TURN] = plans[actions.KICK]  # who goes for the ball has the chase
        if seen[features.POSITION_VALID] < 0 or seen[features.BALL_VALID] < 0:
            continue
        attackers, players = races.read_scene(seen, teammates, scene)
        ball = geometry.own_position(seen) + geometry.offset(seen, features.BALL)
        holder, next_played = _plan_the_race(out, plans, scene[:players], attackers, ball, geometry.ball_velocity(seen))
        _describe_openness(out[_OPENNESS:], scene[:players], attackers, holder, next_played)
        if seen[features.KICKABLE] > 0:
            out[0], out[CHASE - TOUCH], plans[PLANNED + CHASE] = 1, 0, 0
            _plan_the_shot(out, plans, seen, scene[attackers:players], ball)
            _plan_the_passes(out, plans, seen, scene[:players], attackers, ball)


@relaxed_kernel
def on_offer(inputs: np.ndarray, column: int) -> np.ndarray:
    """[row, kind], from inputs whose plans begin at a `column`."""
    masks = np.empty((len(inputs), KINDS), dtype=np.bool_)
    for row in range(len(inputs)):
        for kind in range(KINDS):
            masks[row, kind] = kind < TOUCH or inputs[row, column + kind - TOUCH] > 0
    return masks
