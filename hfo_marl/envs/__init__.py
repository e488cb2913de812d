"""Gymnasium and PettingZoo environments, on the simulator or on servers."""
