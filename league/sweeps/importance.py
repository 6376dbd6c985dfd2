"""Which of a sweep's settings mattered: how much of the scores' variance each one accounts for.

The scores after the first stage are regressed on one setting at a time. Only there have all trials
had the same training, with the settings that they were given. Numbers enter as a parabola in their
rank, since the best may lie between the ends, and other values have a mean each. A permutation test
says how often chance does as well, and Holm's method allows for the number of settings.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from sparring.core.arrays import Floats
from sparring.league.sweeps.record import SweepRecord, Trial
from sparring.league.sweeps.space import Domain, written

PERMUTATIONS = 4_999
LEVEL = 0.05
SPARE_TRIALS = 3  # beyond a fit's parameters, with fewer of which it says nothing


class Importance(NamedTuple):
    key: str
    share: float | None
    """The adjusted share of the variance, or None if there are too few trials to tell."""
    p_value: float | None
    """The probability that chance gives any of the settings as much."""
    best: str | None
    """The value or the range of values that did best, if the setting clearly mattered."""

    @property
    def is_clear(self) -> bool:
        return self.p_value is not None and self.p_value <= LEVEL


def first_scores(record: SweepRecord) -> dict[str, float]:
    """Return each trial's score after its first stage, by its run's id."""
    return {trial.run_id: trial.stages[0].score for trial in record.trials if trial.stages}


def importances(record: SweepRecord) -> list[Importance]:
    """Return the importance of each swept setting, the greatest first.

    A trial that failed in its first stage counts with the worst score of any.
    """
    merits = {run_id: record.sign * score for run_id, score in first_scores(record).items()}
    trials = [trial for trial in record.trials if trial.stages or trial.status == "failed"]
    worst = min(merits.values(), default=0.0)
    scores = np.array([merits.get(trial.run_id, worst) for trial in trials])
    space = record.design.space
    found = [_importance(key, domain, trials, scores) for key, domain in space.items()]
    found.sort(key=lambda row: 2 if row.p_value is None else row.p_value)
    tested, least = sum(row.p_value is not None for row in found), 0.0
    for place, row in enumerate(found[:tested]):
        least = max(least, min((tested - place) * (row.p_value or 0), 1))
        found[place] = row._replace(p_value=least, best=row.best if least <= LEVEL else None)
    return sorted(found, key=lambda row: (not row.is_clear, row.share is None, -(row.share or 0)))


def _importance(key: str, domain: Domain, trials: list[Trial], scores: Floats) -> Importance:
    if len(set(scores)) < 2:
        return Importance(key, None, None, None)
    values, count = [trial.overrides[key] for trial in trials], len(trials)
    features = _features(domain, values)
    parameters = int(np.linalg.matrix_rank(features))
    if not 1 < parameters <= count - SPARE_TRIALS:
        return Importance(key, None, None, None)
    projection, centred = (
        features @ np.linalg.pinv(features),
        (scores - scores.mean()) / scores.std(),
    )
    shuffled = np.random.default_rng(0).permuted(np.tile(centred, (PERMUTATIONS, 1)), axis=1)
    fitted = projection @ centred
    by_chance = np.square(shuffled @ projection).sum(axis=1) >= fitted @ fitted - 1e-9
    unexplained = (1 - fitted @ fitted / (centred @ centred)) * (count - 1) / (count - parameters)
    p_value = (1 + by_chance.sum()) / (1 + PERMUTATIONS)
    best = _best(domain, values, fitted)
    return Importance(key, float(max(1 - unexplained, 0)), float(p_value), best)


def _features(domain: Domain, values: list[Any]) -> Floats:
    if domain.is_ordered:
        return np.vander(rankdata(values) / len(values), 3)
    return np.eye(len(domain.values))[list(map(domain.values.index, values))]


def _best(domain: Domain, values: list[Any], fitted: Floats) -> str:
    if domain.is_list:
        return written(values[fitted.argmax()])
    around = [values[index] for index in np.argsort(-fitted)[: max(len(values) // 3, 2)]]
    between = [value for value in values if min(around) <= value <= max(around)]
    if len(between) > len(values) // 2:  # both ends did well
        return written(around[0])
    return f"{written(min(around))} to {written(max(around))}"
