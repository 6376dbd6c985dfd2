"""Where a run stands: how much of its budget is spent, and which phase it is in."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from sparring.trainers.config.settings import Phase, Settings


class Spent(NamedTuple):
    steps: int = 0
    games: int = 0
    seconds: float = 0.0


@dataclass
class Clock:
    """What a run has spent, in all and up to the start of its phase. A checkpoint keeps it."""

    spent: Spent = field(default_factory=Spent)
    phase: int = 0
    phase_began: Spent = field(default_factory=Spent)

    def advance(self, spent: Spent, settings: Settings) -> None:
        """Note what has been spent by now, and move on to the next phase if this one is over."""
        self.spent = spent
        last = max(len(settings.phases) - 1, 0)
        self.phase = min(self.phase, last)  # a resume may bring fewer
        if self.phase < last and self._share_of(settings.phases[self.phase]) >= 1:
            self.phase, self.phase_began = self.phase + 1, spent

    def progress(self, settings: Settings) -> float:
        """Return the share of the run that is done: by its own limits, or else by its phases."""
        if settings.time or settings.steps or not settings.phases:
            return _share(self.spent, settings.steps, None, settings.time)
        return (self.phase + self._share_of(settings.phases[self.phase])) / len(settings.phases)

    def _share_of(self, phase: Phase) -> float:
        now, then = self.spent, self.phase_began
        spent = Spent(now.steps - then.steps, now.games - then.games, now.seconds - then.seconds)
        return _share(spent, phase.steps, phase.games, phase.time)


def _share(spent: Spent, *limits: float | None) -> float:
    shares = (used / (limit or math.inf) for used, limit in zip(spent, limits, strict=True))
    return min(max(shares), 1.0)
