"""Policy-and-value networks, and the player that a snapshot of one becomes. Imports torch."""
