"""A batch of independent matches."""

import dataclasses
import itertools
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from hfo_marl.errors import InputError
from hfo_marl.game import actions, frames, rules
from hfo_marl.game.scenario import FEATURE_SETS, MixedScenario, Scenario
from hfo_marl.game.spec import feature_count
from hfo_marl.game.team_model import ATTACKER, KEEPER, TeamModel, load_model, shipped_model
from hfo_marl.game.teams import has_team_file, models_in
from hfo_marl.sim import cycle
from hfo_marl.sim.gather import BLOCK
from hfo_marl.sim.observe_high import observe_high
from hfo_marl.sim.partial_view import believe, misjudge_kicks, observe_believed
from hfo_marl.sim.playback import frames_of, observe_as_placed
from hfo_marl.sim.scripted.attackers import script_attackers
from hfo_marl.sim.scripted.sparring import TACTICS, script_sparring
from hfo_marl.sim.scripted.takeover import StandIns, stand_ins_for, take_over
from hfo_marl.sim.skills.dispatch import use_skills
from hfo_marl.sim.state import BALL_COLUMNS, MATCH, PLAYER, PLAYER_COLUMNS, SETTINGS

Seed = int | Sequence[int] | None
_NEAR_BALL_X = (0.45, 0.73)


class Simulator:
    """Plays `size` matches of one scenario.

    `matches` and `players` are structured arrays that hold all state, random state included. `observations` is
    [match, agent, feature] and is overwritten by every call that changes the state. Match i is the same in a batch
    of any size. An agent's observation is the first `feature_counts[agent]` numbers of its row; the rest are 0.

    The players of a `new_server` first face +x, as upstream's do. Otherwise they face anywhere, as in the later
    episodes that a batch's many first ones stand for.

    `models` play some sides' scripted players, in place of the teams that the scenario names. They are not copied.
    """

    def __init__(
        self,
        scenario: Scenario,
        size: int = 1,
        seed: Seed = None,
        threads: int = 1,
        new_server: bool = False,
        models: Mapping[int, TeamModel] | None = None,
    ) -> None:
        if size < 1:
            raise InputError(f"A batch needs at least one match, not {size}.")
        self.scenario = scenario
        self._widest_first_angle = 0.0 if new_server else 180.0
        chosen_sets = list(enumerate(scenario.feature_sets))
        self.feature_counts = [
            feature_count(name, *scenario.others(scenario.sides[agent])) for agent, name in chosen_sets
        ]
        self._low_observers, self._high_observers = (
            sum(1 << agent for agent, name in chosen_sets if name == level) for level in ("low", "high")
        )
        self.settings = np.zeros(1, dtype=SETTINGS)
        in_the_cycle = self._low_observers if scenario.fullstate else 0
        for name in SETTINGS.names or ():
            self.settings[name] = in_the_cycle if name == "low_observers" else getattr(scenario, name)
        self._models = _models_for(scenario, models or {})
        follows_rules = scenario.defense_npcs and rules.DEFENSE not in self._models
        self._tactics = TACTICS[scenario.defense_team] if follows_rules else None
        self._networks = _networks_of(self._models)
        self.matches = np.zeros(size, dtype=MATCH)
        self.players = np.zeros((size, scenario.players), dtype=PLAYER)
        self.observations = np.zeros((size, scenario.agents, max(self.feature_counts, default=0)), dtype=np.float32)
        # What was last chosen for all but the defense's models, which choose within the cycle.
        commanded = scenario.players if self._tactics else scenario.agents + scenario.offense_npcs
        self.plain_commands = np.zeros((size, commanded, actions.LOW_COMMAND_SIZE), dtype=np.float32)
        if not scenario.fullstate:  # scratch space: the matches as one agent at a time believes them to be
            self._believed, self._lost_ball = (self.matches.copy(), self.players.copy()), np.zeros(size, dtype=bool)
        self.matches["noise"] = not scenario.deterministic
        self.players["shirt"] = scenario.shirts
        self.players["side"] = scenario.sides
        edges = np.linspace(0, size, threads + 1).astype(int)
        self._shares = [np.arange(start, stop) for start, stop in itertools.pairwise(edges)]
        self._pool: ThreadPoolExecutor | None = None
        self._scripts: np.ndarray | None = None
        self._given_models, self._stand_ins = models or {}, dict[int, StandIns]()
        self.seed(seed)

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts threads of its own."""
        return {**self.__dict__, "_pool": None}

    def seed(self, seed: Seed) -> None:
        """Begins anew: what follows depends on the seed and the commands alone."""
        size = len(self.matches)
        self.seed_each(np.random.SeedSequence(seed).generate_state(size, np.uint64), np.ones(size, dtype=bool))

    def seed_each(self, states: np.ndarray, chosen: np.ndarray) -> None:
        """As `seed`, in the matches that a mask chooses, with a random state (uint64) for each of the batch."""
        indices = self._indices(chosen)
        self.matches["random"][indices], self.matches["view_random"][indices] = states[indices], ~states[indices]
        cycle.forget_earlier_episodes(self.matches, self.players, indices, self._widest_first_angle)
        self.restart(chosen)

    def restart(self, chosen: np.ndarray) -> None:
        """Starts a new episode in the matches that a boolean mask chooses."""
        if len(indices := self._indices(chosen)):
            self._play(indices, cycle.NO_COMMANDS)

    def restart_near_the_goal(self, chosen: np.ndarray) -> None:
        """As `restart`, but a random attacker begins on the ball, 14 to 29 m from the goal line."""
        usual = self.settings.copy()
        self.settings[["ball_x_min", "ball_x_max", "offense_on_ball"]] = (*_NEAR_BALL_X, self.scenario.attackers + 1)
        self.restart(chosen)
        self.settings[:] = usual

    def bench(self, chosen: np.ndarray, benched: np.ndarray) -> None:
        """Takes players [match, player] out of the episodes that have just begun in the matches that a mask chooses."""
        if len(indices := self._indices(chosen)):
            observers = self.settings["low_observers"][0]
            cycle.bench_players(self.matches, self.players, indices, benched, observers, self.observations)
            self._complete_observations(indices)

    def pause(self, chosen: np.ndarray) -> None:
        """From now on `step` leaves the matches that a mask chooses as they are."""
        self._shares = [share[~chosen[share]] for share in self._shares]

    def hand_over(self, scripts: np.ndarray) -> None:
        """From now on scripted teams play for some sides' agents. All players must be agents.

        `scripts` is [match, offense or defense]: an index into `script_names`, or -1 where its commands count.
        """
        self._scripts = scripts
        self._stand_ins = self._stand_ins or stand_ins_for(self.scenario, self._given_models)

    def step(self, commands: np.ndarray, restarted: np.ndarray | None = None) -> np.ndarray:
        """Plays one cycle with float32 commands [match, agent, 3 or 4], and returns each match's status.

        Rows of 3 hold the low level only. Rows of 4 hold any command, and the skills are compiled for them.
        A match that has ended keeps its last observation until it is restarted. The matches of the mask `restarted`
        ignore their commands, and start a new episode.
        """
        seats = self.observations.shape[:2]
        if commands.shape not in ((*seats, actions.LOW_COMMAND_SIZE), (*seats, actions.COMMAND_SIZE)):
            raise InputError(f"Expected commands of shape ({seats[0]}, {seats[1]}, 3 or 4), not {commands.shape}.")
        shares = self._shares if restarted is None else [share[~restarted[share]] for share in self._shares]
        helpers = []
        for share in shares[1:]:  # each in a thread of its own
            self._pool = self._pool or ThreadPoolExecutor(len(shares) - 1)
            helpers.append(self._pool.submit(self._play, share, commands))
        self._play(shares[0], commands)
        for helper in helpers:
            helper.result()
        if restarted is not None:
            self.restart(restarted)
        return self.matches["status"].copy()

    def _indices(self, mask: np.ndarray) -> np.ndarray:
        if mask.shape != self.matches.shape:
            raise InputError(f"Expected a mask of shape {self.matches.shape}, not {mask.shape}.")
        return mask.nonzero()[0]

    def _play(self, indices: np.ndarray, commands: np.ndarray) -> None:
        matches, players = self.matches, self.players
        if self._networks and len(indices) > BLOCK:  # so that a block needs one member's weights
            members = (matches["cast"][:, 1] * len(self._networks[KEEPER])).astype(np.uint16)
            indices = indices[members[indices].argsort(kind="stable")]
        if len(commands):
            commands = self._with_skills(indices, commands)
        cycle.play_matches(self.settings, self._networks, matches, players, self.observations, indices, commands)
        self._complete_observations(indices)

    def _with_skills(self, indices: np.ndarray, commands: np.ndarray) -> np.ndarray:
        """The plain commands of the agents and the scripted attackers. Only a match that has them compiles skills."""
        plain, agents = self.plain_commands, self.scenario.agents
        if commands.shape[2] == actions.COMMAND_SIZE:
            networks = shipped_model("base").for_kernels
            use_skills(self.matches, self.players, indices, networks, commands, plain)
            if not self.scenario.fullstate:
                misjudge_kicks(self.matches, indices, commands, plain)
        elif plain.shape[1] > agents or self._scripts is not None:
            plain[indices, :agents] = commands[indices]
        else:
            return commands
        first_defender = agents + self.scenario.offense_npcs
        if self.scenario.offense_npcs:
            habits = self._models[rules.OFFENSE].habits
            script_attackers(self.matches, self.players, indices, self._networks, habits, agents, first_defender, plain)
        if self._tactics:
            script_sparring(self.matches, self.players, indices, self._tactics, first_defender, plain)
        if self._scripts is not None:
            take_over(self.scenario, self._stand_ins, self.matches, self.players, indices, self._scripts, plain)
        return plain

    def _complete_observations(self, indices: np.ndarray) -> None:
        """The cycle writes only the full state's low-level features. Each other view has kernels of its own."""
        if not self.scenario.fullstate:
            for agent in range(self.scenario.agents):
                believe(self.matches, self.players, indices, agent, *self._believed, self._lost_ball)
                if self._low_observers >> agent & 1:
                    observe_believed(*self._believed, indices, agent, self._lost_ball, self.observations)
                else:
                    observe_high(*self._believed, indices, 1 << agent, self.observations)
        elif self._high_observers:
            observe_high(self.matches, self.players, indices, self._high_observers, self.observations)

    def place(self, match: int, ball: Any, players: Any) -> None:
        """Starts an episode of one match from a state laid out as `ball_states` and `player_states` give it."""
        ball, players = self.checked_start(ball, players)
        self.place_each(np.array([range(len(self.matches))[match]]), ball[None], players[None])

    def place_each(self, indices: np.ndarray, balls: np.ndarray, players: np.ndarray) -> None:
        """As `place`, with a state for each of some matches, which must have been checked."""
        states = (np.array(array, dtype=np.float64, order="C") for array in (balls, players))
        cycle.place_matches(self.settings, self.matches, self.players, self.observations, indices, *states)
        self._complete_observations(indices)

    def show(self, shown: np.ndarray, begins: np.ndarray) -> None:
        """Observes a frame in each match. `begins` is a mask of those in which it is an episode's first."""
        ball, players = shown[:, frames.BALL], shown[:, 1:]
        for records, names, columns in ((self.matches, BALL_COLUMNS, ball), (self.players, PLAYER_COLUMNS, players)):
            for column, name in enumerate(names):
                records[name] = columns[..., column]
        body = np.radians(self.players["body"])
        self.players["facing_x"], self.players["facing_y"] = np.cos(body), np.sin(body)
        self.players["frozen"] = players[..., frames.FROZEN]
        self.players["accepted"] = players[..., frames.COMMAND] != actions.NOOP_COMMAND
        self.matches["holder_side"][begins], self.matches["holder_shirt"][begins] = rules.NOBODY, -1
        observe_as_placed(self.matches, self.players, self.settings["low_observers"][0], self.observations)
        self._complete_observations(np.arange(len(self.matches)))

    def checked_start(self, ball: Any, players: Any, *matches: int) -> tuple[np.ndarray, np.ndarray]:
        """One state, or with a number of `matches` one for each."""
        ball = _checked("ball", ball, (*matches, len(BALL_COLUMNS)), BALL_COLUMNS)
        players = _checked("players", players, (*matches, self.scenario.players, len(PLAYER_COLUMNS)), PLAYER_COLUMNS)
        if (players[..., 5:] < 0).any() or (players[..., 5:] > (rules.MAX_STAMINA, 1, 1)).any():
            raise InputError(
                f"Stamina must be between 0 and {rules.MAX_STAMINA:g}, effort and recovery between 0 and 1."
            )
        return ball, players

    def frames(self, count: int | None = None) -> np.ndarray:
        """[match, object, column], of all matches or of the first ones."""
        return frames_of(self.matches[:count], self.players[:count])

    def ball_states(self) -> np.ndarray:
        """[match, 4]: x, y, vx, vy."""
        return structured_to_unstructured(self.matches[list(BALL_COLUMNS)], copy=True)

    def player_states(self) -> np.ndarray:
        """[match, player, 8]: x, y, vx, vy, body angle, stamina, effort, recovery."""
        return structured_to_unstructured(self.players[list(PLAYER_COLUMNS)], copy=True)

    def holders(self) -> tuple[np.ndarray, np.ndarray]:
        """The side and the shirt of the player last on the ball, each [match, 1]."""
        return self.matches["holder_side"][:, None], self.matches["holder_shirt"][:, None]

    def checksum(self) -> int:
        return zlib.crc32(self.players.view(np.uint8).data, zlib.crc32(self.matches.view(np.uint8).data))

    def arrays(self) -> dict[str, np.ndarray]:
        """Every array that changes, by name: copying into them restores a state."""
        return {
            **{f"match/{name}": self.matches[name] for name in MATCH.names or ()},
            **{f"player/{name}": self.players[name] for name in PLAYER.names or ()},
            "observations": self.observations,
        }


def _models_for(scenario: Scenario, given: Mapping[int, TeamModel]) -> dict[int, TeamModel]:
    """Those of the sides that have scripted players, unless these follow rules."""
    models = {}
    for side, name in scenario.scripted_teams.items():
        if side not in given and has_team_file(name):
            raise InputError(f"{name} starts a real team, which plays only on upstream. Use the back end hfo.")
        if side not in given and name not in TACTICS and not models_in(name):
            raise InputError(f"{name} lists a team that is no model. Name one team, or only models.")
        if side in given or name not in TACTICS:
            models[side] = given.get(side) or load_model(name)
            models[side].check_plays(scenario, side)
    return models


def _networks_of(models: Mapping[int, TeamModel]) -> Any:
    """The keeper's, the defenders' and the attackers', or None. A side without a model has the other's in its place."""
    if not models:
        return None
    offense, defense = (models.get(side) or models[-side] for side in (rules.OFFENSE, rules.DEFENSE))
    return (*defense.for_kernels[:ATTACKER], offense.for_kernels[ATTACKER])


class SingleMatch:
    """One match, as a server plays it: fill `commands` [agent, 4], then `step`.

    `observations` has an array for each agent, of its own feature set.
    """

    def __init__(self, scenario: Scenario, seed: Seed, feature_sets: Sequence[str]) -> None:
        levels = tuple(zip(feature_sets, scenario.action_sets, strict=True))
        mixed = MixedScenario(**dataclasses.asdict(scenario), levels=levels)
        self._simulator = simulator = Simulator(mixed, 1, seed, new_server=True)
        self._commands = np.zeros((1, scenario.agents, actions.COMMAND_SIZE), dtype=np.float32)
        self.commands = self._commands[0]
        rows = zip(simulator.observations[0], simulator.feature_counts, strict=True)
        self.observations = [row[:count] for row, count in rows]
        self._side, self._shirt = simulator.holders()

    def step(self) -> int:
        return self._simulator.step(self._commands).item()

    def restart(self) -> None:
        self._simulator.restart(np.ones(1, dtype=bool))

    def frame(self) -> np.ndarray:
        return self._simulator.frames()[0]

    def holder(self) -> tuple[int, int]:
        return self._side.item(), self._shirt.item()


def compile_kernels(scenario: Scenario) -> None:
    """Readies whatever a scenario's agents may ask for, so that no later step waits for the compiler."""
    for feature_set in FEATURE_SETS:
        (match := SingleMatch(scenario, 0, [feature_set] * scenario.agents)).step()
        match.frame()


def _checked(name: str, values: Any, shape: tuple[int, ...], columns: tuple[str, ...]) -> np.ndarray:
    wanted = f"'{name}' must be finite numbers of shape {shape}, with the columns {', '.join(columns)}."
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(wanted)
    return array
