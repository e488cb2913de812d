"""Networks that see the whole team."""

from typing import ClassVar

from torch import Tensor, nn

from hfo_marl.errors import InputError


class TeamNetwork(nn.Module):
    """The base of a --network whose agents may exchange messages. It is built as `Class((agents, inputs), **args)`.

    Its agents are one group's. An absent one has died, has not appeared yet, or is a --teammate. Critics get an
    instance too, and `team[k].act` of a trained team is refused. For agents that differ, keep a layer for each inside
    it.

    With a `delay` of 1 an agent gets its teammates' inputs, and so their messages, a step late. At an episode's first
    step they are then absent. A message carries nothing older than one observation, but with --gru-size a listener
    remembers.
    """

    delay: ClassVar[int] = 0

    def forward(self, inputs: Tensor, active: Tensor) -> Tensor:
        """Returns each agent's features [batch, agent, n].

        Args:
            inputs: [batch, agent, input], in the order of the seats.
            active: Booleans [batch, agent]. The inputs of an absent agent are 0, and its features are not used.
        """
        raise NotImplementedError


class OwnFeatures(nn.Module):
    """A team's network as the torso of one seat, whose inputs are laid out as a `TeamEncoder` has them."""

    def __init__(self, team: TeamNetwork, seats: int, inputs: int) -> None:
        super().__init__()
        self.team = team
        self._sizes = [inputs, seats, seats, seats * inputs]

    def forward(self, rows: Tensor) -> Tensor:
        _, is_own, active, inputs = rows.split(self._sizes, dim=1)
        features = self.team(inputs.unflatten(1, (is_own.shape[1], -1)).clone(), active > 0)
        if not isinstance(features, Tensor) or features.ndim != 3 or features.shape[:2] != active.shape:
            got = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
            raise InputError(f"{type(self.team).__name__} must return one tensor [batch, agent, n], not {got}.")
        return features.where(is_own[..., None] > 0, 0).sum(dim=1)
