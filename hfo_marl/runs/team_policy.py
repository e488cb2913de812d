"""A trained team, and the matches that it can play."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

from hfo_marl.agents.acting.players import TeamPlayer
from hfo_marl.agents.choices import encoder_of, torso_for
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.registry import policy_class
from hfo_marl.agents.transfer import Networks, export_networks, import_networks
from hfo_marl.config.classes import must_be_named
from hfo_marl.config.declaring import merged_objects
from hfo_marl.errors import InputError
from hfo_marl.game.rules import DEFENSE
from hfo_marl.game.scenario import CLIENT_SETTINGS, Scenario, named_settings
from hfo_marl.game.spec import is_low_level_offense, side_of, spec_of
from hfo_marl.runs.folder import POLICY_FORMAT
from hfo_marl.seeds import seeded
from hfo_marl.specs import GameSpec, GroupSpec
from hfo_marl.system.files import write_archive
from hfo_marl.system.paths import named_path


class TeamPolicy(TeamPlayer[Policy]):
    """What `load_policy` returns: each seat's greedy policy, as `team[k]`. The attackers come before the defenders.

    `scenario` is the HFO match that it plays, or None in another game. `about` has the `settings` and the `step` that
    made it.
    """

    def __init__(self, game: Scenario | GameSpec, networks: Sequence[Networks], about: dict[str, Any]) -> None:
        """It imports the network's class if the settings in `about` name a user's."""
        self.scenario: Any = game if isinstance(game, Scenario) else None
        self.spec = spec_of(game) if isinstance(game, Scenario) else game
        self._stored = networks
        self.about = about
        self._settings = about["settings"]
        self.network = self._settings["network"]
        policies = [self._policy(self.spec.group_of(seat), arrays) for seat, arrays in enumerate(networks)]
        super().__init__(self.spec, policies)

    @property
    def networks(self) -> list[Networks]:
        """Each seat's weights as they are now, with the stored critics, which a warm start needs."""
        return [stored | export_networks(policy) for stored, policy in zip(self._stored, self, strict=True)]

    def _policy(self, group: GroupSpec, arrays: Networks) -> Policy:
        settings = self._settings
        encoder = encoder_of(settings, group)
        torso = torso_for(settings, encoder)
        for layer, sizes in enumerate(itertools.pairwise([encoder.size, *settings["hidden"]]) if torso is None else ()):
            if arrays[f"actor/{layer}/matrix"].shape != (1, *sizes) or 0 in sizes:  # before memory is claimed for it
                raise ValueError(f"layer {layer} does not have the sizes that its settings give")
        kind = policy_class(self.about.get(f"{group.name}_head", self.about["head"]))
        with seeded([0]):  # which leaves the caller's random numbers alone
            policy = kind(encoder, settings["hidden"], settings["compiled"], torso)
        import_networks(policy, encoder, arrays)
        return policy

    def seats_of(self, name: str) -> range:
        """Those of the group with a name."""
        return self.spec.seats_of(self._groups[name])

    def side(self, name: str) -> "TeamPolicy":
        """The "offense" or the "defense" alone. If it had both, `base` takes the other's place."""
        if self.scenario is None:
            raise InputError(f"This policy plays {self.spec.name}, not HFO.")
        if name not in self._groups:
            raise InputError(f"This policy has no {name}: it was trained for the {' and '.join(self._groups)}.")
        if len(self._groups) == 1:
            return self
        match, (other,) = self.scenario, self._groups.keys() - {name}
        players = getattr(match, f"{other}_agents") + getattr(match, f"{other}_npcs")
        changes = {f"{other}_agents": 0, f"{other}_npcs": players, "defense_action_set": None}
        changes |= {"offense_team": "base", "defense_team": "base"} if self._settings["self_play"] else {}
        if name == "offense":
            changes["agent_play_goalie"] = False
        else:
            changes |= {"feature_set": "high", "action_set": match.action_set_of(DEFENSE)}
        plain = {"self_play": False, "kicks": self._settings["kicks"] if name == "offense" else "plain"}
        about = {key: self.about.get(f"{name}_{key}", self.about[key]) for key in ("head", "step")}
        about["settings"] = self.about["settings"] | changes | plain
        networks = [arrays for seat, arrays in enumerate(self.networks) if seat in self.seats_of(name)]
        return TeamPolicy(dataclasses.replace(match, **changes), networks, about)

    def resized(self, name: str) -> "TeamPolicy":
        """The team for a named scenario, in which it plays all of its sides' players."""
        return self.seated_in(_resized(self.scenario, name))

    def seated_in(self, scenario: Scenario) -> "TeamPolicy":
        """The team for another HFO match. A policy keeps its shirt, and a new shirt gets its side's first policy."""
        by_name, networks = dict(zip(self.spec.seat_names, self.networks, strict=True)), []
        for trained, wanted in self._counterparts(scenario):
            is_resized = trained.observations.players != wanted.observations.players
            if trained.actions != wanted.actions:
                raise InputError(
                    f"This policy plays {self.scenario.name}, and its high-level actions have a pass or a mark for "
                    f"each of those players. Train another for {scenario.name}."
                )
            if is_resized and self.network != "attention":
                fix = "To carry it to a larger scenario, train with --init-from. " * is_low_level_offense(trained)
                raise InputError(
                    f"This policy plays {self.scenario.name}, and cannot see the players of {scenario.name}. "
                    f"{fix}Only --network attention plays any size."
                )
            networks += [by_name.get(name, by_name[trained.seats[0]]) for name in wanted.seats]
        return TeamPolicy(scenario, networks, self.about)

    def playing(self, game: Scenario | GameSpec) -> "TeamPolicy":
        """The team for a task's `description`. A game may have moved or changed, if its agents see and do the same."""
        if isinstance(game, Scenario):
            return self.seated_in(game)
        trained, asked = (
            [dataclasses.replace(group, spaces=(), mask_source="") for group in spec.groups]
            for spec in (self.spec, game)
        )
        if trained != asked:
            raise InputError(
                f"This policy plays {_agents_of(self.spec)}, and --env {game.name} has {_agents_of(game)}. "
                "Give the --env and --env-args that it was trained with."
            )
        return self

    def env_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """For a game of --env: the run's `env` and `env_args`, with the changes that were given."""
        trained = self._settings
        if not given.get("env") and must_be_named(name := trained["env"]):
            raise InputError(
                f"This policy plays {name}, which is imported only if you name it. "
                f'Add --env {name}, or in Python env="{name}".'
            )
        name, arguments = given.get("env") or trained["env"], given.get("env_args") or trained["env_args"]
        return {
            "env": name,
            "env_args": merged_objects(trained["env_args"], arguments) if name == trained["env"] else arguments,
        }

    def check_carries_to(self, scenario: Scenario, may_lack_a_side: bool = False) -> None:
        """Refuses a match in which training cannot go on from these networks."""
        way = f"from {self.scenario.name} to {scenario.name}"
        if scenario.attackers < self.scenario.attackers or scenario.defenders < self.scenario.defenders:
            raise InputError(f"--init-from cannot carry a policy to fewer players, as {way}.")
        for trained, wanted in self._counterparts(scenario, may_lack_a_side):
            if trained.observations.players == wanted.observations.players or is_low_level_offense(trained):
                continue
            if trained.actions != wanted.actions or self.about["settings"]["inputs"] == "raw":
                raise InputError(
                    f"--init-from cannot carry this policy {way}: its actions or its raw inputs depend on the number "
                    "of players. Keep its scenario, or train anew."
                )

    @property
    def _groups(self) -> dict[str, GroupSpec]:
        return {group.name: group for group in self.spec.groups}

    def _counterparts(self, scenario: Scenario, may_lack_a_side: bool = False) -> list[tuple[GroupSpec, GroupSpec]]:
        """Each group of a match, after the one of this team that is to play it."""
        pairs = []
        for wanted in spec_of(scenario).groups:
            if (trained := self._groups.get(wanted.name)) is None:
                if may_lack_a_side:
                    continue
                raise InputError(
                    f"This policy was trained for the {self.spec.first_group.name} only, and the match has agents in "
                    f"the {wanted.name}. Script that side with --{wanted.name}-agents 0."
                )
            for name, before, asked in (
                ("--feature-set", trained.observations.feature_set, wanted.observations.feature_set),
                ("--action-set", *(match.action_set_of(side_of(trained)) for match in (self.scenario, scenario))),
            ):
                if before != asked:
                    raise InputError(f"This policy was trained with {name} {before}, not {asked}. Leave {name} out.")
            pairs.append((trained, wanted))
        return pairs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it as a policy file."""
        scenario = self.scenario and dataclasses.asdict(self.scenario)
        header = {"format": POLICY_FORMAT, "scenario": scenario, "specs": self.spec.as_json(), "about": self.about}
        arrays = {
            f"agent{seat}/{name}": array
            for seat, arrays_of_seat in enumerate(self.networks)
            for name, array in arrays_of_seat.items()
        }
        write_archive(named_path(path), header, arrays)


def _agents_of(spec: GameSpec) -> str:
    return "; ".join(f"{', '.join(group.seats)} with {group.describe()}" for group in spec.groups)


def _resized(trained: Scenario, name: str) -> Scenario:
    """A named match in which all players of the sides that were trained are agents, and see and act as they did."""
    settings = named_settings(name) | {key: getattr(trained, key) for key in CLIENT_SETTINGS}
    if not trained.offense_agents:
        settings |= {"offense_agents": 0, "offense_npcs": settings["offense_agents"]}
    if trained.defense_agents:
        if not settings["defense_npcs"]:
            raise InputError(f"This policy has defenders, and {name} has no place for them.")
        settings |= {"defense_npcs": 0, "defense_agents": settings["defense_npcs"], "agent_play_goalie": True}
    return Scenario(**settings)
