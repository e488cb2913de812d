"""The PettingZoo environments: the parallel form, and the agent-by-agent (AEC) form on top of it."""

import copy
from typing import Any

from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from hfo_marl.envs.match_batch import ByAgent, SingleMatchEnv, class_metadata
from hfo_marl.envs.settings import check_limit
from hfo_marl.errors import InputError
from hfo_marl.game import rules


class HalfFieldParallelEnv(SingleMatchEnv, ParallelEnv):
    """Attackers try to score, and defenders to stop them. It can be deep-copied or pickled.

    Its agents are `offense_<shirt>`, then `defense_<shirt>`, in upstream's joining order. A goal, a capture or the ball
    out of bounds terminates, and a time limit truncates. A step's events are numbers, so that any library can batch
    them.

    Keys of an info:
        status: 0 in game, 1 goal, 2 captured, 3 out of bounds, 4 out of time, 5 server lost.
        ending: The number of the episode's `hfo_marl.game.events.Ending`, or 0.
        touch, pass, receiver, shot, interception, tackle, save: The player's shirt, negative for a defender, or 0. A
            pass is told when it arrives, and a shot when its fate is known.
        pass_length: In metres, or 0.
        action_mask: With a Discrete space: an int8 array, as `action_space.sample(mask)` takes it.
    """

    metadata = class_metadata(name="hfo_v0")

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(2, render_mode, settings)
        self.possible_agents = list(self._batch.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._batch.observation_space(agent) for agent in self.possible_agents}
        self.action_spaces = {agent: self._batch.action_space(agent) for agent in self.possible_agents}

    @property
    def max_cycles(self) -> int | None:
        """The steps after which an episode is truncated, whatever the referee says, or None. It may be set."""
        return self._batch.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        check_limit("max_cycles", steps)
        self._batch.max_cycles = steps

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def action_masks(self) -> ByAgent:
        """For each agent, which actions can do anything now. If the space is not discrete, which kinds can."""
        return _first(self._batch.masks())

    def say(self, agent: str, message: str) -> None:
        """Its teammates can `hear` the message after the next step, and only then.

        It may have letters, digits, spaces and `().+-*/?<>_`. On upstream, scripted players speak too.
        """
        self._batch.say(agent, message)

    def hear(self, agent: str) -> str:
        """What one teammate has said with the last step, or "" if none has."""
        return self._batch.hear(agent)[0]

    def check_action(self, agent: str, action: Any) -> None:
        """Raises the error that `step` would."""
        self._batch.check(agent, action)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """Starts an episode, and returns the observations and the infos by agent.

        Args:
            seed: Makes all later episodes depend on it and on the actions alone. None goes on with the random state.
            options: With "ball" [4] and "players" [player, 8], in the columns of `state()`, the episode starts there.
        """
        self._batch.reset(seed, options)
        self.agents = list(self.possible_agents)
        return _first(self._batch.observations()), self._infos(rules.IN_GAME)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Plays 0.1 s, and returns observations, rewards, terminations, truncations and infos, each by agent.

        `actions` has one for each agent. A bad one raises an error and changes nothing. The episode ends for all agents
        at once, and `agents` is then empty until the next `reset`.
        """
        if not self.agents:
            raise InputError("No episode is under way. Call reset() first.")
        result = self._batch.step(actions)
        terminated, truncated = result.terminated.item(), result.truncated.item()
        if terminated or truncated:
            self.agents = []
        return (
            _first(self._batch.observations()),
            {agent: reward.item() for agent, reward in result.rewards.items()},
            dict.fromkeys(self.possible_agents, terminated),
            dict.fromkeys(self.possible_agents, truncated),
            self._infos(result.status.item()),
        )


def _first(arrays: ByAgent) -> ByAgent:
    return {agent: array[0] for agent, array in arrays.items()}


def parallel_env(
    offense_agents: int | None = None,
    defense_npcs: int | None = None,
    frames_per_trial: int = 500,
    deterministic: bool = False,
    **settings: Any,
) -> HalfFieldParallelEnv:
    """Makes one match as a PettingZoo parallel environment. The teams are 2v0 unless they or a `scenario` are given.

    Args:
        offense_agents: The attackers that you control.
        defense_npcs: The scripted defenders. The first keeps goal, unless an agent does.
        frames_per_trial: The steps after which an episode is out of time, or -1 for no limit.
        deterministic: Turns the physics' noise off.
        settings: Any other option of the match, with underscores, and the keywords below. `defense_feature_set` gives
            the defenders their own. With `defense_agents` and `offense_npcs`, and no `scenario`, no attacker is yours.

    Keywords:
        inputs: "raw" for upstream's features, or "compact" for the networks' inputs, from -10 to 10. In the box and
            discrete forms those are mirrored, and the actions are mirrored back.
        action_form: "tuple", "box" or "discrete", which is the default for high-level actions.
        kicks: "plain" or "aimed".
        reward: "shaped", another built-in one's name, a class or "module:Class". It sees the raw features.
        starts: As --starts. A batch draws them from one stream.
        seed: Is used until `reset` is given one.
        max_cycles: Also truncates after so many steps, with the status 0.
        message_size: The most characters of a message, up to the default of 1,000.
        render_mode: None, "rgb_array", or "human" for a window in real time, which needs tkinter.
        backend, host, port, open_ports: As the flags. `log_dir` keeps the servers' output.

    Raises:
        HfoMarlError: For an unknown keyword or an impossible value.
    """
    teams = {"offense_agents": offense_agents, "defense_npcs": defense_npcs}
    settings |= {name: size for name, size in teams.items() if size is not None}
    return HalfFieldParallelEnv(frames_per_trial=frames_per_trial, deterministic=deterministic, **settings)


class HalfFieldAecEnv(parallel_to_aec_wrapper):
    """The agents choose in turn, and the match moves on when the last has chosen."""

    def action_masks(self) -> ByAgent:
        """The masks by agent, as in `HalfFieldParallelEnv`."""
        return self.env.action_masks()

    def say(self, agent: str, message: str) -> None:
        self.env.say(agent, message)

    def hear(self, agent: str) -> str:
        return self.env.hear(agent)

    def step(self, action: Any) -> None:
        """A bad action is refused at once, while its agent can still choose another."""
        if self.env.agents:
            self.env.check_action(self.agent_selection, action)
        super().step(copy.deepcopy(action))  # it is kept until the last agent's turn


def env(*arguments: Any, **settings: Any) -> AECEnv:
    """Makes one match as a PettingZoo agent-by-agent (AEC) environment. It takes the arguments of `parallel_env`."""
    return OrderEnforcingWrapper(HalfFieldAecEnv(parallel_env(*arguments, **settings)))
