"""From a training command to a run's folder and settings. Launchers use it, so it starts without torch."""
