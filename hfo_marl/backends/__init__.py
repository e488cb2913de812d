"""`Game`, and its forms: HFO on the simulator or on servers, the games of --env, and the diagnostic games."""
