"""Whether a run can work. All of it comes before the first write."""
