"""Deep Q-learning (Mnih et al., 2015), with n-step returns, double targets and a dueling head."""
