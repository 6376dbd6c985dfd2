"""Training settings: their schema, YAML files, RLlib's `AlgorithmConfig`, and checks."""
