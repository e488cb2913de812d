"""Who plays in a match of HFO. Training, evaluating and the servers' scripts all work that out here."""

import dataclasses
import enum
import functools
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from hfo_marl.config.declaring import flag
from hfo_marl.errors import InputError
from hfo_marl.game.rules import DEFENSE, OFFENSE
from hfo_marl.game.scenario import MixedScenario, Scenario, match_settings
from hfo_marl.game.spec import GROUP_NAMES
from hfo_marl.game.teams import (
    BUILT_IN_GUESTS,
    SPARRING,
    TEAM_OPTIONS,
    TEAMS,
    has_team_file,
    models_in,
    plays_on_upstream,
    teams_in,
)
from hfo_marl.system.paths import named_path

ROLES = ("opponent", "teammate")  # the options that name a guest

Settings = Mapping[str, Any]


class Control(enum.Enum):
    """What moves a player that does not learn."""

    PROGRAM = enum.auto()  # a real team's, on upstream's server
    MODEL = enum.auto()  # of a real team, on the simulator
    SCRIPT = enum.auto()  # a rule-based sparring partner, or one that stands still
    POLICY = enum.auto()  # a stored one, which does not learn


class Shirt(NamedTuple):
    """The place of a player that does not learn."""

    side: int
    control: Control
    name: str  # of the team, the script or the policy
    is_guest: bool = False  # a *guest* is played by us, in the place of a player that the back end would script


@dataclasses.dataclass(frozen=True)
class Lineup:
    """The scenario says which shirts learn. The others are its teams', unless a guest takes their side."""

    scenario: Scenario
    backend: str = "builtin"
    opponent: str | None = None
    teammate: str | None = None
    self_play: bool = False

    @classmethod
    def of(cls, settings: Settings) -> "Lineup":
        """`settings` must have a scenario. Any other that is absent or None has its default."""
        given = {name: value for name, value in settings.items() if value is not None}
        match = {field.name: given[field.name] for field in dataclasses.fields(Scenario) if field.name in given}
        # Upstream's low-level features show a defender no other player.
        match["defense_feature_set"] = "high" if given.get("defense_agents") else "low"
        others = {name: given[name] for name in ("backend", *ROLES, "self_play") if name in given}
        return cls(Scenario(**match_settings(given["scenario"], match)), **others)

    def side_of(self, role: str) -> int:
        """The side that --opponent or --teammate plays for."""
        learners = OFFENSE if self.scenario.offense_agents else DEFENSE
        return learners if role == "teammate" else -learners

    @property
    def names_by_role(self) -> dict[str, str]:
        """The values of --opponent and --teammate, if given."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    @property
    def has_guests(self) -> bool:
        return any(shirt.is_guest for shirt in self.shirts)

    @property
    def has_low_level_attackers(self) -> bool:
        """Whether attackers learn, with low-level features and actions."""
        return bool(self.scenario.offense_agents) and self.scenario.feature_set == self.scenario.action_set == "low"

    @functools.cached_property
    def shirts(self) -> list[Shirt]:
        """The attackers first."""
        match = self.scenario
        guests = {self.side_of(role): name for role, name in self.names_by_role.items()}
        return [self._shirt(side, guests.get(side)) for side, _ in match.roster[match.agents :]]

    @property
    def teams(self) -> dict[int, str]:
        """By side, the teams that the back end plays."""
        return {shirt.side: shirt.name for shirt in self.shirts if not shirt.is_guest}

    @property
    def opposing_side(self) -> int | None:
        """The side that the back end plays against the learners, if it does."""
        side = self.side_of("opponent")
        return side if side in self.teams and side not in self.scenario.sides[: self.scenario.agents] else None

    @property
    def team_files(self) -> dict[str, str]:
        """By option, the files that start real teams. Their commands are run only if the user has named them."""
        return {TEAM_OPTIONS[side]: name for side, name in self.teams.items() if has_team_file(name)}

    @property
    def first_team_files(self) -> dict[str, str]:
        """As `team_files`, with one file of a list, as a server plays one team."""
        return {option: next(filter(has_team_file, teams_in(name))) for option, name in self.team_files.items()}

    def beside_the_learners(self, side: int) -> Shirt | None:
        """A side's first player that does not learn. Any further ones are like it."""
        return next((shirt for shirt in self.shirts if shirt.side == side), None)

    def as_played(self, trained_on: Mapping[int, Scenario]) -> Scenario:
        """The match as a back end plays it, in which the guests are agents too.

        `trained_on` has the scenario of each side's guest policy, which says how that sees and acts.
        """
        match, sides = self.scenario, {shirt.side for shirt in self.shirts if shirt.is_guest}
        if not sides:
            return match
        settings: dict[str, Any] = dataclasses.asdict(match)
        for name in (GROUP_NAMES[side] for side in sides):
            settings[f"{name}_agents"] += settings[f"{name}_npcs"]
            settings |= {f"{name}_npcs": 0, f"{name}_team": "base"}
        settings["agent_play_goalie"] |= DEFENSE in sides
        of_learners = dict(
            zip(match.agent_shirts, zip(match.feature_sets, match.action_sets, strict=True), strict=True)
        )
        of_guests = {side: (scenario.feature_sets[0], scenario.action_sets[0]) for side, scenario in trained_on.items()}
        levels = [
            of_learners.get((side, number)) or of_guests.get(side, ("low", "low"))
            for side, number in Scenario(**settings).agent_shirts
        ]
        return MixedScenario(**settings, levels=tuple(levels))

    def conditions(self, side: int | None = None) -> dict[str, Any]:
        """What every report of a result names, as `side` sees it: by default the learners', or else the attackers'."""
        match = self.scenario
        both_learn = bool(match.offense_agents and match.defense_agents)
        reported = DEFENSE if side == DEFENSE or not match.offense_agents else OFFENSE
        teammate, opponent = (_shown_name(self.beside_the_learners(one)) for one in (reported, -reported))
        opponents = " and ".join(filter(None, ["learners" * both_learn, opponent]))
        return {
            "side": "both" if both_learn and side is None else GROUP_NAMES[reported],
            "opponent": "a pool" if self.self_play else opponents or None,
            "teammates": teammate,
            "view": "full" if match.fullstate else "partial",
        }

    def check(self, eval_backend: str, one_process: bool) -> None:
        """Refuses players that the back ends cannot seat."""
        match, backends = self.scenario, {self.backend, eval_backend}
        if self.self_play:
            self._check_self_play(backends)
        for side, name in self.teams.items():
            teams = teams_in(name)
            if self.backend == "hfo" and len(teams) > 1:
                raise InputError(
                    f"{name} lists several teams, and upstream plays one at a time. Give {flag(TEAM_OPTIONS[side])} "
                    "one of them, or train against all with `hfo-marl adapt`."
                )
            in_turn = teams if side == self.opposing_side else [name]
            if "hfo" in backends and not any(map(plays_on_upstream, in_turn)):
                raise InputError(
                    f"{name} plays only on the simulator. For upstream, give {flag(TEAM_OPTIONS[side])} base, helios "
                    "or a real team's FILE.toml."
                )
        for role, name in self.names_by_role.items():
            side = self.side_of(role)
            if has_team_file(name):
                raise InputError(f"--{role} names a run. A real team plays by {flag(TEAM_OPTIONS[side])} {name}.")
            if not self.beside_the_learners(side):
                raise InputError(
                    f"--{role} replaces the scripted players of the {GROUP_NAMES[side]}, and this {match.name} match "
                    f"has none. Name a --scenario with more players there, or lower --{GROUP_NAMES[side]}-agents."
                )
            is_whole_defense = side == DEFENSE and not match.defense_agents
            if name in SPARRING and not (is_whole_defense and all(s.is_guest for s in self.shirts)):
                raise InputError(
                    f"--{role} {name} is a whole defense, and meets no scripted attacker. Name a run, base or helios."
                )
            if name in SPARRING and backends != {"builtin"}:
                raise InputError(f"--{role} {name} plays only on the simulator. Use --backend builtin, or name a run.")
            if name not in TEAMS and self.backend != "builtin" and not one_process and match.agents > 1:
                raise InputError(f"On a server, --{role} {name} needs all seats in one process. Use --one-process.")
        # Upstream's launcher lists the players in one message, which its server cuts at 128 characters.
        if "hfo" in backends and (match.attackers > 8 or (match.attackers == 8 and match.defenders > 9)):
            raise InputError(
                f"No agent can join upstream's server at {match.name}: it cuts its set-up message short with 9 or more "
                "attackers, and at 8v10 and 8v11. Use smaller teams, or --backend builtin or served."
            )

    def _check_self_play(self, backends: set[str]) -> None:
        match = self.scenario
        if self.names_by_role:
            raise InputError("--self-play chooses each side's players itself. Leave --opponent and --teammate out.")
        if not match.defenders:
            raise InputError(f"--self-play needs defenders, and {match.name} has none. Name a --scenario such as 2v2.")
        if match.agents < match.players:
            raise InputError(
                "In --self-play all players learn. Leave the flags for npcs and agents out, and give --scenario."
            )
        for name in map(match.team_of, TEAM_OPTIONS):
            if name not in SPARRING and not models_in(name):
                raise InputError(f"A pool of --self-play takes models, not {name}. `hfo-marl fit-team` makes one.")
        if backends != {"builtin"}:
            raise InputError(
                "--self-play runs on the simulator, as a server cannot change its teams between episodes. Leave "
                "--backend and --eval-backend out, and afterwards use `hfo-marl evaluate RUN --backend hfo`."
            )

    def _shirt(self, side: int, guest: str | None) -> Shirt:
        if guest and guest not in TEAMS:
            return Shirt(side, Control.SCRIPT if guest in BUILT_IN_GUESTS else Control.POLICY, guest, True)
        name = guest or self.scenario.team_of(side)
        control = Control.SCRIPT if name in SPARRING else Control.PROGRAM if self.backend == "hfo" else Control.MODEL
        return Shirt(side, control, name)


def _shown_name(shirt: Shirt | None) -> str | None:
    if shirt and shirt.name == "helios":
        return "Helios" if shirt.control == Control.PROGRAM else "Helios model"
    if shirt and shirt.name == "wrighteagle":
        return "WrightEagleBASE model"
    if shirt and shirt.control == Control.MODEL and has_team_file(shirt.name):
        return f"a model of {shirt.name}"
    return shirt.name if shirt else None


def check_named(lineup: Lineup, given: Settings, owner: object) -> None:
    """A stored run or policy, the `owner` of the line-up, must not decide which programs are started."""
    for option, name in lineup.team_files.items():
        if not has_team_file(given.get(option)):
            raise InputError(
                f"{owner} played with the team of {name}, whose programs are started only if you name it. Add "
                f"{flag(option)} {shlex.quote(name)}."
            )


def are_same_files(given: object, stored: object) -> bool:
    """Of teams or a drill: by other paths to them, or by their names if they have moved."""
    new, old = teams_in(given), teams_in(stored)
    return 0 < len(new) == len(old) and all(map(_is_same_file, new, old))


def _is_same_file(given: str, stored: str) -> bool:
    if not (has_team_file(given) and has_team_file(stored)):
        return given == stored
    new, old = named_path(given), named_path(stored)
    return new.resolve() == old.resolve() if old.exists() else new.name == old.name
