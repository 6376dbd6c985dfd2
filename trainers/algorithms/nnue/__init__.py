"""Training a chess engine's evaluation, an NNUE, on the games of its own shallow search.

Only quiet positions are learned. Where a capture or a check is pending, the score comes from the
search and not from the position as it stands, so there is nothing for an evaluation to learn.
"""
