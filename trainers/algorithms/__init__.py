"""The RLlib algorithms, in a folder each, and their registry."""

ALGORITHMS = {
    "ppo": "sparring.trainers.algorithms.ppo.settings:PPOSettings",
    "dqn": "sparring.trainers.algorithms.dqn.settings:DQNSettings",
    "alphazero": "sparring.trainers.algorithms.alphazero.settings:AlphaZeroSettings",
    "afterstate": "sparring.trainers.algorithms.afterstate.settings:AfterstateSettings",
    "nnue": "sparring.trainers.algorithms.nnue.settings:NNUESettings",
}
"""The `Hyperparameters` of each algorithm, by the name that it has in a config."""
