"""Temporal-difference learning of the values of afterstates, for single-player games."""
