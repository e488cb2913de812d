"""Works out what a learner stores, and turns a team's finished episode into that."""

import numpy as np

from hfo_marl.config import Config
from hfo_marl.config.options import LONGEST_PIECE
from hfo_marl.errors import InputError
from hfo_marl.parts import checked_result
from hfo_marl.replay import episodes
from hfo_marl.replay.episodes import Layout
from hfo_marl.replay.rollouts import RolloutPlan
from hfo_marl.replay.stores import StorePlan
from hfo_marl.specs import GameSpec
from hfo_marl.training.modules import AgentModules, action_size, algorithm_of, intrinsic_of, plan_rollouts

AnyPlan = StorePlan | RolloutPlan


def plan_store(config: Config, spec: GameSpec, seats: range) -> AnyPlan:
    """For the learner of one of `weight_sets`."""
    if rollouts := plan_rollouts(config, spec, seats):
        return rollouts
    options, algorithm, intrinsic = config.learning, algorithm_of(config), intrinsic_of(config)
    kind = algorithm.store_class()
    whole_team = options.share_experience or options.central_critic or (intrinsic and intrinsic.sees_teammates)
    stored = range(spec.seats) if whole_team else seats
    # To an on-policy learner, a teammate's steps are of use only if the same weights played them.
    from_all = options.share_experience and (options.share_weights or not kind.on_policy)
    with_teammates = options.central_critic and len(stored) > 1
    layout = Layout(len(stored), spec.team.row_size, action_size(algorithm, spec) or 0, with_teammates)
    piece_steps = LONGEST_PIECE if config.needs_whole_episodes else options.piece_steps
    longest = min(spec.longest_episode or piece_steps, piece_steps)  # each piece is like an episode that timed out
    replay_rows = options.replay_rows(layout.row_bytes, layout.agents)
    capacity = kind.capacity(replay_rows, options.steps_per_update, config.run.num_envs, longest)
    if capacity <= longest:
        raise InputError(
            f"--replay-size {options.replay_size} cannot hold one episode. "
            f"Give at least {(longest + 1) * layout.agents} transitions."
        )
    return StorePlan(
        kind,
        layout,
        stored_seats=slice(stored.start, stored.stop),
        learned_from=[stored.index(seat) for seat in (stored if from_all else seats)],
        capacity=capacity,
        longest_stretch=longest,
        batch_size=options.batch_size,
        n_step=options.n_step,
        discount=options.discount,
        priority_exponents=(options.priority_exponent, options.importance_exponent) if options.prioritized else None,
        retention=options.retention,
    )


def team_rewards(rows: np.ndarray) -> np.ndarray:
    """From the team's rows [step or match, seat, column] to the active seats' mean reward, for each of them."""
    active = 1 - rows[..., episodes.INACTIVE]
    return (rows[..., episodes.REWARD].sum(axis=1) / active.sum(axis=1).clip(min=1))[:, None] * active


def prepared(episode: np.ndarray, modules: AgentModules, plan: StorePlan) -> np.ndarray:
    """From a team's episode [step, seat, column] to a copy of what one learner stores of it, with its returns."""
    layout, stored = plan.layout, episode[:, plan.stored_seats].copy()
    if modules.setup.options.team_reward:
        stored[..., episodes.REWARD] = team_rewards(episode)[:, plan.stored_seats]
    last = stored[-1]
    if last[0, episodes.TRUNCATED]:
        teammates = layout.teammates(stored, np.full(layout.agents, -1), np.arange(layout.agents))
        for agent, mix in zip(modules.agents, modules.mixes, strict=True):
            values = checked_result(agent, "value", agent.value(layout.observations(last), teammates), layout.agents)
            last[:, episodes.TAIL_VALUE + mix.policy] = np.where(last[:, episodes.INACTIVE], 0, values)
    episodes.write_returns(stored, plan.discount)
    return stored
