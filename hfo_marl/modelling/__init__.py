"""Records upstream's scripted team, fits the simulator's scripted players to it, and checks the result."""
