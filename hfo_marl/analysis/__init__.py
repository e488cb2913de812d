"""Statistics, figures, reports and match replays."""
