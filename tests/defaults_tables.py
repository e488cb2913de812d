"""Works out the tables of docs/defaults.md as training does. `python tests/defaults_tables.py` prints them."""

from hfo_marl.config.declaring import as_text, flag
from hfo_marl.config.requests import parse_request
from hfo_marl.tasks.task import task_for
from hfo_marl.training.checks.idle_options import idle_options, reasons_by_option
from hfo_marl.training.launcher import ranks_for
from hfo_marl.training.planning.resolve import config_for

OPTIONS = """max_steps num_envs eval_every eval_episodes action_set kicks reward team_reward share_weights
    hidden discount actor_lr critic_lr lr_final_share max_grad_norm steps_per_update early_steps batch_size
    replay_size warmup_steps n_step beta tau piece_steps epsilon_final epsilon_steps action_noise actor_noise
    target_noise hold_back policy_average epochs minibatches advantage_share clip gae_lambda entropy_weight
    grow_goals exploration ro explorer refresh_intrinsic predictor_hidden predictor_every"""
# By heading: the flags that all columns share, and each column's own.
TABLES = {
    "TD3": ("", ["", "--scenario 1v0", "--scenario 2v2", "--reward sparse", "--backend served"]),
    "PPO": (
        "--algorithm ppo",
        ["", "--scenario 2v2", "--scenario 3v3", "--self-play", "--backend served"],
    ),
    "Other algorithms": (
        "--scenario 2v2",
        [f"--algorithm {name}" for name in ("paddpg", "mpdqn", "dqn", "vdn", "qmix")],
    ),
}


def shown(value):
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if isinstance(value, int | float):
        return f"{value / 1e6:g}M" if value >= 1e6 else f"{value:,g}"
    return as_text(value)


def column(flags):
    """An option that has no effect is blank."""
    given = parse_request(flags.split()).given
    config = config_for(given, ranks_for(given))
    settings, idle = config.settings(), reasons_by_option(idle_options(config, task_for(config)))
    is_idle = {name: name in idle for name in OPTIONS.split()}
    is_idle["kicks"] = settings["action_set"] == "high"
    return {name: "" if is_blank else shown(settings[name]) for name, is_blank in is_idle.items()}


def table(common, variants):
    columns = [column(f"{common} {own}") for own in variants]
    lines = [["Option", *(f"`{own}`" if own else "No further flag" for own in variants)], ["---"] * (len(variants) + 1)]
    for name in OPTIONS.split():
        if set(cells := [own[name] for own in columns]) - {"", "0", "EG"}:
            lines.append([f"`{flag(name)}`", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for heading, (common, variants) in TABLES.items():
        print(f"## {heading}\n\n{table(common, variants)}\n")
