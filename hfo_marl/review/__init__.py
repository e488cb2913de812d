"""Looking at played episodes: their events, the player and the match report."""
