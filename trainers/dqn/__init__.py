"""Deep Q-learning (Mnih et al., 2015), with double targets, a dueling head and n-step returns."""
