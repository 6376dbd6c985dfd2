"""The league within an algorithm: its pool, matchmaking, exploiters and phases."""
