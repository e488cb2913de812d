"""Refuses settings of HFO that do not go together."""

from hfo_marl.config.classes import is_users
from hfo_marl.config.declaring import flag
from hfo_marl.config.options import Config
from hfo_marl.config.run_options import ServerOptions
from hfo_marl.errors import InputError
from hfo_marl.tasks.task import RESTART_SECONDS


def check_config(config: Config) -> None:
    run, match = config.run, config.lineup.scenario
    config.lineup.check(config.eval_backend, run.one_process)
    if config.learning.grow_goals and (run.backend != "builtin" or match.defense_agents):
        raise InputError("--grow-goals is for attackers that learn alone, on HFO's simulator. Leave it out.")
    if config.learning.kicks != "plain" and not config.lineup.has_low_level_attackers:
        raise InputError(
            f"--kicks {config.learning.kicks} is for learning attackers with --feature-set low and --action-set "
            "low. Leave it out."
        )
    if run.topology == "apex" and match.offense_agents and match.defense_agents:
        raise InputError("--topology apex trains one side only. Script the other, or use team or data-parallel.")
    if config.memory.reward_input and config.memory.gru_size:
        raise InputError(
            "HFO gives its players no rewards, so a policy cannot count on them. Leave --reward-input out."
        )
    _check_servers(config)
    _check_starts(config)


def _check_starts(config: Config) -> None:
    run = config.run
    for name, backend in (("starts", run.backend), ("eval_starts", config.eval_backend)):
        if getattr(run, name) and backend != "builtin":
            raise InputError(f"{flag(name)} needs the back end builtin: a server lines its players up by itself.")
    if is_users(run.starts) and run.topology == "apex":
        raise InputError("Ape-X's acting ranks keep no checkpoint, so --starts cannot be a class. Use a drill.")
    if run.starts and config.league.self_play and config.league.near_starts:
        raise InputError("--starts and --near-starts both choose where episodes begin. Leave --near-starts out.")


def _check_servers(config: Config) -> None:
    run, server = config.run, config.server
    if run.backend == "builtin" and (server.port is not None or server.host != ServerOptions.host):
        raise InputError("--host and --port join a server. Add --backend hfo or --backend served.")
    if server.port is None and server.host != ServerOptions.host:
        raise InputError("--host needs the running server's --port as well.")
    if run.backend != "builtin" and run.rank_timeout < server.server_timeout + RESTART_SECONDS:
        raise InputError(
            f"--rank-timeout must be at least {RESTART_SECONDS} s more than --server-timeout, or a rank that waits "
            "for a server would be taken for hung. Raise it."
        )
    if server.viewer and (run.backend == "builtin" or server.port is not None):
        raise InputError(
            "--viewer needs --backend hfo or served, and a server that the run starts itself (no --port). "
            "`hfo-marl watch RUN` shows any run."
        )
