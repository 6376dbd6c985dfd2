"""The user's options for rating: anchors, prior, first-mover advantage and what ranks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sparring.core.errors import InputError, unknown_name

PRIOR = 1.0
RANKINGS = ("return", "elo")
MIN_PRIOR, MAX_PRIOR = 0.001, 1_000_000
MAX_ANCHOR, MAX_SPREAD = 100_000, 8_000


@dataclass(frozen=True)
class RatingConfig:
    """The options of rating. A store keeps the fields among its settings, by name."""

    anchors: Mapping[str, float] = field(default_factory=dict)
    """Ratings that are given, not fitted. With none, `random` is 0, or else the mean is."""
    prior: float = PRIOR
    """Number of virtual draws for each player."""
    first_mover: bool = False
    """Whether to fit an advantage for seat 0."""
    rank_by: str | None = None
    """One of RANKINGS. By default, players go by their mean returns if those vary in size."""

    def __post_init__(self) -> None:
        if self.rank_by not in (None, *RANKINGS):
            raise unknown_name("ranking", str(self.rank_by), RANKINGS)
        if self.prior and not MIN_PRIOR <= self.prior <= MAX_PRIOR:
            raise InputError(
                f"The prior is a number of virtual draws: 0, or from {MIN_PRIOR} to "
                f"{MAX_PRIOR:,}. It cannot be {self.prior}."
            )
        for name, elo in self.anchors.items():
            if math.isnan(elo) or abs(elo) > MAX_ANCHOR:
                raise InputError(
                    f"The anchor {name!r} needs a rating within ±{MAX_ANCHOR:,}, not {elo}."
                )
        if self.anchors and max(self.anchors.values()) - min(self.anchors.values()) > MAX_SPREAD:
            raise InputError(f"Anchors may be at most {MAX_SPREAD:,} Elo apart. Keep fewer.")

    def check(self, names: Sequence[str]) -> None:
        """Raise InputError if an anchor is not among these players."""
        for name in self.anchors:
            if name not in names:
                raise unknown_name("anchor", name, names)


def read_anchors(pairs: Iterable[str]) -> dict[str, float]:
    """Parse anchors given as `NAME=ELO`. The last `=` divides, since a name may hold one."""
    anchors: dict[str, float] = {}
    for pair in pairs:
        name, _, elo = pair.rpartition("=")
        if name in anchors:
            raise InputError(f"{name!r} is anchored twice: keep one.")
        try:
            anchors[name] = float(elo if name else "")
        except ValueError:
            raise InputError(f"Cannot read the anchor {pair!r}: write it as NAME=ELO.") from None
    return anchors
