"""`hfo-marl adapt`: plays a real team, refits a model of it, and trains against that, round after round."""
