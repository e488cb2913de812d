"""The options that no one algorithm owns, and `Config`, which holds a run's values of all options."""

import dataclasses
import functools
from typing import Any, TypeVar

from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config import texts
from hfo_marl.config.declaring import as_field, json_object, optimizer_name, option
from hfo_marl.config.lineup import Lineup
from hfo_marl.game.scenario import ACTION_SETS, FEATURE_SETS
from hfo_marl.game.teams import defense_named, offense_named
from hfo_marl.parts import Hyperparameter
from hfo_marl.specs import HFO

ENV = "env"  # the `game` of a run with --env
_DIAGNOSTIC = "delayed-reward masked-action dying-seat team-reward two-step cue-recall deep-sea rock-paper-scissors"
# What --game takes, each with its `Task`.
GAMES = {
    HFO: "hfo_marl.tasks.hfo.task:HfoTask",
    ENV: "hfo_marl.tasks.gym.task:EnvTask",
    **dict.fromkeys(_DIAGNOSTIC.split(), "hfo_marl.tasks.diagnostic:DiagnosticTask"),
}
PARTS = ("algorithm", "reward", "intrinsic")  # the options whose classes may declare hyper-parameters
CLASS_OPTIONS = (*PARTS, "network", "optimizer")
HYPERPARAMETERS = "hyperparameters"  # where stored settings have those, apart from the built-in options
BACKENDS = ("builtin", "hfo", "served")
LONGEST_WAIT = 1e6  # seconds; a longer time-out means this one, as it would overflow the libraries' clocks
LONGEST_PIECE = 1000  # steps
RETIRED = ("whole_episodes",)  # what `Config.retired` may hold

Options = TypeVar("Options", bound=type)
# As the class that declares it has it. A subclass's other default holds only for that subclass.
_OF_ALGORITHMS = [
    (name, member)
    for owner in dict.fromkeys(owner for algorithm in ALGORITHMS.values() for owner in reversed(algorithm.__mro__))
    for name, member in vars(owner).items()
    if isinstance(member, Hyperparameter)
]


def _with_the_algorithms_options(group: Options) -> Options:
    """Adds a field for each option that a built-in algorithm declares."""
    for name, hyperparameter in _OF_ALGORITHMS:
        if name in group.__annotations__:
            raise TypeError(f"An algorithm declares '{name}', which is taken. Rename it, or only assign a default.")
        group.__annotations__[name] = hyperparameter.kind
        setattr(group, name, as_field(name, hyperparameter))
    return group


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
    frames_per_trial: int | None = option(None, "Cycles until an episode times out (500); -1 for no limit.", low=-1)
    untouched_time: int | None = option(None, "Cycles that the ball may lie untouched (100); -1 for no limit.", low=-1)
    offense_on_ball: int | None = option(None, "The attacker who starts on the ball; past the team's size, any.")
    ball_x_min: float | None = option(
        None, "The ball's start, from the halfway line (0) to the goal (1).", low=0, high=1
    )
    ball_x_max: float | None = option(None, "See --ball-x-min.", low=0, high=1)
    ball_y_min: float | None = option(None, "The ball's start, between the touchlines (-1 and 1).", low=-1, high=1)
    ball_y_max: float | None = option(None, "See --ball-y-min.", low=-1, high=1)
    deterministic: bool = option(False, "Play without noise.")
    fullstate: bool = option(True, "Show agents the true state. Without it they have the partial view.")
    defense_agents: int | None = option(
        None, "Defenders that learn, on high-level features. They take the place of scripted ones.", low=0, high=11
    )
    agent_play_goalie: bool = option(False, "One of the defenders that learn is the keeper.")
    offense_team: str = option(
        "base",
        "The scripted attackers: base or helios, which are models except on upstream; a real team's FILE.toml; or a "
        "MODEL.npz from fit-team. Of several models, with commas, one is drawn for each episode.",
        parse=offense_named,
    )
    defense_team: str = option(
        "base", "The scripted defenders, likewise, or the rule-based press, mark or tackle.", parse=defense_named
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
class RunOptions:
    """The run"""

    seed: int = option(0, "Decides everything that is random.", low=0)
    game: str = option(
        HFO,
        "--env sets env. Any other is a tiny diagnostic game, which tests one ability of an algorithm.",
        choices=tuple(GAMES),
    )
    backend: str = option(
        "builtin", "The simulator, upstream's server, or the simulator behind a socket.", choices=BACKENDS
    )
    topology: str = option("team", "How further teams of ranks take part.", choices=("team", "apex", "data-parallel"))
    one_process: bool = option(False, "Hold all seats in one process, as a run without torchrun does anyway.")
    num_envs: int = option(256, "Matches that each team plays at once.", low=1, high=65_536)
    init_from: str | None = option(None, "A run, or a shipped policy, whose networks to start from.")
    device: str = option("cpu", "Where the networks learn.", choices=("cpu", "cuda"), resumable=True)
    threads: int = option(1, "Torch's threads per rank.", low=1, high=256, resumable=True)
    max_steps: int | None = option(
        None,
        "Stop at this total of steps, each one cycle of one match. The task sets the default.",
        low=1,
        resumable=True,
    )
    max_episodes: int | None = option(None, "Stop at this total of episodes.", low=1, resumable=True)
    max_seconds: float | None = option(None, "Stop at this total of training time.", low=1e-3, resumable=True)
    stop_when: str | None = option(
        None, "Stop when a logged quantity gets there: 'eval_goal_rate>=0.99'.", parse=texts.condition, resumable=True
    )
    eval_every: int = option(200_000, "Steps between greedy evaluations; 0 for one at the end.", low=0, resumable=True)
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
    shortest_pass: float = option(3.0, "Metres that the ball must travel to a teammate to count.", low=0)
    state_log_size: int = option(0, "Keep this many of the first match's last steps in states.npy.", low=0)
    checkpoint_seconds: float | None = option(
        None, "Time between checkpoints. Default: a minute, or longer if saving is slow.", low=0, resumable=True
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


@dataclasses.dataclass(frozen=True)
@_with_the_algorithms_options
class LearningOptions:
    """Learning. The task and the algorithm change many of these defaults: --dry-run shows those in force."""

    algorithm: str = option(
        "td3",
        "The learner. mappo is ppo with --central-critic, and ippo is ppo without. These need actions without "
        f"parameters: {', '.join(name for name, algorithm in ALGORITHMS.items() if not algorithm.takes_parameters)}.",
        choices=tuple(ALGORITHMS),
        plugin=True,
    )
    reward: str = option(
        "shaped",
        "sparse pays only for how an episode ends. possession is shaped, but a lost ball earns nothing.",
        choices=("shaped", "sparse", "possession"),
        plugin=True,
    )
    share_experience: bool = option(True, "Learn from the teammates' steps too. PPO does so by --share-weights.")
    team_reward: bool = option(False, "Learn from the mean of the team's rewards.")
    share_weights: bool = option(False, "All agents have one set of weights: their ranks average gradients.")
    central_critic: bool = option(
        False,
        "TD3: the critic also sees what teammates saw and did. PPO: it sees the true state, or else what they saw.",
    )
    env_state: bool = option(True, "MAPPO and QMIX read the game's state(), if it has that, and MAPPO the simulator's.")
    inputs: str = option(
        "compact",
        "What networks see: geometry derived from the features and mirrored to one half of the pitch; the same "
        "unmirrored, as a GRU always has it; or the features.",
        choices=("compact", "unmirrored", "raw"),
    )
    kicks: str = option(
        "plain",
        "TD3, PPO: aimed lets the policy choose between a touch, a shot and a pass.",
        choices=("plain", "aimed"),
    )
    hidden: tuple[int, ...] = option((128, 128), "Sizes of the MLP's hidden layers.", parse=texts.layer_sizes)
    batch_size: int = option(256, "Transitions per update, or with memory sequences.", low=1)
    steps_per_update: float = option(64.0, "A team's steps per update.", low=1e-2)
    early_steps: int = option(0, "Until this step, a learner with a replay makes twice as many updates.", low=0)
    update_after_episode: bool = option(False, "Make the updates that are due when an episode ends, not at once.")
    warmup_steps: int = option(10_000, "Steps before learning starts; played at random without --init-from.", low=0)
    discount: float = option(0.985, "Of rewards, per step.", low=0, high=0.9999)
    n_step: int = option(2, "Rewards summed before a target bootstraps.", low=1, high=1000)
    beta: float = option(0.02, "The Monte-Carlo return's share of the critic's target.", low=0, high=1)
    tau: float = option(0.05, "How far the target networks move in one of their updates.", low=1e-9, high=1)
    actor_lr: float = option(2e-3, "The actor's learning rate.", low=0)
    critic_lr: float = option(2e-3, "The critic's learning rate.", low=0)
    lr_decay_steps: int | None = option(
        None, "Steps over which learning rates fall; 0 keeps them constant. Default: --max-steps.", low=0
    )
    lr_decay_episodes: int = option(0, "The same in episodes. With --max-episodes, that is its default.", low=0)
    lr_final_share: float = option(0.05, "The share of the learning rates that is left after that.", low=0, high=1)
    max_grad_norm: float = option(10.0, "Longer gradients are scaled down to this.", low=1e-9)
    replay_size: str = option(
        "400000",
        "Per rank, in transitions (5e5) or in bytes (500MB). PPO sizes its own.",
        parse=texts.transitions_or_bytes,
    )
    prioritized: bool = option(False, "Replay transitions in proportion to their error.")
    priority_exponent: float = option(0.6, "0 is uniform, 1 is fully proportional.", low=0, high=1)
    importance_exponent: float = option(0.4, "1 fully corrects the bias of priorities.", low=0, high=1)
    retention: bool = option(False, "A full replay overwrites an episode with probability exp(-its return).")
    compiled: bool = option(True, "Run networks on compiled CPU kernels instead of plain PyTorch.", resumable=True)
    precision: str = option(
        "float32",
        "Of the built-in networks' products in training. auto is bfloat16 where that is the faster. Weights, sums and "
        "evaluations stay float32.",
        choices=("float32", "bfloat16", "auto"),
        resumable=True,
    )
    network: str = option(
        "mlp",
        "attention looks at the players one by one, and plays any team size. cnn is the default for images. "
        "gru adds memory to mlp, or for images to cnn.",
        choices=("mlp", "attention", "cnn", "gru"),
        plugin=True,
    )
    network_args: str = option("{}", "Keywords for the network's class, as JSON.", parse=json_object)
    optimizer: str = option("adam", "A class of torch.optim by its name, or module:Class.", parse=optimizer_name)
    optimizer_args: str = option("{}", "Keywords for the optimizer's class, as JSON.", parse=json_object)
    policy_average: float = option(
        0.0,
        "Evaluate and save a running mean of the policy's weights, over about this share of the updates so far.",
        low=0,
        high=1,
    )
    piece_steps: int = option(
        LONGEST_PIECE,
        "A longer episode enters the replay in pieces of so many steps, as they are played.",
        low=1,
        high=LONGEST_PIECE,
    )
    grow_goals: int = option(
        0, "A curriculum: a match begins as 2v2, and each side gains a player after so many goals; 0 for none.", low=0
    )

    def replay_rows(self, row_bytes: int, transitions_per_row: int) -> int:
        if (in_bytes := texts.byte_count(self.replay_size)) is not None:
            return in_bytes // row_bytes
        return int(self.replay_size) // transitions_per_row


@dataclasses.dataclass(frozen=True)
class ExplorationOptions:
    """Exploration"""

    exploration: str = option(
        "EG",
        "EG: epsilon-greedy. RND: random network distillation. CE: a forward model's error. "
        "NGU: Never Give Up's novelty.",
        choices=("EG", "RND", "CE", "NGU", "RND+EG", "CE+EG", "NGU+EG"),
    )
    ro: float = option(0.5, "The intrinsic reward's scale.", low=0)
    intrinsic: str | None = option(
        None, "Your own intrinsic reward, in place of the mode's.", choices=("RND", "CE", "NGU"), plugin=True
    )
    epsilon_start: float = option(1.0, "EG: the first probability of a random action.", low=0, high=1)
    epsilon_final: float = option(0.1, "EG: the last one.", low=0, high=1)
    epsilon_steps: int = option(30_000, "EG: the steps between them.", low=1)
    explorer: str = option(
        "mixed",
        "Who learns from the intrinsic reward. mixed: a second policy, from both rewards. intrinsic: a second policy, "
        "from that reward alone. none: the evaluated policy itself.",
        choices=("mixed", "intrinsic", "none"),
    )
    explorer_share: float = option(0.5, "The share of episodes that the second policy plays.", low=0, high=1)
    normalize_intrinsic: bool = option(True, "Standardize the predictor's inputs, and divide its error by the mean.")
    refresh_intrinsic: bool = option(True, "Keep recomputing the intrinsic rewards in the replay.")
    predictor_hidden: tuple[int, ...] = option(
        (128, 128), "RND, CE and NGU: sizes of the predictor's hidden layers.", parse=texts.layer_sizes
    )
    predictor_every: int = option(4, "The agent's updates from a replay, for each of the intrinsic reward.", low=1)
    episodic_novelty: bool = option(True, "NGU: reward what has not been seen in this episode.")
    lifelong_novelty: bool = option(True, "NGU: multiply that by up to 5 where RND is surprised.")

    @property
    def epsilon_greedy(self) -> bool:
        return self.exploration.endswith("EG")

    @property
    def intrinsic_name(self) -> str | None:
        return self.intrinsic or (None if self.exploration == "EG" else self.exploration.removesuffix("+EG"))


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
class SelfPlayOptions:
    """Self-play"""

    self_play: bool = option(False, "Both sides learn, each against a pool of the other's past policies and scripts.")
    pool_size: int = option(10, "The most past policies in each side's pool.", low=1, high=256)
    pool_every: int = option(1_000_000, "Steps of a round, after which each side's policy joins its pool.", low=1)
    latest_share: float = option(0.25, "The share of episodes in which the two learners meet.", low=0, high=1)
    scripted_share: float = option(
        0.4, "The share of the draws from a pool that go evenly to its scripted teams.", low=0, high=1
    )
    practice_until: float = option(
        0.9, "While the attackers score less against base, they meet it more often; 0 for never.", low=0, high=1
    )
    near_starts: float = option(
        0.7, "This x the defenders' win rate is the share of episodes that start near the goal.", low=0, high=1
    )
    rate_near_starts: bool = option(False, "Those episodes count in win rates and ratings too.")
    sharp_defenders: bool = option(
        True, "The INTERCEPT of the defenders' pool cuts a dribbler off. Upstream's, and the learners', does not."
    )
    pfsp_exponent: float = option(
        2.0, "k: an opponent that loses a share p of its games has the weight p x (1 - p)^k.", low=0, high=20
    )
    balance: float = option(
        2.0,
        "b: a learner that beats the other at a rate w has the update share (2 - 2w)^b; 0 for none.",
        low=0,
        high=20,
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
    )
    nested_pictures: bool = option(
        True, "Images in a Dict, a Tuple or a stack of four axes count as images, not as numbers."
    )
    standardize_observations: bool = option(
        True, "Scale a Box's numbers by their running mean and deviation, which the policy keeps."
    )
    mask_method: bool = option(True, "Take masks from the game's action_masks(), if it has that.")
    env_workers: int | None = option(
        None,
        "Processes that play a rank's matches; 0 for the rank's own. Default: the rank's share of the cores.",
        low=0,
        high=1024,
        resumable=True,
    )
    env_timeout: float = option(20.0, "Seconds after which a silent worker counts as hung.", low=0.1, resumable=True)


@dataclasses.dataclass(frozen=True)
class ServerOptions:
    """Servers, for the back ends hfo and served"""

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
    viewer: bool = option(False, "Open upstream's viewer on the first match.", resumable=True)
    game_logs: bool = option(False, "Keep upstream's .rcg and .rcl logs, about 4 kB a step.", resumable=True)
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


@dataclasses.dataclass(frozen=True)
class MemoryOptions:
    """Memory. The game and the algorithm change some of these defaults."""

    gru_size: int = option(
        0, "Units of a GRU on top of any --network; 0 for none. gru, r2d2 and agent57 have 64 or 128.", low=0, high=4096
    )
    reward_input: bool = option(False, "The GRU sees the last reward. r2d2 and agent57 have that, except in HFO.")
    sequence_length: int = option(80, "Steps of a sequence that is learned from.", low=1, high=1000)
    burn_in_length: int = option(
        40, "Earlier steps that bring a replayed sequence's stored memory up to date.", low=0, high=1000
    )
    sequence_period: int | None = option(
        None, "Steps between the starts of replayed sequences. Default: half of their length.", low=1, high=1000
    )
    value_rescaling: bool = option(True, "With sequence replay: learn about the square root of a large value.")


@dataclasses.dataclass(frozen=True)
class Config:
    """All settings of a run, each checked."""

    match: MatchOptions
    run: RunOptions
    learning: LearningOptions
    exploration: ExplorationOptions
    server: ServerOptions
    apex: ApexOptions
    league: SelfPlayOptions
    env: EnvOptions
    memory: MemoryOptions
    hyperparameters: dict[str, Any]  # those of users' classes
    retired: dict[str, Any]  # how a stored run began, where no option says that any more

    @functools.cached_property
    def lineup(self) -> Lineup:
        """Who plays, if the game is HFO."""
        return Lineup.of(self.settings())

    @property
    def eval_backend(self) -> str:
        return self.run.eval_backend or self.run.backend

    def settings(self) -> dict[str, Any]:
        """Every built-in option by name, and the hyper-parameters, if there are any, under HYPERPARAMETERS."""
        built_in = {name: value for group in GROUPS for name, value in vars(getattr(self, group)).items()}
        return built_in | self.retired | ({HYPERPARAMETERS: dict(self.hyperparameters)} if self.hyperparameters else {})


GROUPS: dict[str, Any] = {
    field.name: field.type for field in dataclasses.fields(Config) if dataclasses.is_dataclass(field.type)
}
FIELDS = {field.name: field for group in GROUPS.values() for field in dataclasses.fields(group)}
assert len(FIELDS) == sum(len(dataclasses.fields(group)) for group in GROUPS.values()), "two options have one name"


def names_in(group: type, but: str = "") -> str:
    """The names of a group's options, with spaces between them."""
    return " ".join(field.name for field in dataclasses.fields(group) if field.name != but)
