"""Games whose rules are Numba functions over a flat state."""
