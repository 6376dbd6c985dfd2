"""The torch networks, and the evaluator that runs them. They import only torch and numpy.

`nnue_layout.py` needs no torch, so the chess engine plays without it.
"""
