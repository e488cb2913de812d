"""What the player shows of an episode's agents: their choices, rewards, values and probabilities."""

from typing import Any

import numpy as np

from hfo_marl.agents.appraisal import Appraiser
from hfo_marl.game.scenario import Scenario
from hfo_marl.memories import blank_memory
from hfo_marl.review.episode import Episode
from hfo_marl.review.player import rounded, spaced, worded
from hfo_marl.runs.team_policy import TeamPolicy
from hfo_marl.tasks.hfo.connections import MatchControls


class Commentator:
    """`team` is None for a scripted offense. `has_rewards` is false if the game's stand in for a user's."""

    def __init__(self, scenario: Scenario, team: TeamPolicy | None, has_rewards: bool) -> None:
        self._scenario, self._team, self._has_rewards = scenario, team, has_rewards
        self._controls = MatchControls(scenario)
        seats = zip(team, team.networks, strict=True) if team else ()
        self._appraisers = [Appraiser(policy, arrays, team.about["settings"]) for policy, arrays in seats if team]

    def agents_of(self, episode: Episode) -> list[dict[str, Any]]:
        """Plain values for JSON."""
        assert episode.decisions is not None
        observations, moves, rewards = episode.decisions
        agents: list[dict[str, Any]] = [
            {
                "player": episode.roster.index(player),
                "rewards": rounded(rewards[:, seat], 3) if self._has_rewards else None,
            }
            for seat, player in enumerate(self._scenario.agent_shirts)
        ]
        if self._team is None:
            return agents
        commands, rows = self._controls.commands(moves, observations), self._rows(self._team, observations)
        for seat, (agent, appraiser) in enumerate(zip(agents, self._appraisers, strict=True)):
            kinds, probabilities, values = appraiser.appraise(rows[seat], moves[:, seat])
            agent["kinds"] = names = list(map(spaced, appraiser.kind_names))
            agent["choices"] = [names[kind] for kind in kinds]
            if self._scenario.action_sets[seat] != "low":
                agent["choices"] = [
                    worded(command, self._scenario.sides[seat]) for command in commands[:, seat].tolist()
                ]
            agent["probabilities"] = None if probabilities is None else rounded(probabilities)
            agent["values"] = None if values is None else rounded(values)
        return agents

    @staticmethod
    def _rows(team: TeamPolicy, observations: np.ndarray) -> list[np.ndarray]:
        """For each seat, [step, feature]. It goes step by step, for messages that arrive a step late."""
        memory = blank_memory(1, len(team), team.memory_size)
        steps = [[rows.copy() for rows in team.rows(seen[None], None, memory)] for seen in observations]
        return [np.concatenate(of_seat) for of_seat in zip(*steps, strict=True)]
