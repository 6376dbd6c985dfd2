"""The built-in games, one per folder."""
