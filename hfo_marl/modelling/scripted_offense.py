"""A scripted offense in a policy's place. It plays without any agent, and is then played back as if agents had.

Each player's observations and rewards are worked out from the game's log.

- The actions are low-level. A tackle, which attacking agents lack, and a cycle without a command are recorded as a dash
  without power.
- Collisions are worked out from the positions, so the flag for one is missing now and then.
- Its episodes include the two cycles after the line-up that an agent never sees.
- The defenders are scripted too. It cannot play on the built-in server, nor with starts that learn from results.
"""

import contextlib
import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from hfo_marl.distributed.group import RankGroup
from hfo_marl.errors import InputError, RunError
from hfo_marl.game import actions, frames, rules
from hfo_marl.game.rewards import relative_holder
from hfo_marl.game.scenario import Scenario
from hfo_marl.modelling.game_log import read_game_log
from hfo_marl.server.installation import Installation, find_installation
from hfo_marl.server.process import ServerProcess, launcher_flags
from hfo_marl.sim.forecast import with_shipped_teams
from hfo_marl.sim.simulator import Simulator
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game, Step
from hfo_marl.tasks.hfo.connections import SimulatorConnection, StepResult
from hfo_marl.tasks.hfo.game import HfoGame, new_rewards
from hfo_marl.tasks.hfo.task import HfoTask

_EPISODES_A_SERVER = 200  # whose logs are read at once, and may take 100 MB
_EPISODES_A_BATCH = 256
_MOST_LOSSES_IN_A_ROW = 3
_SECONDS_A_PLAYER = 30.0  # to join
_TRIAL_ENDED = "EndOfTrial"


class Played(NamedTuple):
    """Whole episodes, with a row for each cycle."""

    frames: np.ndarray
    status: np.ndarray  # how the episode has ended in it, or IN_GAME

    @property
    def episodes(self) -> int:
        return int(np.count_nonzero(self.status))


@dataclasses.dataclass
class ScriptedOffenseTask(HfoTask):
    """Its scenario has agents in the places of the attackers that its `offense_team` plays. Their moves are ignored."""

    episodes: int = 1

    @property
    def _without_agents(self) -> Scenario:
        return dataclasses.replace(self.scenario, offense_agents=0, offense_npcs=self.scenario.attackers)

    @property
    def most_matches(self) -> int:
        return _EPISODES_A_BATCH

    @property
    def conditions(self) -> dict[str, Any]:
        scripted = dataclasses.replace(self.lineup, scenario=self._without_agents).conditions()
        return super().conditions | {"offense": scripted["opponent"]}

    def installation(self) -> Installation:
        return find_installation(self.backend, False, True, self._without_agents, self.server.open_ports)

    def process_bytes(self, matches: int) -> dict[str, int]:
        return super().process_bytes(1)

    def open(self, matches: int, seed: Sequence[int], team: RankGroup, log_stem: Path, team_index: int = 0) -> Game:
        parts: list[Played] = []
        random, lost = np.random.default_rng(seed), 0
        with tqdm(total=self.episodes, desc="recording", unit="episode", leave=False, disable=None) as bar:
            recorded = losses_in_a_row = 0
            while (owed := self.episodes - recorded) > 0:
                if self.backend == "builtin":
                    part: Played | None = self._simulate(min(owed, _EPISODES_A_BATCH), random)
                else:
                    owed = min(owed, _EPISODES_A_SERVER)
                    stem = log_stem.with_name(f"{log_stem.name}{len(parts) + lost:05d}")
                    part = self._record(owed, int(random.integers(2**31)), stem)
                    losses_in_a_row = 0 if part else losses_in_a_row + 1
                    if losses_in_a_row == _MOST_LOSSES_IN_A_ROW:
                        raise RunError(f"{losses_in_a_row} servers were lost with no whole episode. See {stem}.log.")
                    if not part or part.episodes < owed:
                        lost += 1
                        log.warning("lost a server and its episode. Another plays on.")
                if part:
                    parts.append(part)
                    recorded += part.episodes
                    bar.update(part.episodes)
        seats = range(self.spec.seats)
        playback = Playback(self.scenario, parts, matches, seed, lost)
        return _PlaybackGame(playback, self.spec, seats, new_rewards(self, matches, seats), self.shortest_pass)

    def _simulate(self, episodes: int, random: np.random.Generator) -> Played:
        seed, status = random.integers(2**63, size=2).tolist(), np.zeros(episodes, dtype=np.int8)
        simulator = Simulator(self._without_agents, episodes, seed, models=self.models)
        if starter := self.starter_for(simulator, seed):
            if starter.learns:
                raise InputError(
                    f"--starts {self.starts} learns from each episode, and a scripted offense plays them all at once. "
                    "Choose a drill, or a class without `learn`."
                )
            starter.begin(np.ones(episodes, dtype=bool))
        cycles = [(simulator.frames(), status)]
        while not status.all():
            simulator.pause(status != rules.IN_GAME)
            status = simulator.step(np.zeros((episodes, 0, actions.LOW_COMMAND_SIZE), dtype=np.float32))
            cycles.append((simulator.frames(), status))
        shown, statuses = (np.stack(column, axis=1) for column in zip(*cycles, strict=True))
        is_played = np.cumsum(statuses != rules.IN_GAME, axis=1) <= 1
        return Played(shown[is_played], statuses[is_played])

    def _record(self, episodes: int, seed: int, stem: Path) -> Played | None:
        """Fewer episodes, or none, if the server or a player is lost."""
        scenario, output = self._without_agents, stem.with_suffix(".log")
        flags = [*launcher_flags(scenario, seed, game_logs=stem), f"--trials={episodes}"]
        with contextlib.closing(ServerProcess(self.installation(), flags, output)) as server:
            ended, deadline = 0, time.monotonic() + _SECONDS_A_PLAYER * scenario.players
            while server.is_running() and ended < episodes and time.monotonic() < deadline:
                time.sleep(0.1)
                if (count := output.read_bytes().count(_TRIAL_ENDED.encode())) > ended:
                    ended, deadline = count, time.monotonic() + 4 * self.server.server_timeout
            if not ended:
                server.log.check_teams()
            closing = time.monotonic() + self.server.server_timeout
            while server.is_running() and ended == episodes and time.monotonic() < closing:  # it completes its logs
                time.sleep(0.1)
        recording = next((read_game_log(path)[0] for path in stem.glob("*.rcg")), None)
        for path in () if self.server.game_logs else list(stem.glob("*.rc[gl]")):
            path.unlink()
        return Played(recording.frames(), recording.status) if recording else None


def _moves_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """From players' rows in the frames around a step, as an attacking agent would give them.

    It has no tackle, so that is a dash without power, as is no command.
    """
    number, first, second = np.moveaxis(after[..., frames.COMMAND : frames.CONTACT], -1, 0)
    dashes, turns, kicks = (number == actions.COMMANDS[name] for name in ("dash", "turn", "kick"))
    kinds, widest = np.select([turns, kicks], [actions.TURN, actions.KICK], actions.DASH), 180 / frames.inertia(before)
    power = np.select([dashes, kicks], [first, first.clip(min=0)]).clip(-rules.MAX_POWER, rules.MAX_POWER)
    turn = np.where(abs(first) > 180, (first + 180) % 360 - 180, first).clip(-widest, widest)
    direction = np.select([turns, dashes | kicks], [turn, second.clip(-180, 180)])
    return np.stack([kinds, power, direction], axis=-1, dtype=np.float32)


class Playback(SimulatorConnection):
    """Match k of n shows episodes k, k + n and so on. The first begins with the episodes that were `lost`."""

    def __init__(
        self, scenario: Scenario, parts: Sequence[Played], matches: int, seed: Sequence[int], lost: int
    ) -> None:
        super().__init__(with_shipped_teams(scenario), matches, seed, range(scenario.agents))
        self._frames, self._status = map(np.concatenate, zip(*parts, strict=True))
        attackers = self._frames[:, 1 : 1 + scenario.agents]
        self._moves = _moves_of(attackers[:-1], attackers[1:])
        self._starts = np.r_[0, np.flatnonzero(self._status)[:-1] + 1]
        self._episodes, self._lost = np.arange(matches), lost
        self._rows = self._starts[self._episodes]
        self._show(np.ones(matches, dtype=bool))

    @property
    def moves(self) -> np.ndarray:
        """[match, seat, move_size]: what the team does next."""
        return self._moves[self._rows]

    def step(self, moves: np.ndarray) -> StepResult:
        self._rows += 1
        status, shown = self._status[self._rows].astype(np.int32), self._frames[[self._rows - 1, self._rows]]
        self._show(np.zeros(len(status), dtype=bool))
        on_ball = relative_holder(*self.simulator.holders(), self._shirts, self._sides)
        result = StepResult(self.observations.copy(), status, on_ball, frames=shown)
        ended = status != rules.IN_GAME
        self._episodes += len(status) * ended
        if self._lost:
            self._lost, self._episodes[0], status[0], ended[0] = self._lost - 1, 0, rules.SERVER_DOWN, True
        if ended.any():
            self._rows[ended] = self._starts[self._episodes[ended] % len(self._starts)]
            self._show(ended)
        return result

    def _show(self, begins: np.ndarray) -> None:
        self.simulator.show(self._frames[self._rows], begins)


class _PlaybackGame(HfoGame):
    connection: Playback

    def step(self, moves: np.ndarray) -> Step:
        played = self.connection.moves
        return super().step(played)._replace(moves=played)
