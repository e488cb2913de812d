"""Records upstream's scripted teams, fits the simulator's scripted players to them, and checks the result."""
