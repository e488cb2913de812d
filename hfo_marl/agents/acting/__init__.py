"""From observations to actions in NumPy. An exported policy has copies of these modules, so none imports torch."""
