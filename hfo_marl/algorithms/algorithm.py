"""What an algorithm declares, and the defaults that off-policy algorithms share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from hfo_marl.algorithms.traits import TaskDefaults, when
from hfo_marl.parts import IdleOptions, Part
from hfo_marl.specs import GameSpec

Settings = Mapping[str, Any]  # a run's options by name

OFF_POLICY = (
    when(
        "env",
        num_envs=8,
        batch_size=128,
        steps_per_update=4,
        warmup_steps=2000,
        epsilon_steps=20_000,
        epsilon_final=0.05,
        n_step=3,
        beta=0,
        tau=0.01,
        actor_lr=1e-3,
        critic_lr=1e-3,
        replay_size=200_000,
        piece_steps=128,
        eval_every=10_000,
    ),
    # An update costs tens of times as much, and so would going through the replay again for its intrinsic rewards.
    when("images", batch_size=32, critic_lr=5e-4, replay_size="800MB", epsilon_steps=10_000, refresh_intrinsic=False),
    when("small_images", replay_size=100_000),
    when("diagnostic", batch_size=64, steps_per_update=16, warmup_steps=1000, epsilon_steps=5000),
    when("diagnostic", replay_size=20_000, actor_lr=1e-3, tau=0.05),
)
OFF_POLICY_ACTOR = (*OFF_POLICY, when("env", max_steps=50_000, steps_per_update=2, epsilon_steps=4000))


class Algorithm(Part):
    """The half of an algorithm that needs no torch. `Agent` is a subclass, so a user's one class has both halves.

    Options are declared with `hyperparameter`, and a subclass inherits everything here.
    """

    algorithm_name: ClassVar[str]  # of a built-in one, for --algorithm
    implementation: ClassVar[str] = "hfo_marl.agents.agent:Agent"  # its `Agent`, which is imported only to train
    recurrent_implementation: ClassVar[str | None] = None  # what plays if --network gru asks for memory

    # These three choose its store: rollouts, or a replay of transitions or of sequences, of one seat or of all.
    on_policy: ClassVar[bool] = False
    is_recurrent: ClassVar[bool] = False  # it always has memory
    learns_as_a_team: ClassVar[bool] = False  # a batch has whole steps, with a row for each seat
    couples_agents: ClassVar[bool] = False  # each seat has its own weights, and `update_team` gets all seats' agents
    is_offline: ClassVar[bool] = False  # its replay has --dataset, and nothing that it plays
    learns_from_rewards: ClassVar[bool] = True  # so that those of --dataset must be the run's

    can_centralize: ClassVar[bool] = False  # whether it honours --central-critic
    can_aim: ClassVar[bool] = False  # whether it honours --kicks aimed and planned
    takes_parameters: ClassVar[bool] = True  # whether its actions may have any
    can_branch: ClassVar[bool] = False  # whether it plays a MultiDiscrete with a head for each dimension

    option_defaults: ClassVar[Settings] = {}  # for every task, over `task_defaults`; they add to the parents'
    task_defaults: ClassVar[Sequence[TaskDefaults]] = [  # made by `when`; list the parent's first, to keep them
        *OFF_POLICY_ACTOR,
        # Beating a keeper takes a dribble, and patience. Of the ways to learn as a team, shared weights did best.
        when("defended", discount=0.99, epsilon_final=0.03, share_weights=True),
        when("defended", "low_level", kicks="aimed"),
    ]

    @classmethod
    def team_options(cls) -> dict[str, Any]:
        """What follows from how it learns as a team. These are both defaults and required."""
        if cls.couples_agents:
            return {"share_weights": False, "one_process": True}
        return {"share_weights": True, "share_experience": True} if cls.learns_as_a_team else {}

    @classmethod
    def required_options(cls, settings: Settings) -> dict[str, Any]:
        """The values that some options must have, or else a run is refused. Extend the parent's result."""
        required: dict[str, Any] = {"arms": 1} | cls.team_options()
        if not cls.can_centralize:
            required["central_critic"] = False
        if not cls.can_aim:
            required["kicks"] = "plain"
        if settings["gru_size"] or cls.is_recurrent:  # a replayed sequence needs the memory that it was played with
            required["dataset"] = None
        return required

    @classmethod
    def idle_options(cls, settings: Settings, spec: GameSpec) -> IdleOptions:
        """What it ignores, beside the options that only other algorithms declare. Typing one gives a warning."""
        yield from ()

    @classmethod
    def note_surprises(cls, settings: Settings, typed: Settings) -> None:
        """Logs where an option that was typed does less, or other, than one might think."""

    @classmethod
    def reads_true_state(cls, settings: Settings) -> bool:
        """Whether its batches should have the game's true state, if there is one. By default they have none."""
        return False
