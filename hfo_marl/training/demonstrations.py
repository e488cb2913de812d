"""Turns --dataset into episodes for a replay, as if the run's agents had played them."""

from collections.abc import Iterator

import numpy as np

from hfo_marl.agents.acting.team_encoder import TeamEncoder
from hfo_marl.agents.agent import Agent
from hfo_marl.agents.registry import agent_class
from hfo_marl.config import Config
from hfo_marl.errors import InputError
from hfo_marl.parts import checked_result
from hfo_marl.replay import episodes
from hfo_marl.replay.stores import StorePlan
from hfo_marl.replay.unfinished import UnfinishedImages
from hfo_marl.runs.datasets import Dataset, read_dataset
from hfo_marl.tasks.task import Task
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.layouts import AnyPlan, action_size, frames_of


def check_dataset(config: Config, task: Task, plans: list[AnyPlan]) -> None:
    """Refuses a dataset that a new run could not learn from."""
    agent, learning = agent_class(config), config.learning
    if not config.run.dataset:
        if agent.is_offline:
            raise InputError(f"--algorithm {learning.algorithm} needs --dataset, a file of --save-trajectories.")
        return
    if agent.is_offline and config.run.topology == "apex":
        raise InputError(f"--algorithm {learning.algorithm} learns from no actor's steps. Leave --topology apex out.")
    dataset = read_dataset(config.run.dataset)
    for group in task.spec.groups:
        dataset.seats_of(group)
        if agent.demonstrated is Agent.demonstrated and action_size(config, group) != group.actions.move_size:
            raise InputError(
                f"The action rows of {learning.algorithm} have more than a move. For --dataset, give it a method "
                "`demonstrated`."
            )
    if task.spec.true_state_size:
        raise InputError(f"--dataset has no true state for {learning.algorithm} to read. Add --no-env-state.")
    if agent.learns_from_rewards and dataset.reward != task.reward_name:
        raise InputError(
            f"--dataset {dataset.path} has the {dataset.reward} reward, and this run the {task.reward_name} one. "
            "Record it with the run's --reward."
        )
    rows = len(dataset.arrays["actions"]) + len(dataset.episodes)
    for plan in plans:
        if isinstance(plan, StorePlan) and plan.capacity < rows:
            least = rows * plan.layout.agents
            raise InputError(f"--replay-size {learning.replay_size} cannot hold --dataset. Give at least {least}.")


def demonstrated_episodes(dataset: Dataset, bundle: AgentBundle) -> Iterator[np.ndarray]:
    """Each is [step, seat, column], as `Collector` finishes them."""
    group, layout, agent = bundle.group, bundle.layout, bundle.agents[0]
    seats, all_moves = dataset.seats_of(group), dataset.moves(group)
    for steps in dataset.episodes:
        active, rewards, is_cut = (dataset.arrays[name][steps, seats] for name in ("active", "rewards", "truncations"))
        active, is_cut = active.astype(bool), is_cut.astype(bool)
        episode = layout.empty(len(active) + 1)
        # A seat that has just acted is shown what followed, even if it is out of the game by then.
        seen = np.concatenate([dataset.rows(group, steps)[:1], dataset.rows(group, steps, "next_")])
        seen[:-1][active] = dataset.rows(group, steps)[active]
        playing = np.concatenate([active, is_cut[-1:]])
        layout.observations(episode)[:] = seen = _with_the_team(bundle, seen, playing)
        episode[:-1, :, episodes.REWARD] = rewards
        episode[..., episodes.INACTIVE] = ~playing
        episode[1:-1, :, episodes.INACTIVE][is_cut[:-1]] = episodes.CUT_SHORT
        episode[-1, :, episodes.TRUNCATED] = is_cut[-1].any()
        if active.any():
            rows = agent.demonstrated(seen[:-1][active], all_moves[steps][active])
            layout.actions(episode)[:-1][active] = checked_result(
                agent, "demonstrated", rows, active.sum(), layout.action_size
            )
            layout.actions(episode)[-1] = layout.actions(episode)[-2]  # a centralized critic's guess after a time-out
            yield episode


def as_stored(episode: np.ndarray, bundle: AgentBundle) -> np.ndarray:
    """With any images as frames of bytes."""
    if not (frames := frames_of(bundle.spec)):
        return episode
    unfinished = UnfinishedImages(bundle.layout.stored_as(frames), 1, len(episode))
    for rows in episode[:-1]:
        unfinished.add(rows[None])
    return unfinished.take(0, episode[-1])


def _with_the_team(bundle: AgentBundle, seen: np.ndarray, playing: np.ndarray) -> np.ndarray:
    if not isinstance(encoder := bundle.setup.encoder, TeamEncoder):
        return seen
    audible = np.roll(playing, encoder.delay, axis=0)
    audible[: encoder.delay] = False
    return encoder.rows(seen, range(encoder.seats), np.roll(seen, encoder.delay, axis=0), audible)
