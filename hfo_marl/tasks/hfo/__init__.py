"""HFO as a task, on the simulator or on servers."""
