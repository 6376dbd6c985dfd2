"""Keeping rating within its share of a run's time, by leaving some snapshots unrated."""

from dataclasses import dataclass

RESERVE = 2  # costs kept for the final snapshot, which is always rated and may play longer games
DENSE_POOL = 200  # in a larger pool, ratings thin out in proportion, which keeps the fit small


@dataclass
class RatingBudget:
    """The time that rating has taken and is expected to take. Checkpoints store it."""

    seconds: float = 0.0
    """Seconds spent on rating so far."""
    cost: float = 0.0
    """Expected seconds for the next snapshot: an exponential moving average with decay 1/2."""

    def spend(self, seconds: float) -> None:
        """Record the time that rating one snapshot took."""
        self.seconds += seconds
        self.cost = (self.cost + seconds) / 2 if self.cost else seconds

    def allows(self, share: float, elapsed: float, done: float, unrated: int, pool: int) -> bool:
        """Return whether one more snapshot may be rated within `share` of the run's time.

        The run has taken `elapsed` seconds, and the fraction `done` of it is over. `unrated`
        snapshots have joined since the last that was rated, and `pool` have joined in all.
        """
        if share == 1:
            return True
        on_pace = self.seconds + self.cost <= share * elapsed
        leaves_enough = (self.seconds + (1 + RESERVE) * self.cost) * done <= share * elapsed
        return on_pace and leaves_enough and unrated >= pool / DENSE_POOL
