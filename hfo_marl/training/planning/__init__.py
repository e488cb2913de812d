"""From a training command to a run's folder and settings. Launchers use `resolve`, which needs no torch."""
