"""Which rank does what. With N seats, rank r has seat r % N of team r // N. With --one-process it is team r."""

import dataclasses

from hfo_marl.config import Config
from hfo_marl.distributed.group import RankGroup
from hfo_marl.specs import GameSpec


@dataclasses.dataclass(frozen=True)
class Ranks:
    """One rank's groups and seats."""

    world: RankGroup
    team: RankGroup  # plays the same matches
    lockstep: RankGroup  # takes every step, and saves every checkpoint, together
    weight_group: RankGroup  # keeps the same weights
    channels: RankGroup  # for Ape-X's messages from rank to rank
    seats: range  # those that this rank holds

    @property
    def team_index(self) -> int:
        return self.world.rank // self.team.size

    @property
    def teams(self) -> int:
        return self.world.size // self.team.size

    def rank_of(self, seat: int) -> int:
        """The rank that a held seat has, or would have in a process of its own. Its logs and seeds go by this."""
        return self.home + seat - self.seats.start

    @property
    def home(self) -> int:
        """The number of the folder that has this process's checkpoints: that of its first seat."""
        return self.world.rank * len(self.seats)


def arrange(world: RankGroup, config: Config, spec: GameSpec) -> Ranks:
    """Makes this rank's groups. Each kind of traffic has a process group of its own, as some overlap in time."""
    size, timeout = 1 if config.run.one_process else min(spec.seats, world.size), config.run.rank_timeout
    everyone, is_apex = range(world.size), config.run.topology == "apex"
    world = world.split([everyone], timeout)
    team = world.split([everyone[start : start + size] for start in everyone[::size]], timeout)
    learners = everyone[:size] if is_apex else everyone
    # The places within a team of the ranks that have the same weights.
    alike = [[place] for place in range(size)]
    if config.learning.share_weights and size > 1:
        alike = [list(spec.seats_of(group)) for group in spec.groups]
    sharing = [[rank for rank in learners if rank % size in places] for places in alike]
    # An actor makes no call while it waits for a server.
    channels = world.split([everyone] if is_apex else [], timeout + config.server.server_timeout)
    lockstep = team if is_apex else world
    weight_group = world.split(sharing, timeout).with_shared_sums(timeout)
    return Ranks(world, team, lockstep, weight_group, channels, team.held_seats(spec.seats))
