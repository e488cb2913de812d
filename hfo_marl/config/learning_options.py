"""The options that say how agents learn, with those that the built-in algorithms declare."""

import dataclasses
from typing import TypeVar

from hfo_marl.algorithms import ALGORITHMS
from hfo_marl.config import texts
from hfo_marl.config.declaring import as_field, json_object, optimizer_name, option
from hfo_marl.parts import Hyperparameter

LONGEST_PIECE = 1000  # steps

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
        "sparse pays only for how an episode ends. possession is shaped, but a lost ball earns nothing. passing pays "
        "all attackers for the ball's progress, and more if a pass makes it.",
        choices=("shaped", "sparse", "possession", "passing"),
        plugin=True,
    )
    share_experience: bool = option(True, "Learn from the teammates' steps too. PPO does so by --share-weights.")
    team_reward: bool = option(False, "Learn from the mean of the team's rewards.")
    share_weights: bool = option(False, "All agents have one set of weights: their ranks average gradients.")
    central_critic: bool = option(
        False,
        "TD3: the critic also sees what teammates saw and did. PPO: it sees the true state, or else what they saw.",
    )
    env_state: bool = option(
        True, "MAPPO and QMIX read the game's state(), if that has up to 4,096 numbers, and MAPPO the simulator's."
    )
    inputs: str = option(
        "compact",
        "What networks see: geometry derived from the features and mirrored to one half of the pitch; the same "
        "unmirrored, as a GRU always has it; or the features.",
        choices=("compact", "unmirrored", "raw"),
    )
    kicks: str = option(
        "plain",
        "TD3, PPO: aimed lets the policy choose between a touch, a shot and a pass. planned also finds the best shot, "
        "the best passes and the run to the ball, and shows them to the networks.",
        choices=("plain", "aimed", "planned"),
    )
    head: str | None = option(
        None,
        "What bc clones into. Default: the head of TD3 and PPO. Any run also takes it to name a stored policy's class.",
        choices=("values", "scores-and-parameters", "multi-pass"),
        plugin=True,
    )
    hidden: tuple[int, ...] = option((128, 128), "Sizes of the MLP's hidden layers.", parse=texts.layer_sizes)
    batch_size: int = option(256, "Transitions per update, or with memory sequences.", low=1)
    steps_per_update: float = option(64.0, "A team's steps per update.", low=1e-2)
    early_steps: int = option(0, "Until this step, a learner with a replay makes twice as many updates.", low=0)
    update_after_episode: bool = option(False, "Make the updates that are due when an episode ends, not at once.")
    warmup_steps: int = option(10_000, "Steps before learning starts; played at random without --init-from.", low=0)
    critic_warmup_steps: int = option(
        10_000,
        "If --init-from has no critic for the algorithm: the steps that one learns from before the actor moves.",
        low=0,
    )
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
    compiled: bool = option(
        True, "Run networks on compiled CPU kernels, which give no second derivatives.", resumable=True
    )
    precision: str = option(
        "float32",
        "Of the built-in networks' products in training. Weights, sums, a GRU's cell and evaluations stay float32. "
        "auto is bfloat16 on AMD's processors from Zen 4 on, and a resumed run keeps what it came to. Other processors "
        "emulate bfloat16, slowly.",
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
    optimizer: str = option(
        "adam", "A class of torch.optim by its name, or module:Class. It must need no closure.", parse=optimizer_name
    )
    optimizer_args: str = option("{}", "Keywords for the optimizer's class, as JSON.", parse=json_object)
    policy_average: float = option(
        0.0,
        "Evaluate and save a running mean of the policy's weights, over about this share of the updates so far. It "
        "has no effect on learning.",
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
        0,
        "A curriculum: a match begins as 2v2, and each side gains a player after so many goals; 0 for none. 16 helps "
        "large teams without planned kicks. Evaluations play the whole scenario.",
        low=0,
    )

    def replay_rows(self, row_bytes: int, transitions_per_row: int) -> int:
        if (in_bytes := texts.byte_count(self.replay_size)) is not None:
            return in_bytes // row_bytes
        return int(self.replay_size) // transitions_per_row


@dataclasses.dataclass(frozen=True)
class ExplorationOptions:
    """Exploration. The task changes some of these defaults too."""

    exploration: str = option(
        "EG",
        "EG: epsilon-greedy. RND: random network distillation. CE: a forward model's error. "
        "NGU: Never Give Up's novelty.",
        choices=("EG", "RND", "CE", "NGU", "RND+EG", "CE+EG", "NGU+EG"),
    )
    ro: float = option(0.5, "The intrinsic reward's weight, rho.", low=0)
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
    predictor_every: int = option(4, "The predictor learns once in so many of the agent's updates.", low=1)
    episodic_novelty: bool = option(True, "NGU: reward what has not been seen in this episode.")
    lifelong_novelty: bool = option(True, "NGU: multiply that by up to 5 where RND is surprised.")

    @property
    def epsilon_greedy(self) -> bool:
        return self.exploration.endswith("EG")

    @property
    def reported_mode(self) -> str:
        """Reports must not name a mode's reward where --intrinsic has replaced it."""
        return "EG" if self.intrinsic and self.epsilon_greedy else self.exploration

    @property
    def intrinsic_name(self) -> str | None:
        return self.intrinsic or (None if self.exploration == "EG" else self.exploration.removesuffix("+EG"))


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
        0.7, "The share of episodes that start near the goal, if the defenders always win.", low=0, high=1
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
