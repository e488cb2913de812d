"""Algorithms, their networks and exploration. They know no simulator and no process group."""
