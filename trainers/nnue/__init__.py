"""A chess evaluation learns what alpha-beta search finds with it, and how its games end."""
