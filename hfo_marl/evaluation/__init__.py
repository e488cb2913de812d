"""Greedy play: whole episodes and their summary, and the policies that a run keeps."""
