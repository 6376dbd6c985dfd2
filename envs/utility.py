"""How a game's returns relate to each other, which decides how it is rated and searched."""

from enum import StrEnum

import numpy as np

from sparring.core.arrays import Floats

MAX_SEATS = 8
DECIMALS = 9  # returns that agree to so many are equal, whatever the order of their sums


class Utility(StrEnum):
    """The kinds of returns. All but the first have OpenSpiel's names."""

    WIN_LOSS = "win_loss"
    """There are two seats, and only who has the higher return counts."""
    ZERO_SUM = "zero_sum"
    GENERAL_SUM = "general_sum"
    IDENTICAL = "identical"
    """The seats are a team, and have the same return."""


def results_of(returns: Floats) -> Floats:
    """Return +1 for the higher of two returns, -1 for the lower, and 0 for equals: (..., 2)."""
    results: Floats = np.sign((returns - returns[..., ::-1]).round(DECIMALS))
    return results


def vary_in_size(returns: Floats) -> bool:
    """Return whether two seats' returns, (games, 2), say more than who won.

    They do not if every win pays alike, and so does every draw.
    """
    outcomes = np.unique(np.sort(returns.round(DECIMALS), axis=1) + 0.0, axis=0)
    draws = np.count_nonzero(outcomes[:, 0] == outcomes[:, 1])
    return bool(max(draws, len(outcomes) - draws) > 1)


def utility_of(returns: Floats) -> Utility:
    """Return the kind of utility that these games show. `returns` is (games, seats)."""
    returns, seats = returns.round(DECIMALS), returns.shape[1]
    if seats == 1:
        return Utility.GENERAL_SUM
    if returns.any() and not np.ptp(returns, axis=1).any():
        return Utility.IDENTICAL
    if seats == 2 and not vary_in_size(returns):
        return Utility.WIN_LOSS
    is_zero_sum = np.allclose(returns.sum(axis=1), 0, atol=1e-6)
    return Utility.ZERO_SUM if is_zero_sum else Utility.GENERAL_SUM
