"""The run folder: its settings, logs, checkpoints and policies, and their formats."""
