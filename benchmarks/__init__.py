"""Speed, where possible as a ratio to a peer. `make bench` runs all but `study` and `curve`."""
