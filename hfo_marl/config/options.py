"""Every training option, once. `settings.py` fills them in from presets, files and flags."""

import dataclasses
from typing import Any

from hfo_marl.config import texts
from hfo_marl.config.algorithms import PPO_FORMS, VALUE_BASED
from hfo_marl.config.declaring import json_object, optimizer_name, option
from hfo_marl.config.env_options import EnvOptions
from hfo_marl.config.memory_options import MemoryOptions
from hfo_marl.config.server_options import ServerOptions
from hfo_marl.game.rules import DEFENSE, OFFENSE
from hfo_marl.game.scenario import ACTION_SETS, FEATURE_SETS, TEAMS, Scenario, match_settings
from hfo_marl.specs import HFO

TWO_SIDED_GAME = "rock-paper-scissors"
GAMES = (
    HFO,
    "delayed-reward",
    "masked-action",
    "dying-seat",
    "team-reward",
    "two-step",
    "cue-recall",
    "deep-sea",
    TWO_SIDED_GAME,
)
ENV = "env"  # the `game` of a run with --env
PARTS = ("algorithm", "reward", "intrinsic")  # the options whose classes may declare hyper-parameters
CLASS_OPTIONS = (*PARTS, "network", "optimizer")
HYPERPARAMETERS = "hyperparameters"  # where stored settings have those, apart from the built-in options
BACKENDS = ("builtin", "hfo", "served")
LONGEST_WAIT = 1e6  # seconds; a longer time-out means this one, as it would overflow the libraries' clocks
LONGEST_PIECE = 1000  # steps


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
        "base", "The scripted attackers. Except on upstream, helios is a model of that team.", choices=TEAMS
    )
    defense_team: str = option("base", "The scripted defenders, likewise.", choices=TEAMS)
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

    def build(self) -> Scenario:
        given = {key: value for key, value in dataclasses.asdict(self).items() if value is not None}
        # Upstream's low-level features show a defender no other player.
        given["defense_feature_set"] = "high" if self.defense_agents else "low"
        return Scenario(**match_settings(given.pop("scenario"), given))


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """The run"""

    seed: int = option(0, "Decides everything that is random.", low=0)
    game: str = option(
        HFO,
        "--env sets env. Any other is a tiny diagnostic game, which tests one ability of an algorithm.",
        choices=(*GAMES, ENV),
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
        None, "Stop at this total of steps. A step is one cycle of one match.", low=1, resumable=True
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
    shortest_pass: float = option(3.0, "Metres that the ball must travel to a teammate to count.", low=0, before=0.0)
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
class LearningOptions:
    """Learning. The algorithm, the back end, defenders and a preset change some of these defaults."""

    algorithm: str = option(
        "td3",
        "The learner. mappo is ppo with --central-critic, and ippo is ppo without. dqn, vdn, qmix, r2d2 and "
        "agent57 need actions without parameters.",
        choices=("td3", "paddpg", "mpdqn", *PPO_FORMS, *VALUE_BASED),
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
    policy_delay: int = option(2, "TD3: critic updates per actor update.", low=1)
    action_noise: float = option(0.2, "TD3: deviation of the noise on the parameters that are played.", low=0)
    hold_back: float = option(
        0.9,
        "TD3 with aimed kicks: the share of shots and passes that are played as touches, to explore.",
        low=0,
        high=1,
    )
    target_noise: float = option(0.12, "TD3: deviation of the noise that smooths the target.", low=0)
    epochs: int = option(3, "PPO: passes over the new steps in one update.", low=1, high=10_000)
    minibatches: int = option(16, "PPO: gradient steps per pass.", low=1, high=1_000_000)
    clip: float = option(0.2, "PPO: how far a probability ratio may stray from 1.", low=0, high=1)
    gae_lambda: float = option(0.9, "PPO: the decay of generalized advantages.", low=0, high=1)
    entropy_weight: float = option(
        0.005, "PPO: the bonus for the entropy of the kind, or with one kind of its Gaussian.", low=0
    )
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
    actor_noise: float = option(
        0.0, "TD3: deviation of the noise on the vectors that the actor is trained with.", low=0
    )
    policy_average: float = option(
        0.0,
        "Evaluate and save a running mean of the policy's weights, over about this share of the updates so far.",
        low=0,
        high=1,
    )
    advantage_share: float = option(
        1.0,
        "PPO: learn from this share of a rollout's steps. The actor gets those with the largest advantages in size.",
        low=0.01,
        high=1,
    )
    piece_steps: int = option(
        LONGEST_PIECE,
        "A longer episode enters the replay in pieces of so many steps, as they are played.",
        low=1,
        high=LONGEST_PIECE,
    )
    whole_episodes: bool = option(
        False, "PPO: learn from episodes once they have ended, not from rollouts. It is slower."
    )

    grow_goals: int = option(
        0, "A curriculum: a match begins as 2v2, and each side gains a player after so many goals; 0 for none.", low=0
    )
    double_q: bool = option(True, "Q-learning: the online network picks the action that the target network values.")
    dueling: bool = option(True, "Q-learning: Q is the state's value plus the action's advantage.")

    @property
    def is_rollout_ppo(self) -> bool:
        return self.algorithm in PPO_FORMS and not self.whole_episodes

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
    rate_near_starts: bool = option(False, "Those episodes count in win rates and ratings too.", before=True)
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
class Config:
    match: MatchOptions
    run: RunOptions
    learning: LearningOptions
    exploration: ExplorationOptions
    server: ServerOptions
    apex: ApexOptions
    hyperparameters: dict[str, Any] = dataclasses.field(default_factory=dict)  # those of users' classes
    league: SelfPlayOptions = SelfPlayOptions()
    env: EnvOptions = EnvOptions()  # noqa: RUF009
    memory: MemoryOptions = MemoryOptions()  # noqa: RUF009

    def guests(self) -> list[tuple[str, int, str]]:
        """For --opponent and --teammate, if given: the option's name, the side that it plays for, and its value."""
        named = [(role, name) for role in ("opponent", "teammate") if (name := getattr(self.run, role))]
        own = DEFENSE if named and not self.match.build().offense_agents else OFFENSE
        return [(role, own if role == "teammate" else -own, name) for role, name in named]

    def guest_names(self) -> dict[int, str]:
        """By side, without upstream's teams, which stay scripted players."""
        return {side: name for _, side, name in self.guests() if name not in TEAMS}

    @property
    def game_flag(self) -> str:
        """For messages."""
        return f"--env {self.env.env}" if self.env.env else f"--game {self.run.game}"

    @property
    def eval_backend(self) -> str:
        return self.run.eval_backend or self.run.backend

    def settings(self) -> dict[str, Any]:
        """Every built-in option by name, and the hyper-parameters, if there are any, under HYPERPARAMETERS."""
        groups = dataclasses.asdict(self)
        own = {HYPERPARAMETERS: values} if (values := groups.pop(HYPERPARAMETERS)) else {}
        return {name: value for group in groups.values() for name, value in group.items()} | own


GROUPS: dict[str, Any] = {
    field.name: field.type for field in dataclasses.fields(Config) if field.name != HYPERPARAMETERS
}
FIELDS = {field.name: field for group in GROUPS.values() for field in dataclasses.fields(group)}
