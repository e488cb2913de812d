"""The options that say what is played: a match of HFO, or another game."""

import dataclasses

from hfo_marl.config import texts
from hfo_marl.config.declaring import json_object, option
from hfo_marl.game.scenario import ACTION_SETS, FEATURE_SETS
from hfo_marl.game.teams import defense_named, offense_named


@dataclasses.dataclass(frozen=True)
class MatchOptions:
    """The match. A setting that is not given comes from the scenario."""

    scenario: str | None = option(
        None,
        "NvM: N attackers against M defenders, the first a keeper. NvM-near: an attacker starts on the ball, near "
        "the goal. Default: one attacker per rank (2v0 with several teams), no defender.",
        parse=texts.scenario_name,
    )
    offense_agents: int | None = option(None, "Attackers that learn.", low=0, high=10)
    offense_npcs: int | None = option(
        None, "Scripted attackers. They take the place of learners in NvM.", low=0, high=10
    )
    defense_npcs: int | None = option(None, "Scripted defenders, the first a keeper.", low=0, high=11)
    frames_per_trial: int | None = option(None, "Steps until an episode times out (500); -1 for no limit.", low=-1)
    untouched_time: int | None = option(None, "Steps that the ball may lie untouched (100); -1 for no limit.", low=-1)
    offense_on_ball: int | None = option(None, "The attacker who starts on the ball; past the team's size, any.")
    ball_x_min: float | None = option(
        None, "The ball's start, from the halfway line (0) to the goal (1). Default: 0.", low=0, high=1
    )
    ball_x_max: float | None = option(None, "See --ball-x-min. Default: 0.2.", low=0, high=1)
    ball_y_min: float | None = option(
        None, "The ball's start, between the touchlines (-1 and 1). Default: -0.8.", low=-1, high=1
    )
    ball_y_max: float | None = option(None, "See --ball-y-min. Default: 0.8.", low=-1, high=1)
    deterministic: bool = option(False, "Play without noise.")
    fullstate: bool = option(True, "Show agents the true state. Without it they have the partial view.")
    defense_agents: int | None = option(
        None, "Defenders that learn, on high-level features. They take the place of scripted ones.", low=0, high=11
    )
    agent_play_goalie: bool = option(False, "One of the defenders that learn is the keeper.")
    offense_team: str = option(
        "base",
        "The scripted attackers: base or helios, which are models except on upstream; a real team's FILE.toml; or a "
        "MODEL.npz from fit-team. varied is a model with many habits. Of several models, with commas, one is drawn for "
        "each episode.",
        parse=offense_named,
    )
    defense_team: str = option(
        "base",
        "The scripted defenders, likewise; wrighteagle, a model of WrightEagleBASE; or the rule-based press, mark or "
        "tackle. From 3v3 up, attackers train against base,helios,wrighteagle.",
        parse=defense_named,
    )
    feature_set: str = option("low", "Which of upstream's features the attackers see.", choices=FEATURE_SETS)
    action_set: str = option(
        "low",
        "low: dash, turn, kick. mid: kick, move or dribble to a point. high: shoot, pass, mark and the like, "
        "which is the default where only defenders learn.",
        choices=ACTION_SETS,
    )
    defense_action_set: str | None = option(
        None,
        "The defenders' own, if both sides learn. Default: --action-set, or high in self-play.",
        choices=ACTION_SETS,
    )


@dataclasses.dataclass(frozen=True)
class EnvOptions:
    """Other games. They have defaults of their own for learning and evaluating."""

    env: str | None = option(
        None, "A PettingZoo parallel or a Gymnasium environment in place of HFO: module:factory, or a registered id."
    )
    env_args: str = option(
        "{}", "Keywords for it, as JSON. They are added to a preset's or a stored run's.", parse=json_object
    )
    one_group: bool = option(
        False,
        "All agents are one group, as by default with vdn and qmix. Shorter vectors are padded with zeros, and actions "
        "that an agent lacks are masked.",
    )
    frame_size: int | None = option(
        None, "Resize images to this many pixels a side. Default: 84, if a side has over 128.", low=1, high=4096
    )
    grayscale: bool = option(False, "Turn colour images grey.")
    frame_stack: int = option(
        1, "An agent sees so many of its last observations, and zeros before its first.", low=1, high=256
    )
    channel_axis: str = option(
        "auto",
        "Where an image has its channels. auto refuses a shape that leaves it unclear; guess takes the first axis if "
        "the other two are equal or it is at most 4 long.",
        choices=("auto", "first", "last", "guess"),
    )
    nested_pictures: bool = option(
        True, "Images in a Dict, a Tuple or a stack of four axes count as images, not as numbers."
    )
    standardize_observations: bool = option(
        True, "Scale a Box's numbers by their running mean and deviation, which the policy keeps."
    )
    mask_method: bool = option(True, "Take masks from the game's action_masks(), if it has that.")
    branch_actions: bool = option(
        False, "A MultiDiscrete gets a head for each dimension, as one of over 4,096 combinations does anyway."
    )
    env_workers: int | None = option(
        None,
        "Processes that play a rank's matches; 0 for the rank's own. Default: the rank's share of the cores.",
        low=0,
        high=1024,
        resumable=True,
    )
    env_timeout: float = option(20.0, "Seconds after which a silent worker counts as hung.", low=0.1, resumable=True)
