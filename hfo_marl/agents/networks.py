"""The public import path of the compiled network and its optimizer."""

from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.optimizers import Adam

__all__ = ["Adam", "Mlp"]
