"""A grid of training runs, and the scheduler that works through it."""
