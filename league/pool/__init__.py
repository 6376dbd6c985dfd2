"""A run's league: its snapshot pool, the rating of snapshots, and matchmaking."""
