"""Results to rate."""


def match(first, second, wins, draws, losses):
    return [(first, second, score) for score in [1] * wins + [0.5] * draws + [0] * losses]
