"""Sets of defaults. A run stores every value that it used, so changing one here changes no stored run.

Defaults follow from the task (game, scenario, who learns, feature and action sets, reward, back end), the algorithm,
its memory and topology, and a warm start. No other option may move one.
"""

from collections.abc import Mapping
from typing import Any

from hfo_marl.config.algorithms import PPO_FORMS, TEAM_VALUE_BASED, VALUE_BASED
from hfo_marl.config.env_defaults import env_defaults, image_defaults
from hfo_marl.config.memory_defaults import memory_defaults, memory_image_defaults, memory_steps, remembers
from hfo_marl.config.memory_options import MemoryOptions
from hfo_marl.config.options import LONGEST_PIECE
from hfo_marl.config.sources import Sourced
from hfo_marl.game.scenario import named_settings
from hfo_marl.specs import HFO

KAZ = "pettingzoo.butterfly.knights_archers_zombies_v11:parallel_env"
NAMED: dict[str, dict[str, Any]] = {
    # The set-up that most multi-agent work on HFO has used.
    "classic": {
        "scenario": "2v0",
        "frames_per_trial": 100,
        "num_envs": 1,
        "algorithm": "paddpg",
        "inputs": "raw",
        "hidden": (1024, 512, 256, 128),
        "warmup_steps": 1000,
        "update_after_episode": True,
        "steps_per_update": 10,
        "batch_size": 64,
        "replay_size": 500_000,
        "discount": 0.99,
        "n_step": 1,
        "beta": 0.2,
        "tau": 1e-4,
        "actor_lr": 1e-3,
        "critic_lr": 1e-3,
        "lr_decay_steps": 0,
        "max_grad_norm": 10,
        "exploration": "RND",
        "ro": 1,
        "explorer": "none",
        "normalize_intrinsic": False,
        "refresh_intrinsic": False,
        "eval_every": 50_000,
        "log_every": 1000,
        "log_steps": True,
        "max_episodes": 500_000,
    },
    # Knights Archers Zombies as it comes. Falling rates make the greedy policy steadier.
    "kaz-vectors": {
        "env": KAZ,
        "algorithm": "ppo",
        "steps_per_update": 2048,
        "entropy_weight": 0.005,
        "lr_decay_steps": None,
        "lr_final_share": 0.1,
        "eval_every": 80_000,
        "eval_episodes": 16,
        "max_steps": 2_000_000,
    },
    # The same on its images, which take so long to draw that evaluations must be few.
    "kaz-pixels": {
        "env": KAZ,
        "env_args": {"num_archers": 2, "num_knights": 2, "obs_method": "image"},
        "frame_size": 84,
        "grayscale": True,
        "frame_stack": 3,
        "one_group": True,
        "network": "cnn",
        "num_envs": 8,
        "eval_every": 40_000,
        "eval_episodes": 8,
        "max_steps": 300_000,
    },
}

# A quick actor runs into its bounds before the critic knows anything.
_BOUNDED_ACTOR = {"beta": 0.2, "n_step": 3, "discount": 0.97, "tau": 0.02, "actor_lr": 1e-4}
# PPO explores by sampling its own policy, and can learn from no other.
_ON_POLICY = {
    "discount": 0.98,
    "max_grad_norm": 1,
    "warmup_steps": 0,
    "epsilon_start": 0,
    "epsilon_final": 0,
    "explorer": "none",
}
_VALUE_BASED = {
    "beta": 0,
    "n_step": 5,
    "discount": 0.99,
    "critic_lr": 1e-3,
    "epsilon_final": 0.03,
    "share_weights": True,
}
_EPISODE_PPO = "ppo --whole-episodes"
OFF_POLICY = "off-policy"  # stands for a user's algorithm that builds on none of ours
_BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "paddpg": _BOUNDED_ACTOR | {"epsilon_steps": 200_000},
    "mpdqn": _BOUNDED_ACTOR,
    **dict.fromkeys(VALUE_BASED, _VALUE_BASED),
    # It uses every step that it is given, so ranks with one set of weights would do the same work twice.
    _EPISODE_PPO: _ON_POLICY
    | {"steps_per_update": 16_384, "num_envs": 128, "actor_lr": 1e-3, "critic_lr": 1e-3, "share_experience": False},
    "ppo": _ON_POLICY
    | {
        "num_envs": 1024,
        "steps_per_update": 32_768,
        "epochs": 1,
        "minibatches": 16,
        "share_weights": True,
        "eval_every": 1_000_000,
        "log_every": 100_000,
    },
}

_WINDOW = {name: getattr(MemoryOptions, name) for name in ("burn_in_length", "sequence_length")}  # a piece holds one
_USUAL_STEPS = 3_600_000
# The learner is the bottleneck, and pays for each piece that it takes in.
_APEX = {"prioritized": True, "piece_steps": LONGEST_PIECE}
# A server plays a thousand times slower than the simulator: make more of each step, and evaluate less.
_ON_A_SERVER = {
    "num_envs": 1,
    "steps_per_update": 2,
    "warmup_steps": 1000,
    "epsilon_steps": 10_000,
    "max_steps": 400_000,
    "eval_every": 50_000,
    "eval_episodes": 50,
    "log_every": 1000,
    "send_steps": 64,
}
_PPO_ON_A_SERVER = {
    "steps_per_update": 4096,
    "epochs": 3,
    "minibatches": 16,
    "warmup_steps": 0,
    "actor_lr": 1e-3,
    "critic_lr": 1e-3,
}
# With an empty goal, small networks learn soonest. The rest keeps TD3 from shots that are quick but may miss.
_TD3_WITHOUT_DEFENDERS = {
    "hidden": (64, 64),
    "batch_size": 128,
    "discount": 0.998,
    "max_steps": 2_400_000,
    "lr_final_share": 0.1,
    "piece_steps": 32,
    "action_noise": 0.25,
    "actor_noise": 0.2,
    "target_noise": 0.08,
    "policy_average": 0.15,
}
# With so little hurry, a lone attacker lingers by the ball until the episode times out.
_LONE_TD3 = {"discount": 0.99}
# The rare goal must reach far back, and exploration gets no help.
_FOR_A_SPARSE_REWARD = {"discount": 0.99, "n_step": 5, "beta": 0.1, "hold_back": 0}
# Beating a keeper takes a dribble, and the patience for it. Of the ways to learn as a team, shared weights did best.
_AIMING_TEAM = {"kicks": "aimed", "share_weights": True}
_AGAINST_DEFENDERS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("td3", OFF_POLICY), _AIMING_TEAM | {"discount": 0.99, "epsilon_final": 0.03}),
    _EPISODE_PPO: _AIMING_TEAM | {"discount": 0.995, "num_envs": 256, "team_reward": True},
    "ppo": _AIMING_TEAM
    | {
        "discount": 0.995,
        "team_reward": True,
        "num_envs": 512,
        "steps_per_update": 16_384,
        "advantage_share": 0.5,
        "max_steps": 7_000_000,
    },
}
# Self-play and large teams learn for longer, and then do better with larger rollouts and smaller steps.
_LONG_PPO = {
    "num_envs": 1024,
    "steps_per_update": 32_768,
    "minibatches": 24,
    "actor_lr": 7e-4,
    "critic_lr": 1e-3,
    "log_every": 500_000,
}
# With less entropy, attackers settle on one way past `base` and never find another.
_SELF_PLAY = _LONG_PPO | {
    "max_steps": 60_000_000,
    "eval_every": 4_000_000,
    "entropy_weight": 0.03,
    "reward": "possession",
}
_LARGE_TEAM = _LONG_PPO | {"max_steps": 20_000_000, "eval_every": 2_000_000}
# Four attackers must find a way through a back four, where long shots do not work.
_FOUR_ATTACKERS = {"max_steps": 40_000_000, "entropy_weight": 0.02, "reward": "possession", "actor_lr": 1e-3}
_GROW_GOALS = 16
# A trained policy needs no random play, and large steps would undo it.
_FROM_A_TRAINED_POLICY = {"epsilon_start": 0.1, "hold_back": 0.3, "actor_lr": 3e-4, "critic_lr": 3e-4}
# Their episodes take a few steps, and a few thousand of those are enough.
_IN_A_DIAGNOSTIC_GAME = {
    "max_steps": 12_000,
    "num_envs": 32,
    "hidden": (32, 32),
    "discount": 0.95,
    "lr_decay_steps": 0,
    "eval_every": 4000,
    "eval_episodes": 200,
    "log_every": 1000,
}
_DIAGNOSING_OFF_POLICY = {
    "batch_size": 64,
    "steps_per_update": 16,
    "warmup_steps": 1000,
    "epsilon_steps": 5000,
    "replay_size": 20_000,
    "actor_lr": 1e-3,
    "tau": 0.05,
}
# A policy that always plays one move could not find the next.
_DIAGNOSING_SELF_PLAY = {"pool_every": 250, "practice_until": 0, "scripted_share": 0, "entropy_weight": 0.2}
_DIAGNOSING_PPO = {"steps_per_update": 512, "epochs": 3, "minibatches": 4, "actor_lr": 3e-3, "critic_lr": 3e-3}


def _has_defenders(given: Mapping[str, Any]) -> bool:
    in_scenario = named_settings(given.get("scenario") or "1v0")["defense_npcs"]
    return bool(given.get("defense_npcs") or given.get("defense_agents") or in_scenario)


def has_large_teams(given: Mapping[str, Any]) -> bool:
    """Whether attackers learn alone on the simulator, at 3v3 or more, with low-level features and actions."""
    named = named_settings(given.get("scenario") or "1v0")
    is_usual = given.get("backend", "builtin") == "builtin" and not given.get("defense_agents")
    is_usual &= given.get("game", HFO) == HFO
    return min(named["offense_agents"], named["defense_npcs"]) >= 3 and is_usual and allows_aimed_kicks(given)


def only_defenders_learn(given: Mapping[str, Any]) -> bool:
    if not given.get("defense_agents") or given.get("offense_agents"):
        return False
    if given.get("scenario") is None or given.get("offense_agents") == 0:
        return True
    return (given.get("offense_npcs") or 0) >= named_settings(given["scenario"])["offense_agents"]


def allows_aimed_kicks(given: Mapping[str, Any]) -> bool:
    levels = {given.get("feature_set", "low"), given.get("action_set", "low")}
    return levels == {"low"} and not only_defenders_learn(given)


def default_algorithm(given: Mapping[str, Any]) -> str:
    is_large = has_large_teams(given) and given.get("topology") != "apex"  # which is for off-policy algorithms
    return "ppo" if given.get("self_play") or given.get("env") or is_large else "td3"


def _in_a_diagnostic_game(given: Mapping[str, Any], algorithm: str, is_ppo: bool) -> dict[str, Any]:
    defaults = _IN_A_DIAGNOSTIC_GAME | (_DIAGNOSING_PPO if is_ppo else _DIAGNOSING_OFF_POLICY)
    if steps := memory_steps(given):
        defaults["max_steps"] = steps
    if algorithm in TEAM_VALUE_BASED:
        defaults["n_step"] = 1  # as in `env_defaults`
    if given.get("self_play"):
        defaults |= _DIAGNOSING_SELF_PLAY | ({"steps_per_update": 128} if is_ppo else {})
    return defaults


def _add_against_defenders(defaults: Sourced, given: Mapping[str, Any], algorithm: str) -> None:
    defaults.add("task (against defenders)", _AGAINST_DEFENDERS.get(algorithm, {}))
    if algorithm == "ppo" and given.get("self_play"):
        defaults.add("task (self-play)", _SELF_PLAY)
    elif algorithm == "ppo" and has_large_teams(given):
        defaults.add("task (large teams)", _LARGE_TEAM | {"grow_goals": 0 if given.get("init_from") else _GROW_GOALS})
        if named_settings(given["scenario"])["offense_agents"] > 3:
            defaults.add("task (four or more attackers)", _FOUR_ATTACKERS)


def defaults_for(given: Mapping[str, Any], image: tuple[int, int, int] | None = None) -> Sourced:
    """The defaults that depend on other options. `given` names built-in classes in place of a user's.

    `image` is the shape of what the agents see in a game of --env, if that is an image.
    """
    defaults, algorithm = Sourced("default", {"max_steps": _USUAL_STEPS}), given.get("algorithm", "td3")
    by_algorithm, is_sparse = f"algorithm ({algorithm})", given.get("reward") == "sparse"
    is_hfo, on_a_server = given.get("game", HFO) == HFO, given.get("backend", "builtin") != "builtin"
    if is_ppo := algorithm in PPO_FORMS:
        defaults.add(by_algorithm, {"central_critic": algorithm == "mappo"})
        algorithm = _EPISODE_PPO if given.get("whole_episodes") else "ppo"
    defaults.add(by_algorithm, _BY_ALGORITHM.get(algorithm, {}))

    if given.get("env"):
        defaults.add("task (--env)", env_defaults("ppo" if is_ppo else algorithm))
    elif not is_hfo:
        defaults.add("task (a diagnostic game)", _in_a_diagnostic_game(given, algorithm, is_ppo))
    elif _has_defenders(given):
        _add_against_defenders(defaults, given, algorithm)
    elif algorithm == "td3" and not on_a_server and not is_sparse:
        defaults.add("task (no defenders)", _TD3_WITHOUT_DEFENDERS)
        if "scenario" in given and named_settings(given["scenario"])["offense_agents"] == 1:
            defaults.add("task (a lone attacker)", _LONE_TD3)
    defaults.add("memory", memory_defaults(given))
    if image:
        defaults.add("task (images)", image_defaults("ppo" if is_ppo else algorithm, image))
        defaults.add("memory (with images)", memory_image_defaults(given))
    if remembers(given) and (piece_steps := defaults.values.get("piece_steps")) and not is_ppo:
        window = sum({**_WINDOW, **defaults.values, **given}[name] for name in _WINDOW)
        defaults.add("memory", {"piece_steps": min(window, LONGEST_PIECE)} if window > piece_steps else {})

    if only_defenders_learn(given):
        defaults.add("task (only defenders learn)", {"feature_set": "high", "action_set": "high"})
    elif algorithm in VALUE_BASED and is_hfo:
        defaults.add(by_algorithm, {"action_set": "high"})  # the others have parameters
    if not allows_aimed_kicks(given):
        defaults.drop("kicks")
    if is_sparse:
        discount = max(defaults.values.get("discount", 0), _FOR_A_SPARSE_REWARD["discount"])
        defaults.add("task (a sparse reward)", _FOR_A_SPARSE_REWARD | {"discount": discount})
    if on_a_server:
        defaults.add("task (on a server)", _ON_A_SERVER | (_PPO_ON_A_SERVER if is_ppo else {}))
    if given.get("topology") == "apex":
        defaults.add("topology (apex)", _APEX)
    if given.get("init_from"):
        lower = _FROM_A_TRAINED_POLICY.items()
        defaults.add("warm start", {name: value for name, value in lower if value < defaults.values.get(name, 1)})
        if algorithm == "ppo" and not _has_defenders(given) and not given.get("env"):
            defaults.add("warm start", {"share_weights": False})  # the policy may have a network for each seat
    return defaults
