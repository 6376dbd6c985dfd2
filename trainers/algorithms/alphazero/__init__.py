"""AlphaZero (Silver et al., 2018): a network learns to predict what search with it finds."""
