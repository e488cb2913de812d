"""What a run plays: HFO, a game of --env, or a diagnostic game."""
