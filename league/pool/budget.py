"""Keeping rating to its share of a run, by leaving some snapshots unrated."""

from dataclasses import dataclass

RESERVE = 2  # for the final snapshot, which is always rated, and whose games may be longer
DETAIL = 200  # past so many snapshots, ratings thin out in proportion, which keeps the fit small


@dataclass
class RatingBudget:
    """A checkpoint keeps this."""

    seconds: float = 0.0
    """Spent on rating so far."""
    cost: float = 0.0
    """The guess for the next snapshot: a mean in which each counts half as much as the next."""

    def spend(self, seconds: float) -> None:
        self.seconds += seconds
        self.cost = (self.cost + seconds) / 2 if self.cost else seconds

    def allows(self, share: float, elapsed: float, done: float, unrated: int, pool: int) -> bool:
        """Whether to rate one more, after `elapsed` seconds, with that share of the run `done`.

        `unrated` snapshots have joined since the last that was rated, and `pool` in all.
        """
        if share == 1:
            return True
        on_pace = self.seconds + self.cost <= share * elapsed
        leaves_enough = (self.seconds + (1 + RESERVE) * self.cost) * done <= share * elapsed
        return on_pace and leaves_enough and unrated >= pool / DETAIL
