"""Simple players to measure others against."""
