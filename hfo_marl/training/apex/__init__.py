"""Ape-X (Horgan et al. 2018): acting teams send their episodes to a learning team."""
