"""Tetris by placements: choose a column and a rotation, and the piece drops."""
