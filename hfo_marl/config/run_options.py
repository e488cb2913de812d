"""The options that say how a run is carried out: its limits, logs, ranks and servers."""

import dataclasses

from hfo_marl.config import texts
from hfo_marl.config.declaring import option
from hfo_marl.specs import HFO

ENV = "env"  # the `game` of a run with --env
_DIAGNOSTIC = """
    delayed-reward masked-action dying-seat team-reward two-step teammate-cue cue-recall deep-sea rock-paper-scissors
"""
# What --game takes, each with its `Task`.
GAMES = {
    HFO: "hfo_marl.tasks.hfo.task:HfoTask",
    ENV: "hfo_marl.tasks.gym.task:EnvTask",
    **dict.fromkeys(_DIAGNOSTIC.split(), "hfo_marl.tasks.diagnostic:DiagnosticTask"),
}
BACKENDS = ("builtin", "hfo", "served")
LONGEST_WAIT = 1e6  # seconds; a longer time-out means this one, as it would overflow the libraries' clocks


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """The run"""

    seed: int = option(0, "Decides everything that is random.", low=0)
    game: str = option(
        HFO,
        "A tiny diagnostic game, which tests one ability of an algorithm. With --env it is env.",
        choices=tuple(GAMES),
    )
    backend: str = option(
        "builtin", "The simulator, upstream's server, or the simulator behind a socket.", choices=BACKENDS
    )
    topology: str = option("team", "How further teams of ranks take part.", choices=("team", "apex", "data-parallel"))
    one_process: bool = option(False, "Hold all seats in one process, as `python -m hfo_marl.train` does anyway.")
    num_envs: int = option(256, "Matches that each team of ranks plays at once.", low=1, high=65_536)
    init_from: str | None = option(None, "A run, or a shipped policy, whose networks to start from.")
    dataset: str | None = option(None, "A file of --save-trajectories, which bc clones, and which fills any replay.")
    device: str = option("cpu", "Where the networks learn.", choices=("cpu", "cuda"), resumable=True)
    threads: int = option(1, "Torch's threads per rank.", low=1, high=256, resumable=True)
    max_steps: int | None = option(
        None,
        "Stop at this total of steps, over all matches. The task sets the default, which any other limit replaces.",
        low=1,
        resumable=True,
    )
    max_episodes: int | None = option(None, "Stop at this total of episodes.", low=1, resumable=True)
    max_seconds: float | None = option(None, "Stop at this total of training time.", low=1e-3, resumable=True)
    stop_when: str | None = option(
        None, "Stop when a logged quantity gets there: 'eval_goal_rate>=0.99'.", parse=texts.condition, resumable=True
    )
    eval_every: int = option(
        200_000,
        "Steps between evaluations; 0 for one at the end. Two more come in the first interval.",
        low=0,
        resumable=True,
    )
    eval_episodes: int = option(2000, "Episodes of an evaluation.", low=1, resumable=True)
    eval_backend: str | None = option(
        None, "Where evaluations are played. Default: the back end, or builtin with --port.", choices=BACKENDS
    )
    snapshot_every: int = option(
        0, "Steps between policies that are kept by their step; 0 for none.", low=0, resumable=True
    )
    log_every: int = option(20_000, "Steps between rows of progress.npy and TensorBoard.", low=1, resumable=True)
    log_steps: bool = option(
        False, "Log all of the first match's steps in states.npy. TensorBoard gets their rewards, and each episode."
    )
    shortest_pass: float = option(3.0, "Metres that the ball must travel to a teammate to count as a pass.", low=0)
    state_log_size: int = option(0, "Keep this many of the first match's last steps in states.npy.", low=0)
    checkpoint_seconds: float | None = option(
        None, "Time between checkpoints. Default: a minute, or 60 times as long as saving takes.", low=0, resumable=True
    )
    keep_checkpoints: int = option(2, "How many of the newest checkpoints are kept.", low=2, resumable=True)
    rank_timeout: float = option(40.0, "Seconds after which a silent rank counts as hung.", low=3, resumable=True)
    opponent: str | None = option(
        None,
        "A run or a shipped policy that replaces the other side's scripted team; or base, helios, press, mark, tackle.",
    )
    teammate: str | None = option(
        None,
        "A run or a shipped policy that takes one place in the team, or the scripted ones'; or base, helios, frozen.",
    )
    starts: str | None = option(
        None,
        "Where episodes begin, on the simulator: corner, penalty, breakaway, lost-ball, a FILE.toml of regions, or "
        "your module:Class. Default: where upstream begins them.",
        parse=texts.starts_name,
    )
    eval_starts: str | None = option(None, "Likewise for a run's evaluations.", parse=texts.starts_name)


@dataclasses.dataclass(frozen=True)
class ApexOptions:
    """Ape-X, for --topology apex"""

    alpha: float = option(3.0, "Acting team i of K has epsilon 0.4^(1 + alpha i / (K - 1)).", low=0, resumable=True)
    actor_steps_per_update: float = option(
        128.0,
        "The replay ratio: all acting teams together are held to so many steps per update.",
        low=1e-2,
        resumable=True,
    )
    send_steps: int = option(
        2048, "An acting team sends its episodes when they have so many steps.", low=1, resumable=True
    )


@dataclasses.dataclass(frozen=True)
class ServerOptions:
    """Servers, for the back ends hfo and served, and game logs"""

    host: str = option("127.0.0.1", "The host of a running server.", resumable=True)
    port: int | None = option(
        None,
        "Join a running server instead of starting one. Further matches join every third port after it.",
        low=1,
        high=65_533,
        resumable=True,
    )
    open_ports: bool = option(
        False,
        "Start upstream's server without a private network. It then listens on every interface, with no password.",
        resumable=True,
    )
    viewer: bool = option(False, "Open the server's viewer on the first match, in real time.", resumable=True)
    game_logs: bool = option(
        False, "Keep .rcg and .rcl logs of each server, or of the simulator's first match.", resumable=True
    )
    server_restarts: int | None = option(
        None,
        "How often servers may be lost before the run stops. Default: any number, while they still finish episodes.",
        low=0,
        resumable=True,
    )
    server_timeout: float = option(15.0, "Seconds after which a silent server counts as hung.", low=1, resumable=True)

    def for_evaluation(self) -> "ServerOptions":
        """A run's evaluations start a plain server of their own."""
        return dataclasses.replace(self, host=ServerOptions.host, port=None, viewer=False, game_logs=False)
