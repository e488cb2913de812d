"""The options of games that --env names."""

import dataclasses

from hfo_marl.config.declaring import json_object, option

# They decide what the networks see, so a run that goes on from a policy takes them over.
FIXED_BY_NETWORKS = (
    "one_group",
    "frame_size",
    "grayscale",
    "frame_stack",
    "channel_axis",
    "nested_pictures",
    "standardize_observations",
    "mask_method",
    "env_state",
)


@dataclasses.dataclass(frozen=True)
class EnvOptions:
    """Other games. They have defaults of their own for learning and evaluating."""

    env: str | None = option(
        None, "A PettingZoo parallel or a Gymnasium environment in place of HFO: module:factory, or a registered id."
    )
    env_args: str = option("{}", "Keywords for it, as JSON.", parse=json_object)
    one_group: bool = option(
        False, "All agents share weights, not only those of one kind. It is the default for vdn and qmix."
    )
    frame_size: int | None = option(
        None, "Resize images to this many pixels a side. Default: 84, if a side has over 128.", low=1, high=4096
    )
    grayscale: bool = option(False, "Turn colour images grey.")
    frame_stack: int = option(1, "An agent sees so many of its last observations.", low=1, high=256)
    channel_axis: str = option(
        "auto",
        "Where an image has its channels. auto refuses a shape that leaves it unclear; guess takes the first axis if "
        "the other two are equal or it is at most 4 long.",
        choices=("auto", "first", "last", "guess"),
        before="guess",
    )
    nested_pictures: bool = option(
        True, "Images in a Dict, a Tuple or a stack of four axes count as images, not as numbers.", before=False
    )
    standardize_observations: bool = option(
        True, "Scale a Box's numbers by their running mean and deviation, which the policy keeps.", before=False
    )
    mask_method: bool = option(True, "Take masks from the game's action_masks(), if it has that.", before=False)
    env_state: bool = option(True, "QMIX and MAPPO read the game's state(), if it has that.", before=False)
    env_workers: int | None = option(
        None,
        "Processes that play a rank's matches; 0 for the rank's own. Default: the rank's share of the cores.",
        low=0,
        high=1024,
        resumable=True,
    )
    env_timeout: float = option(20.0, "Seconds after which a silent worker counts as hung.", low=0.1, resumable=True)
