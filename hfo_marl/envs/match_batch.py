"""What all environments are made of: a batch of matches, with an array over the matches for each agent."""

import copy
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hfo_marl.envs.observations import observation_space, state_space
from hfo_marl.envs.settings import LONGEST_MESSAGE, Seeds, read_keywords
from hfo_marl.envs.sides import Side
from hfo_marl.envs.simulated import SimulatedMatches
from hfo_marl.errors import InputError
from hfo_marl.game import events, rules, window
from hfo_marl.game.drawing import draw_match
from hfo_marl.game.spec import is_low_level_offense, spec_of
from hfo_marl.sim.tracking import EventTracker

if TYPE_CHECKING:
    from hfo_marl.envs.served import ServedMatches

ByAgent = dict[str, np.ndarray]

_SAYABLE = re.compile(r"[-0-9a-zA-Z ().+*/?<>_]*")
_TERMINATES = np.isin(list(rules.Status), (rules.GOAL, rules.CAPTURED_BY_DEFENSE, rules.OUT_OF_BOUNDS))  # [status]
_TRUNCATES = np.isin(list(rules.Status), (rules.OUT_OF_TIME, rules.SERVER_DOWN))


def class_metadata(**more: Any) -> dict[str, Any]:
    return {"render_modes": ["rgb_array", "human"], "render_fps": window.FRAMES_PER_SECOND, **more}


def instance_metadata(of_class: dict[str, Any]) -> dict[str, Any]:
    """A copy of a class's metadata, as Gymnasium's vector wrappers write into it.

    Checkers try every render mode, so it lists only those that work here.
    """
    metadata = copy.deepcopy(of_class)
    if window.why_unavailable():
        metadata["render_modes"] = [mode for mode in metadata["render_modes"] if mode != "human"]
    return metadata


class BatchStep(NamedTuple):
    rewards: ByAgent
    terminated: np.ndarray  # [match], as are the others
    truncated: np.ndarray
    status: np.ndarray


class MatchBatch:
    """Matches on one back end, with each side's observations, actions and rewards.

    Its `step` never resets by itself. `default_attackers` holds where the `keywords` name no teams.
    """

    def __init__(self, size: int, default_attackers: int, render_mode: str | None, keywords: dict[str, Any]) -> None:
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"num_envs must be a whole number, of at least one match, not {size!r}.")
        if render_mode not in (None, "rgb_array", "human"):
            raise InputError(f"render_mode must be 'rgb_array', 'human' or None, not {render_mode!r}.")
        scenario, settings = read_keywords(keywords, default_attackers)
        spec = spec_of(scenario)
        if settings.kicks == "aimed" and (
            settings.action_form == "tuple" or not is_low_level_offense(spec.first_group)
        ):
            raise InputError(
                "kicks='aimed' is for attackers with the low feature_set and action_set, and needs action_form='box' "
                "or 'discrete'."
            )
        self.size, self.max_cycles = size, settings.max_cycles
        self._message_size = min(settings.message_size, LONGEST_MESSAGE)
        self.shows_masks = settings.action_form == "discrete"  # libraries pass them to the space's `sample`
        self._scenario, self._inputs, self._render_mode = scenario, settings.inputs, render_mode
        self._window = window.Window() if render_mode == "human" else None
        self._sides = [Side(group, spec.seats_of(group), size, scenario.action_set, settings) for group in spec.groups]
        self._side_of = {agent: side for side in self._sides for agent in side.agents}
        self.agents = list(self._side_of)
        self.state_space = state_space(scenario.players)
        self._ages = np.zeros(size, dtype=np.int64)
        self._tracker = EventTracker(scenario.roster, size)
        self._events = np.zeros((size, events.EVENT_COLUMNS), dtype=np.float32)  # of the last step
        self._signed_shirts = np.array([0, *(side * shirt for side, shirt in scenario.roster)])  # by a frame's rows
        seed = None if settings.seed is None or settings.seed < 0 else settings.seed
        self._matches: SimulatedMatches | ServedMatches
        if settings.backend == "builtin":
            self._matches = SimulatedMatches(scenario, size, seed, self._sides, settings.chosen_starts())
        else:
            from hfo_marl.envs import served  # it imports torch

            self._matches = served.ServedMatches(scenario, size, seed, self._sides, settings)
        for side in self._sides:
            side.see(self._matches.observations)

    def only_agent(self) -> str:
        if len(self.agents) != 1:
            raise InputError(
                f"HFO-v0 has one agent, not {len(self.agents)}: {', '.join(self.agents)}. Script the others with "
                "offense_npcs and defense_npcs, or use hfo_marl.parallel_env or hfo_marl.batched_env."
            )
        return self.agents[0]

    def observation_space(self, agent: str) -> spaces.Box:
        return observation_space(self._side_of[agent].group, self._inputs)

    def action_space(self, agent: str) -> spaces.Space:
        return self._side_of[agent].form.space()

    def observations(self) -> ByAgent:
        return self._by_agent([side.seen.observations() for side in self._sides])

    def masks(self, dtype: type = bool) -> ByAgent:
        return self._by_agent([side.form.masks(side.seen).astype(dtype) for side in self._sides])

    def events(self) -> dict[str, np.ndarray]:
        """The last step's, as the infos have them: an array [match] for each key."""
        found = self._events.T
        shirts = self._signed_shirts.take(found[: len(events.PLAYER_EVENTS)].astype(np.intp, order="C"))
        others = {"pass_length": found[events.PASS_LENGTH].copy(), "ending": found[events.ENDING].astype(np.int32)}
        return dict(zip(events.PLAYER_EVENTS, shirts, strict=True)) | others

    def states(self) -> np.ndarray:
        return self._matches.states().clip(self.state_space.low, self.state_space.high)

    def reset(self, seed: Seeds, options: dict[str, Any] | None, chosen: np.ndarray | None = None) -> None:
        """Starts new episodes in all matches, or in those of a mask."""
        chosen = np.ones(self.size, dtype=bool) if chosen is None else chosen
        start = {key: value for key, value in (options or {}).items() if key in ("ball", "players")}
        if len(start) == 1:
            raise InputError("To start from a chosen state, give both options['ball'] and options['players'].")
        self._matches.reset(chosen, seed, start)
        self._ages[chosen] = self._tracker.memory[chosen] = self._events[chosen] = 0
        for side in self._sides:
            side.forget_episodes(chosen)
            side.see(self._matches.observations)
        if self._window:
            self.render()

    def say(self, agent: str, messages: Any) -> None:
        """Takes a text, or one for each match."""
        texts = np.array(messages, dtype=object)
        if texts.shape not in ((), (self.size,)) or not all(isinstance(text, str) for text in texts.flat):
            raise InputError(
                f"`say` takes a text{f', or a list of {self.size}' * (self.size > 1)}, not {messages!r:.60}."
            )
        for text in texts.flat:
            if len(text) > self._message_size or not _SAYABLE.fullmatch(text):
                raise InputError(
                    f"A message has up to {self._message_size} characters, which as on upstream are letters, digits, "
                    f"spaces and ().+-*/?<>_. So {text!r:.60} is none."
                )
        self._matches.say(self._place_of(agent), texts)

    def hear(self, agent: str) -> list[str]:
        return self._matches.heard[:, self._place_of(agent)].tolist()

    def _place_of(self, agent: str) -> int:
        if agent not in self.agents:
            raise InputError(f"There is no agent {agent!r}. They are {', '.join(self.agents)}.")
        return self.agents.index(agent)

    def check(self, agent: str, action: Any) -> None:
        self._side_of[agent].form.check([action], self.size)

    def step(self, actions: Mapping[str, Any], restarted: np.ndarray | None = None) -> BatchStep:
        """The matches of the mask `restarted` ignore their actions, and start anew."""
        if not isinstance(actions, Mapping) or actions.keys() != self._side_of.keys():
            got = list(actions) if isinstance(actions, Mapping) else f"a {type(actions).__name__}"
            raise InputError(f"step() needs a dict with one action for each of {self.agents}, but got {got}.")
        moves = []
        for side in self._sides:
            ignored = None if restarted is None else restarted.repeat(len(side.agents))
            checked = side.form.check([actions[agent] for agent in side.agents], self.size, ignored)
            moves.append(side.form.moves(checked, side.seen).reshape(self.size, len(side.agents), -1))
        before = self._matches.frames()
        status, on_ball = self._matches.step(moves, restarted)
        self._events = self._tracker.track(before, self._matches.frames(), status)
        rewards = [side.rewards(self._matches.observations, status, on_ball) for side in self._sides]
        self._ages += 1
        if restarted is not None:
            anew = np.flatnonzero(restarted)
            self._ages[anew] = self._tracker.memory[anew] = self._events[anew] = 0
            for side, of_side in zip(self._sides, rewards, strict=True):
                of_side[restarted.repeat(len(side.agents))] = 0
                side.forget_episodes(restarted)
        truncated = _TRUNCATES[status]
        if self.max_cycles is not None:
            truncated |= self._ages >= self.max_cycles
        if self._window:
            self.render()
        return BatchStep(self._by_agent(rewards), _TERMINATES[status], truncated, status)

    def render(self) -> tuple[np.ndarray, ...] | None:
        """Returns an image of each match, or shows the first in the window."""
        if self._render_mode is None:
            return None
        images = (draw_match(frame, self._scenario.roster) for frame in self._matches.frames())
        if self._window is None:
            return tuple(images)
        self._window.show(next(images))
        return None

    def close(self) -> None:
        self._matches.close()
        if self._window:
            self._window.close()

    def _by_agent(self, rows: list[np.ndarray]) -> ByAgent:
        """From each side's [row, ...] to [match, ...] for each agent."""
        return {
            agent: of_side[index :: len(side.agents)]
            for side, of_side in zip(self._sides, rows, strict=True)
            for index, agent in enumerate(side.agents)
        }


class SingleMatchEnv:
    """What the Gymnasium and the PettingZoo environment of one match share."""

    metadata: dict[str, Any]

    def __init__(self, default_attackers: int, render_mode: str | None, keywords: dict[str, Any]) -> None:
        self._batch = MatchBatch(1, default_attackers, render_mode, keywords)
        self.metadata = instance_metadata(self.metadata)
        self.render_mode = render_mode
        self.state_space = self._batch.state_space

    def state(self) -> np.ndarray:
        """The ball's x, y, vx, vy, then each player's x, y, vx, vy, body angle, stamina, effort and recovery.

        The players are the agents, then the scripted attackers, then the scripted defenders. To lie in `state_space`, x
        is clipped to -52.5 to 105, y to 68 in size, and velocities to the top speed.
        """
        return self._batch.states()[0]

    def render(self) -> Any:
        """An RGB image [height, width, 3] with `render_mode="rgb_array"`, and else None."""
        images = self._batch.render()
        return images[0] if images else None

    def close(self) -> None:
        self._batch.close()

    def _infos(self, status: int) -> dict[str, dict[str, Any]]:
        batch = self._batch
        info = {"status": status} | {key: values.item() for key, values in batch.events().items()}
        if not batch.shows_masks:
            return {agent: dict(info) for agent in batch.agents}
        return {agent: info | {"action_mask": masks[0]} for agent, masks in batch.masks(np.int8).items()}
