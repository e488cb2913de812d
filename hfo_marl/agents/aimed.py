"""The policies of --kicks aimed and planned."""

from hfo_marl.agents.acting.heads import AimedHead, PlannedHead
from hfo_marl.agents.policy import VectorPolicy


class AimedPolicy(VectorPolicy, AimedHead):
    """Chooses between a touch, a shot and a pass, and corrects the aim of each."""


class PlannedPolicy(VectorPolicy, PlannedHead):
    """Chooses among plans for a shot, for passes and for a run to the ball."""
