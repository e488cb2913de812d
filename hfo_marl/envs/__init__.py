"""Gymnasium and PettingZoo environments on the built-in simulator."""
