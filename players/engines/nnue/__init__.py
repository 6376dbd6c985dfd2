"""Sparring's chess engine: alpha-beta search over an NNUE evaluation (Nasu, 2018)."""
