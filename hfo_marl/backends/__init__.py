"""`Game`, and its forms: HFO on the simulator or on servers, and the diagnostic games."""
