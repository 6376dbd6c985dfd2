"""Notes that warn the reader where ratings cannot be taken at face value."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparring.core.arrays import Bools, Ints
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.tally import DRAW, LOSS, WIN

MAX_NAMES, MAX_SETS = 4, 6


def caveats(fit: EloFit, config: RatingConfig) -> Iterator[str]:
    """Yield a note for each flaw of the fit: unconnected groups, perfect scores and the like."""
    records = fit.tally.by_player(len(fit.names)).sum(axis=1)
    perfect = {
        "won": records[:, LOSS] + records[:, DRAW] == 0,
        "lost": records[:, WIN] + records[:, DRAW] == 0,
    }
    if fit.groups.max():
        yield (
            f"The pool is not connected. These groups never met: {_sets(fit, fit.groups)}. "
            "Compare ratings only within a group."
        )
    others = ~(perfect["won"] | perfect["lost"])  # those two kinds get sentences of their own
    if len(set(fit.tiers[others])) > len(set(fit.groups[others])):
        yield (
            "The pool is ill-connected. Where two of these sets met, the higher one won every "
            f"game: {_sets(fit, fit.tiers)}. The gaps between them come from the prior, and "
            "may be far larger."
        )
    if fit.prior != config.prior:
        yield (
            "With no prior, this ill-connected pool has infinite gaps. So these ratings have "
            f"{fit.prior:g} virtual draw for each player."
        )
    for verb, which in perfect.items():
        if which.any():
            score = "a perfect score" if verb == "won" else "a score of zero"
            yield f"{_ranked(fit, which)} {verb} every game, and {score} only bounds a rating."
    unbeaten = (records[:, LOSS] == 0) & (records[:, WIN] > 0) & (records[:, DRAW] > 0)
    if unbeaten.any() and records[fit.elos.argmax(), LOSS] and not fit.groups.max():
        yield f"{_ranked(fit, unbeaten)} never lost, but did not come first: draws cost points."


def join_names(names: Sequence[str]) -> str:
    """Join names as in `a, b and c`, or `a, b, c and 7 more`."""
    names = list(map(str, names))  # a program may give `rate` numbers for names
    if len(names) > MAX_NAMES:
        names = [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)


def _ranked(fit: EloFit, which: Bools) -> str:
    order = np.argsort(-fit.elos, kind="stable")
    return join_names([fit.names[player] for player in order[which[order]]])


def _sets(fit: EloFit, labels: Ints) -> str:
    """List the sets of players that share a label, starting with the best player's."""
    order = list(dict.fromkeys(labels[np.argsort(-fit.elos, kind="stable")]))
    sets = [f"({_ranked(fit, labels == label)})" for label in order[:MAX_SETS]]
    return ", ".join(sets) + (f" and {len(order) - len(sets):,} more" if order[MAX_SETS:] else "")
