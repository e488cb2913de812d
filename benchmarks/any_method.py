"""Demonstrations, the example methods and the field's games: `any_method.py FOLDER CASE [SEED...]`.

The case `helios` needs upstream. Each prints one line for each run.
"""

import sys
from pathlib import Path

import numpy as np

import hfo_marl
from hfo_marl.tasks.gym.making import make_env

sys.path.append(str(Path(__file__).parents[1] / "examples"))

PASSES_HELIOS = "eval_goal_rate>=0.975"  # on the simulator. Helios has 0.962 on upstream
FORAGING = {
    "n_step": 3,
    "tau": 0.03,
    "epsilon_steps": 80_000,
    "num_envs": 32,
    "steps_per_update": 32,
    "batch_size": 256,
}
FORAGING |= {"algorithm": "qmix", "eval_every": 100_000, "eval_episodes": 100}


def report(folder, name, seed, evaluated=None, **options):
    run = hfo_marl.run_training(**options, seed=seed, run_dir=folder / f"{name}-{seed}", quiet=True)
    progress, again = hfo_marl.load_log(run, table="progress"), {"env": options.get("env")}
    again |= {"network": options.get("network"), "seed": 1000 + seed}
    result = hfo_marl.evaluate(run, **again, **(evaluated or {}))
    score = result.get("goal_rate", result["return"])
    print(f"{run.name}: {score:.3f} after {progress['total_steps'][-1]:,.0f} steps, {progress['seconds'][-1]:.0f} s")
    return run


def random_return(name, episodes=1000, **arguments):
    """With the sparse reward, an attacker's is the goal rate."""
    env = make_env(name, "{}") if name else hfo_marl.parallel_env(**arguments, reward="sparse")
    total = 0.0
    for episode in range(episodes):
        _, infos = env.reset(seed=episode)
        ended = False
        while not ended:
            masks = {agent: infos.get(agent, {}).get("action_mask") for agent in env.agents}
            actions = {agent: env.action_space(agent).sample(mask) for agent, mask in masks.items()}
            _, rewards, terminations, truncations, infos = env.step(actions)
            total += sum(rewards.values()) if name else np.mean(list(rewards.values())) > 0
            ended = all(terminations[agent] or truncations[agent] for agent in actions)
    print(f"random play in {name or arguments}: {total / episodes:.3f}")


def helios(folder, seed):
    if not (dataset := folder / "helios.npz").exists():
        played = hfo_marl.evaluate(
            "helios", scenario="2v1", backend="hfo", episodes=5000, seed=1, save_trajectories=dataset
        )
        print(f"Helios: {played['goal_rate']:.3f}")
    upstream = {"backend": "hfo", "episodes": 500}
    if not (clone := folder / "clone-1").exists():
        report(folder, "clone", 1, upstream, scenario="2v1", algorithm="bc", dataset=dataset)
    ppo = {"scenario": "2v1", "algorithm": "ppo", "eval_every": 125_000, "stop_when": PASSES_HELIOS}
    evaluated = upstream if seed == int([*sys.argv[3:], 1][0]) else {}  # the first seed is confirmed there
    report(folder, "held", seed, evaluated, **ppo, init_from=clone, clone_weight=0.03, clone_steps=500_000)
    report(folder, "free", seed, evaluated, **ppo, init_from=clone)
    report(folder, "scratch", seed, evaluated, **ppo)


def shipped(folder, seed):
    for team in ("2v0", "2v2"):
        played = hfo_marl.evaluate(
            team, episodes=2000, seed=seed, save_trajectories=(dataset := folder / f"{team}.npz")
        )
        print(f"{team}: {played['goal_rate']:.3f}")
        match = {"scenario": team, "defense_team": hfo_marl.load_policy(team).scenario.defense_team}
        report(folder, f"clone-{team}", seed, {"episodes": 2000}, **match, algorithm="bc", dataset=dataset)


def examples(folder, seed):
    report(folder, "sac", seed, scenario="1v0", algorithm="hybrid_sac:HybridSac")
    report(folder, "qr-dqn", seed, scenario="2v1", algorithm="qr_dqn:QrDqn")
    talking = {"algorithm": "commnet:TalkingTeam", "network": "commnet:CommNet"}
    report(folder, "commnet", seed, scenario="2v1", **talking, max_steps=4_000_000)
    report(folder, "happo", seed, scenario="2v1", algorithm="happo")
    for action_set in ("low", "high"):
        random_return(None, scenario="2v1", action_set=action_set)


def ledges(folder, seed):
    for algorithm in ("td3", "mpdqn", "ppo"):
        report(folder, f"ledges-{algorithm}", seed, env="ledges:Ledges", algorithm=algorithm, env_workers=0)
    random_return("ledges:Ledges")


def foraging(folder, seed):
    game = "lbforaging:Foraging-5x5-2p-2f-v3"
    report(folder, "foraging", seed, {"episodes": 500}, env=game, **FORAGING, max_steps=600_000, env_workers=0)
    random_return(game)


if __name__ == "__main__":
    case = {function.__name__: function for function in (helios, shipped, examples, ledges, foraging)}[sys.argv[2]]
    for seed in map(int, sys.argv[3:] or ["1"]):
        case(Path(sys.argv[1]), seed)
