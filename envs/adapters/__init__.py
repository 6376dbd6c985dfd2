"""Adapters that expose a compiled game as a Gymnasium or PettingZoo environment."""
