"""Finds out what an environment's agents see and do, and works out the game's spec from that."""

import contextlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gymnasium import spaces

from hfo_marl.config import EnvOptions
from hfo_marl.errors import InputError, RunError
from hfo_marl.specs import ActionSpec, GameSpec, GroupSpec, ObservationSpec, Outcome
from hfo_marl.tasks.gym.making import flat_state, make_env, mask_reader, report_game_errors
from hfo_marl.tasks.spaces.actions import ActionCodec, numbered_kinds
from hfo_marl.tasks.spaces.images import ImagePart, images_in, joint_shape
from hfo_marl.tasks.spaces.observations import MASK, has_mask, parts_beside, without_mask
from hfo_marl.tasks.spaces.plain import as_plain, from_plain

TERMINATED, TRUNCATED = 1, 2
_OUTCOMES = (Outcome("terminated", "terminated"), Outcome("truncated", "truncated", truncates=True))

LARGEST_STATE = 4096  # numbers. A larger one is a rendered image, which no MLP can take

Description = dict[str, Any]  # plain values for JSON


def describe(name: str, env_args: str) -> Description:
    """Makes the environment and resets it, as a mask in the infos and a state show only then."""
    env = make_env(name, env_args)
    with report_game_errors(name, "to start", InputError), contextlib.ExitStack() as stack:
        stack.callback(getattr(env, "close", lambda: None))
        _, infos = env.reset(seed=0)
        agents = {str(agent): _spaces_of(env, agent, name) for agent in env.possible_agents}
        has_masks = any(isinstance(info, Mapping) and info.get(MASK) is not None for info in infos.values())
        longest = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        masks = {"masks_in_infos": has_masks, "mask_method": mask_reader(env) is not None}
        return {"agents": agents, "longest_episode": longest, **masks, **_state_of(env, name)}


def _state_of(env: Any, name: str) -> Description:
    """A fault in `state` matters only to a run that reads it."""
    try:
        with report_game_errors(name, "in `state`"), contextlib.suppress(NotImplementedError):
            return {"state_size": len(flat_state(env))}
    except RunError as fault:
        return {"state_size": 0, "state_fault": str(fault)}
    return {"state_size": 0}


def as_read(description: Description, options: EnvOptions) -> Description:
    """Adds the options that say what the game's images and masks are."""
    images = {"channel_axis": options.channel_axis, "nested_pictures": options.nested_pictures}
    actions = {"reads_mask_method": options.mask_method, "branch_actions": options.branch_actions}
    return description | images | actions | {"name": options.env}


def _spaces_of(env: Any, agent: Any, name: str) -> str:
    observation_space, action_space = env.observation_space(agent), env.action_space(agent)
    try:
        ActionCodec(action_space)
    except InputError as fault:
        raise InputError(f"In --env {name}, '{agent}' {fault}") from None
    try:
        return json.dumps([as_plain(observation_space), as_plain(action_space, may_be_empty=True)])
    except InputError as space:
        raise InputError(
            f"In --env {name}, '{agent}' has a {space} in its observation space, and that has no fixed size. Wrap the "
            "game so that it has a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those."
        ) from None


class _Seat(NamedTuple):
    name: str
    spaces: str
    seen: Any  # its observation space, without a mask
    images: list[ImagePart]
    actions: ActionCodec
    is_masked: bool


def _mask_source(description: Description) -> str:
    if description["masks_in_infos"]:
        return "info"
    if not description["reads_mask_method"]:
        return ""
    return "method" if description["mask_method"] else "none"


def _seats(description: Description) -> list[_Seat]:
    seats = []
    for name, text in description["agents"].items():
        observations, actions = map(from_plain, json.loads(text))
        codec, seen = ActionCodec(actions, description["branch_actions"]), without_mask(observations)[0]
        is_masked = codec.has_choices and (_mask_source(description) in ("info", "method") or has_mask(observations))
        try:
            images = images_in(seen, description["channel_axis"], description["nested_pictures"])
        except InputError as fault:
            raise InputError(f"In --env {description['name']}, '{name}' {fault}") from None
        seats.append(_Seat(name, text, seen, images, codec, is_masked))
    return seats


def first_image(description: Description) -> tuple[int, int, int] | None:
    """The channels, height and width of the images that the first agent sees, if it sees any."""
    return joint_shape(images) if (images := _seats(description)[0].images) else None


def spec_from(description: Description, options: EnvOptions, with_state: bool = False) -> GameSpec:
    if with_state and "state_fault" in description:
        raise InputError(f"{description['state_fault']} With --no-env-state it is not called.")
    by_kind: dict[tuple[str, str], list[_Seat]] = {}
    for seat in _seats(description):
        stem = re.sub(r"\W", "_", seat.name, flags=re.ASCII).rstrip("_0123456789") or "agent"
        by_kind.setdefault(("team", "") if options.one_group else (stem, seat.spaces), []).append(seat)
    stems = [stem for stem, _ in by_kind]
    names = [
        stem if stems.count(stem) == 1 else f"{stem}_{stems[:place].count(stem)}" for place, stem in enumerate(stems)
    ]
    groups = tuple(
        _group(name, seats, options, _mask_source(description))
        for name, seats in zip(names, by_kind.values(), strict=True)
    )
    if len({group.observations.is_image and group.observations.shape for group in groups}) > 1:
        raise _unlike_images(options)
    longest = description["longest_episode"]
    state_size = description["state_size"] if with_state and description["state_size"] <= LARGEST_STATE else 0
    return GameSpec(str(options.env), groups, _OUTCOMES, longest, ("team_return",), state_size, has_goals=False)


def _unlike_images(options: EnvOptions) -> InputError:
    return InputError(
        f"The agents of --env {options.env} must all see images of one shape, or none may see any. "
        "Give --frame-size, --grayscale or --no-nested-pictures, or wrap the game."
    )


def _group(name: str, seats: Sequence[_Seat], options: EnvOptions, mask_source: str) -> GroupSpec:
    names, texts = tuple(seat.name for seat in seats), tuple(seat.spaces for seat in seats)
    return GroupSpec(name, names, _observations(seats, options), _actions(seats, options), texts, mask_source)


def _observations(seats: Sequence[_Seat], options: EnvOptions) -> ObservationSpec:
    depth, others = (
        options.frame_stack,
        [[part for _, part in parts_beside(seat.images, seat.seen)] for seat in seats],
    )
    standardized = options.standardize_observations and any(
        isinstance(part, spaces.Box) for parts in others for part in parts
    )
    if any(seat.images for seat in seats):
        shapes = {_processed(seat.images, options) if seat.images else None for seat in seats}
        if len(shapes) > 1 or (shape := shapes.pop()) is None:
            raise _unlike_images(options)
        return ObservationSpec(
            (depth * shape[0], *shape[1:]),
            "uint8",
            frames=depth,
            vector_size=max(int(sum(map(spaces.flatdim, parts))) for parts in others),
            channel_axis=options.channel_axis,
            standardized=standardized,
        )
    if options.frame_size or options.grayscale:
        raise InputError(
            f"--frame-size and --grayscale are for images, and '{seats[0].name}' of --env {options.env} sees "
            f"{seats[0].seen}. Leave them out."
        )
    sizes = {
        (seat.seen.shape or (1,)) if isinstance(seat.seen, spaces.Box) else (int(spaces.flatdim(seat.seen)),)
        for seat in seats
    }
    common = sizes.pop() if len(sizes) == 1 else (max(map(math.prod, sizes)),)  # shorter ones end in zeros
    return ObservationSpec(common if depth == 1 else (depth, *common), frames=depth, standardized=standardized)


def _processed(images: Sequence[ImagePart], options: EnvOptions) -> tuple[int, int, int]:
    if options.grayscale and (odd := {image.shape[0] for image in images} - {1, 3}):
        raise InputError(f"--grayscale needs red, green and blue, and --env {options.env} has {min(odd)} channels.")
    channels, height, width = joint_shape(images, options.grayscale)
    return channels, options.frame_size or height, options.frame_size or width


def _actions(seats: Sequence[_Seat], options: EnvOptions) -> ActionSpec:
    kinds = {seat.actions.kinds for seat in seats}
    if len(kinds) == 1 and len({seat.actions.branches for seat in seats}) == 1:
        return ActionSpec(kinds.pop(), any(seat.is_masked for seat in seats), seats[0].actions.branches)
    if any(kind.low for of_seat in kinds for kind in of_seat):
        raise InputError(
            f"The agents of --env {options.env} have different Box actions, or different branches. Give --no-one-group."
        )
    return ActionSpec(numbered_kinds(max(map(len, kinds))), masked=True)  # the mask hides those that a seat lacks
