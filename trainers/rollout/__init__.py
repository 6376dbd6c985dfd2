"""Sampling: env runners that step batches of games and return columns."""
