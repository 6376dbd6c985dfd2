"""Playing a single-player game by the values of afterstates, with or without looking ahead."""
