"""Trains the shipped teams again: `train_shipped_teams.py FOLDER [NAME...]`.

Whatever FOLDER already has is not done again, so copies for teams that share no stage can run side by side. The teams
go to FOLDER/NAME.npz. To ship one, copy it to hfo_marl/pretrained. `4v5` needs upstream (HFO_HOME).
"""

import dataclasses
import subprocess
import sys
from pathlib import Path

import hfo_marl
from hfo_marl.runs.folder import RunFolder
from hfo_marl.runs.team_policy import TeamPolicy

# Below 3v3 these are not the defaults.
PLANNED = "--algorithm ppo --kicks planned --reward passing --gae-lambda 0.8 --eval-every 2e6 --eval-episodes 3000"
MODELS = "--defense-team base,helios,wrighteagle"
DEFENDERS = "--algorithm ppo --entropy-weight 0.02 --gae-lambda 0.8 --eval-every 2e6 --eval-episodes 1000"
# The models of Helios and `base` try no long shots, so defenders that meet only them leave the goal open to those.
# Defenders that begin against `varied` let in nearly everything, and never learn to reach the ball.
FIRST = f"{DEFENDERS} --agent-play-goalie --action-set low --offense-team helios,base --max-steps 8e6"
VARIED = f"{DEFENDERS} --offense-team varied --actor-lr 1.5e-3 --critic-lr 2e-3"
GROWN = "--actor-lr 1.5e-3 --critic-lr 2e-3 --discount 0.997"
POLISHED = "--actor-lr 1e-3 --critic-lr 2e-3 --discount 0.997 --eval-every 3e6"
BASE_TWICE = "--scenario 3v3 --defense-team base,base,helios,wrighteagle"
LARGE_TD3 = f"--config {Path(__file__).with_name('large_td3.toml')}"
# Each stage's command. A name in braces is an earlier stage's folder.
STAGES = {
    "1v1-train": f"train --scenario 1v1 {PLANNED} {MODELS} --max-steps 1.2e7 --seed 1",
    "2v2-train": f"train --scenario 2v2 {PLANNED} {MODELS} --max-steps 2e7 --seed 1",
    "3v3-grown": f"train --scenario 3v3 --init-from {{2v2-train}} {GROWN} --max-steps 1.5e7 --seed 1",
    "3v3-polished": f"train --init-from {{3v3-grown}} {POLISHED} {BASE_TWICE} --max-steps 1.5e7 --seed 1",
    "3v3-train": "train --scenario 3v3 --seed 1",
    "4v5-train": """train --scenario 4v5 --init-from {3v3-train} --actor-lr 1.5e-3 --critic-lr 2e-3 --max-steps 3e7
        --seed 1""",
    # The shipped model of Helios marks too loosely at 4v5.
    "4v5-helios": """adapt {4v5-train} --defense-team helios --rounds 5 --round-episodes 250 --fit-updates 4000
        --eval-episodes 20 --servers 1 --actor-lr 1e-3 --critic-lr 2e-3 --discount 0.997 --seed 1""",
    "4v5-polished": f"""train --init-from {{4v5-helios}} {POLISHED} --max-steps 1.8e7 --seed 1
        --defense-team {{4v5-helios}}/defense_team.npz,{{4v5-helios}}/defense_team.npz,base,wrighteagle""",
    "2v2-defense-first": f"train --offense-npcs 2 --defense-agents 2 {FIRST} --seed 100",
    "2v2-defense-train": f"train --init-from {{2v2-defense-first}} {VARIED} --max-steps 2e7 --seed 1",
    # From scratch, three defenders learn to tackle the model's dribbler, and the real Helios slips past them.
    "3v3-defense-grown": f"""train --init-from {{2v2-defense-train}} --offense-npcs 3 --defense-agents 3
        --agent-play-goalie {VARIED} --max-steps 1.6e7 --seed 1""",
    "1v0-train": f"train --scenario 1v0 {LARGE_TD3}",
    "2v0-train": f"train {LARGE_TD3}",
    "1v1-near-train": "train --scenario 1v1-near",
    "2v1-near-train": """train --scenario 2v1-near --init-from {1v1-near-train} --discount 0.995 --max-steps 1.2e6
        --eval-every 1e5""",
}
# Each team's last stage, and whom it meets unless another opponent is named.
TEAMS = {
    "1v1": ("1v1-train", "base"),
    "2v2": ("2v2-train", "helios"),
    "3v3": ("3v3-polished", "base"),
    "4v5": ("4v5-polished", "base"),
    "2v2-defense": ("2v2-defense-train", "helios"),
    "3v3-defense": ("3v3-defense-grown", "helios"),
    **{name: (f"{name}-train", "base") for name in ("1v0", "2v0", "1v1-near", "2v1-near")},
}


def trained(stage):
    """Its folder, after the stages that it starts from."""
    folder, words = home / stage, STAGES[stage].split()
    if not RunFolder(folder).result.exists():
        earlier = {name: trained(name) for name in STAGES if f"{{{name}}}" in STAGES[stage]}
        words = [word.format(**earlier) for word in words]
        words += ["--one-process", "--run-dir", str(folder), *["--resume"] * folder.exists()]
        subprocess.run([sys.executable, "-m", "hfo_marl.cli", *words], check=True)
    return folder


def saved(name):
    """Its file. The settings in it name no file of this machine."""
    stage, opponent = TEAMS[name]
    # 4v5's rate against its hardest opponent stays level, while those against the others rise.
    team = hfo_marl.load_policy(trained(stage), policy="last" if name == "4v5" else "best")
    meets = {"defense_team" if team.scenario.offense_agents else "offense_team": opponent}
    about = team.about | {"settings": team.about["settings"] | meets | {"init_from": None, "eval_backend": "builtin"}}
    TeamPolicy(dataclasses.replace(team.scenario, **meets), team.networks, about).save(path := home / f"{name}.npz")
    return path


home = Path(sys.argv[1])
for name in sys.argv[2:] or TEAMS:
    print(f"Wrote {saved(name)}", flush=True)
