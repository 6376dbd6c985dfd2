"""Tetris by placements: an action is a column and a rotation, and the piece drops straight down."""
