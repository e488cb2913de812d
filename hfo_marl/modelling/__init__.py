"""Records real teams, fits models of them, and checks the simulator's skills against upstream's."""
