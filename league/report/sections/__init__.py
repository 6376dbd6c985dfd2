"""The data behind each section of a run's or a tournament's report."""
