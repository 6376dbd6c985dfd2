"""Finding the opponents that tell most about a new snapshot."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit, softmax

from sparring.envs.arrays import Floats
from sparring.league.ratings.scale import ELO, expected_score

OFFSETS = np.linspace(-1_500, 1_500, 121)  # the ratings that are weighed, from the last snapshot's
DRIFT = 200.0  # how far one snapshot's Elo usually is from the last one's


class Belief:
    """How likely each rating is for the snapshot, as its results come in."""

    def __init__(self, last_elo: float) -> None:
        self._elos = last_elo + OFFSETS
        self._log_chances = -0.5 * (OFFSETS / DRIFT) ** 2

    def learn(self, elo: float, results: Sequence[float]) -> None:
        """From games against a player with that rating, each +1, 0 or -1."""
        points, gaps = (sum(results) + len(results)) / 2, (self._elos - elo) / ELO
        self._log_chances += points * log_expit(gaps) + (len(results) - points) * log_expit(-gaps)

    def most_telling(self, elos: Floats, errors: Floats, games: int) -> int:
        """Which of these players, with these standard errors, would best pin the rating down.

        A match measures a gap, most precisely between equals. To that variance, add the opponent's.
        None counts as better known than one match makes it. Otherwise a few would be met by every
        snapshot, and their quirks would bend the scale.
        """
        scores = expected_score(self._elos[:, None] - elos)
        information = games * softmax(self._log_chances) @ (scores * (1 - scores))
        variances = np.maximum((errors / ELO) ** 2, 4 / games)
        return int(np.argmax(information / (1 + information * variances)))
