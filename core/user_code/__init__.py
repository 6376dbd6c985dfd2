"""Loading a user's games, players and networks from files, and calling them safely."""
