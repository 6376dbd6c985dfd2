"""Elo ratings and their intervals, the SPRT, Nash averaging and cycles, from game results."""
