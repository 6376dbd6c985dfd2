"""What a reader must know before trusting the ratings, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparring.envs.arrays import Bools, Ints
from sparring.league.ratings.method import Method
from sparring.league.ratings.scale import Scale
from sparring.league.ratings.tally import DRAW, LOSS, WIN

MOST_NAMES, MOST_SETS = 4, 6


def caveats(scale: Scale, method: Method) -> Iterator[str]:
    records = scale.tally.by_player(len(scale.names)).sum(axis=1)
    perfect = {
        "won": records[:, LOSS] + records[:, DRAW] == 0,
        "lost": records[:, WIN] + records[:, DRAW] == 0,
    }
    if scale.groups.max():
        yield (
            f"The pool is not connected. These groups never met: {_sets(scale, scale.groups)}. "
            "Compare ratings only within a group."
        )
    others = ~(perfect["won"] | perfect["lost"])  # those two kinds get sentences of their own
    if len(set(scale.tiers[others])) > len(set(scale.groups[others])):
        yield (
            "The pool is ill-connected. Where two of these sets met, the higher one won every "
            f"game: {_sets(scale, scale.tiers)}. The gaps between them come from the prior, and "
            "may be far larger."
        )
    if scale.prior != method.prior:
        yield (
            "With no prior, this ill-connected pool has infinite gaps. So these ratings have "
            f"{scale.prior:g} virtual draw for each player."
        )
    for verb, which in perfect.items():
        if which.any():
            score = "a perfect score" if verb == "won" else "a score of zero"
            yield f"{_ranked(scale, which)} {verb} every game, and {score} only bounds a rating."
    unbeaten = (records[:, LOSS] == 0) & (records[:, WIN] > 0) & (records[:, DRAW] > 0)
    if unbeaten.any() and records[scale.elos.argmax(), LOSS] and not scale.groups.max():
        yield f"{_ranked(scale, unbeaten)} never lost, but did not come first: draws cost points."


def listed(names: Sequence[str]) -> str:
    """Such as `a, b and c`, or `a, b, c and 7 more`."""
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)


def _ranked(scale: Scale, which: Bools) -> str:
    order = np.argsort(-scale.elos, kind="stable")
    return listed([scale.names[player] for player in order[which[order]]])


def _sets(scale: Scale, labels: Ints) -> str:
    """From the set with the best player down."""
    order = list(dict.fromkeys(labels[np.argsort(-scale.elos, kind="stable")]))
    sets = [f"({_ranked(scale, labels == label)})" for label in order[:MOST_SETS]]
    return ", ".join(sets) + (f" and {len(order) - len(sets):,} more" if order[MOST_SETS:] else "")
