"""What a run tells of itself: logs, timings and the progress bar."""
