"""The built-in simulator: physics, referee, features and scripted players, in NumPy and Numba."""
