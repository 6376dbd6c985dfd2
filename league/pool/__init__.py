"""A run's own league: its snapshots, their rated games, and whom the learning policy meets."""
