"""The machine: paths, the console, RAM, child processes and the cache of compiled kernels."""
