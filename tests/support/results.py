"""A helper that makes up match results for `rate`."""


def match(first, second, wins, draws, losses):
    """Return the games of a match with this record for `first`, as `rate` takes them."""
    return [(first, second, score) for score in [1] * wins + [0.5] * draws + [0] * losses]
