"""Learning: the `RLModule`, the `Learner`, its optimiser and the replay buffer."""
