"""Forest: four in a line on a 4x4 torus."""
