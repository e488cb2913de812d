"""Stored experience. It knows no simulator and no process group."""
