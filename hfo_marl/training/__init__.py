"""The training loop, and what plans, checks and builds its parts. It knows no particular game."""
