"""The public import path of the compiled network and its optimizer."""

from hfo_marl.networks.mlp import Adam, Mlp

__all__ = ["Adam", "Mlp"]
