"""Chess by alpha-beta search, over a small network that is updated move by move (Nasu, 2018)."""
