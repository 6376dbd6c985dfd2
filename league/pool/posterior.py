"""A posterior over a new player's Elo, for choosing its most informative opponents."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit, softmax

from sparring.core.arrays import Floats
from sparring.league.ratings.scale import ELO, expected_score

GRID = np.linspace(-7.5, 7.5, 121)  # in the prior's standard deviations
PRIOR_STD = 200.0  # how far one snapshot's Elo usually is from the last one's


class EloPosterior:
    """A distribution over a grid of ratings, from a normal prior."""

    def __init__(self, mean: float, std: float = PRIOR_STD) -> None:
        self._elos, self._log_probs = mean + std * GRID, -0.5 * GRID**2

    def update(self, elo: float, results: Sequence[float]) -> None:
        """Condition on games against a player of that rating, each with result +1, 0 or -1."""
        points, gaps = (sum(results) + len(results)) / 2, (self._elos - elo) / ELO
        self._log_probs += points * log_expit(gaps) + (len(results) - points) * log_expit(-gaps)

    def most_informative(self, elos: Floats, errors: Floats, games: int) -> int:
        """Return the index of the opponent that would best pin the rating down.

        `elos` and their standard `errors` are (opponents,).

        A match measures a gap, most precisely between equals. To that variance, add the opponent's.
        No opponent counts as better known than one match makes it. Otherwise every snapshot would
        play the same few, and their quirks would bend the scale.
        """
        scores = expected_score(self._elos[:, None] - elos)
        information = games * softmax(self._log_probs) @ (scores * (1 - scores))
        variances = np.maximum((errors / ELO) ** 2, 4 / games)
        return int(np.argmax(information / (1 + information * variances)))
