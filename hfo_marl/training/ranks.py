"""Which rank does what. With N agents, rank r is agent r % N of team r // N."""

import dataclasses

from hfo_marl.config import Config
from hfo_marl.training.group import Group


@dataclasses.dataclass(frozen=True)
class Ranks:
    world: Group
    team: Group  # plays the same matches
    lockstep: Group  # takes every step, and saves every checkpoint, together
    twins: Group  # keeps the same weights

    @property
    def agent(self) -> int:
        return self.team.rank

    @property
    def team_index(self) -> int:
        return self.world.rank // self.team.size

    @property
    def teams(self) -> int:
        return self.world.size // self.team.size


def arrange(world: Group, config: Config) -> Ranks:
    agents, timeout = config.match.build().offense_agents, config.run.rank_timeout
    everyone = range(world.size)
    world = world.split([everyone], timeout)
    team = world.split([everyone[start : start + agents] for start in everyone[::agents]], timeout)
    if config.learning.share_weights:
        twins = world.split([everyone], timeout)
    else:
        twins = world.split([everyone[agent::agents] for agent in range(agents)], timeout)
    return Ranks(world, team, world, twins)
