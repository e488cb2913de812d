"""Which rank does what. With N agents, rank r is agent r % N of team r // N."""

import dataclasses

from hfo_marl.config import Config
from hfo_marl.processes.group import Group


@dataclasses.dataclass(frozen=True)
class Ranks:
    world: Group
    team: Group  # plays the same matches
    lockstep: Group  # takes every step, and saves every checkpoint, together
    weight_group: Group  # keeps the same weights
    lines: Group  # for Ape-X's messages from rank to rank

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
    """Each kind of traffic has a process group of its own, as some of them overlap in time."""
    agents, timeout = config.match.build().offense_agents, config.run.rank_timeout
    everyone, is_apex = range(world.size), config.run.topology == "apex"
    world = world.split([everyone], timeout)
    team = world.split([everyone[start : start + agents] for start in everyone[::agents]], timeout)
    learners = everyone[:agents] if is_apex else everyone
    sharing = [learners] if config.learning.share_weights else [learners[agent::agents] for agent in range(agents)]
    # An actor makes no call while it waits for a server.
    lines = world.split([everyone] if is_apex else [], timeout + config.server.server_timeout)
    return Ranks(world, team, team if is_apex else world, world.split(sharing, timeout), lines)
