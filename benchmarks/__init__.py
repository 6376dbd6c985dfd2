"""Benchmarks of speed, memory and learning. `make bench` runs all but `study` and `curve`."""
