"""The policy of --kicks aimed."""

from hfo_marl.agents.acting.heads import AimedHead
from hfo_marl.agents.policy import VectorPolicy


class AimedPolicy(VectorPolicy, AimedHead):
    """Chooses between a touch, a shot and a pass, and corrects the aim of each."""
