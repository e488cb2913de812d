"""Ranks: starting and stopping them, their groups, and what they exchange at every step."""
