"""Self-play: each side learns against a pool of the other side."""
