"""The defaults for agents that remember. They override those of the game and of the algorithm."""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config.algorithms import PPO_FORMS, RECURRENT, TEAM_VALUE_BASED
from hfo_marl.config.options import LONGEST_PIECE
from hfo_marl.specs import HFO

# A second policy could not use the memories that the first has stored.
_ANY = {"gru_size": 64, "explorer": "none"}
_PPO = {"sequence_length": 32, "advantage_share": 1}
_PPO_IN_AN_ENV = {"hidden": (64,), "num_envs": 32, "steps_per_update": 2048, "minibatches": 4, "actor_lr": 2e-3}

# A batch is counted in sequences, so updates are fewer and larger.
_ON_SEQUENCES = {
    "hidden": (64,),
    "batch_size": 32,
    "steps_per_update": 64,
    "burn_in_length": 20,
    "critic_lr": 2e-3,
    "tau": 0.1,
    "piece_steps": 240,
}
_AS_A_TEAM = {"value_rescaling": False, "steps_per_update": 32, "tau": 0.02}
_R2D2 = {
    "network": "gru",
    "num_envs": 16,
    "n_step": 5,
    "discount": 0.997,
    "prioritized": True,
    "priority_exponent": 0.9,
    "importance_exponent": 0.6,
    "reward_input": True,
    "replay_size": 100_000,
    "epsilon_steps": 20_000,
    "epsilon_final": 0.03,
}
_LONG_PIECES = {"piece_steps": LONGEST_PIECE}  # only an episode's first piece has its novelty refreshed
_AGENT57 = _LONG_PIECES | {"exploration": "NGU+EG", "ro": 0.3, "normalize_intrinsic": False, "arms": 8}
# Falling rates make the greedy policy steadier.
_IN_OTHER_GAMES = {"lr_decay_steps": None, "lr_final_share": 0.2}
_IN_HFO = {"reward_input": False, "num_envs": 64, "steps_per_update": 256, "replay_size": 200_000}
_APEX_ACTORS_SHARE = 2  # of the learner's own steps

# The papers' settings, with a batch that a CPU can take.
_IMAGES = {"gru_size": 128}
_IMAGE_SEQUENCES = {
    "batch_size": 8,
    "steps_per_update": 128,
    "burn_in_length": 40,
    "lr_decay_steps": 0,
    "tau": 0.02,
    "eval_every": 100_000,
    "eval_episodes": 8,
    "piece_steps": 480,
    "actor_steps_per_update": 128 * _APEX_ACTORS_SHARE,
    "send_steps": 256,
}
_R2D2_IMAGES = {"network": "gru", "num_envs": 8}  # or the default for images, cnn, would win
_DIAGNOSTIC_STEPS = {"cue-recall": 30_000, "deep-sea": 200_000}


def remembers(given: Mapping[str, Any]) -> bool:
    return bool(given.get("gru_size")) or given.get("network") == "gru" or given.get("algorithm") in RECURRENT


def memory_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    algorithm = given.get("algorithm")
    if not remembers(given):
        return {}
    if algorithm in PPO_FORMS:
        return _ANY | _PPO | (_PPO_IN_AN_ENV if given.get("env") else {})
    if algorithm not in (*TEAM_VALUE_BASED, *RECURRENT):  # a user's, or one that will be refused
        return dict(_ANY)
    own = _AS_A_TEAM if algorithm in TEAM_VALUE_BASED else _R2D2 | (_AGENT57 if algorithm == "agent57" else {})
    defaults: dict[str, Any] = _ANY | _ON_SEQUENCES | own
    defaults |= _IN_HFO if given.get("game", HFO) == HFO and not given.get("env") else _IN_OTHER_GAMES
    return defaults | {"actor_steps_per_update": _APEX_ACTORS_SHARE * defaults["steps_per_update"]}


def memory_image_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """These override `memory_defaults` and the defaults for images."""
    algorithm = given.get("algorithm")
    if not remembers(given):
        return {}
    if algorithm in PPO_FORMS:
        return _IMAGES
    own = _R2D2_IMAGES if algorithm in RECURRENT else {}
    return _IMAGES | _IMAGE_SEQUENCES | own | ({"arms": 32} | _LONG_PIECES if algorithm == "agent57" else {})


def memory_steps(settings: Mapping[str, Any]) -> int | None:
    """The length of a run in a diagnostic game, if that takes longer than others do."""
    return _DIAGNOSTIC_STEPS.get(settings["game"], 30_000 if remembers(settings) else None)
