"""Sparring: self-play training on RLlib, with a league and ratings that hold up."""
