"""Random trial games, which check a user's game before it is used and detect later edits."""
