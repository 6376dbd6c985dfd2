"""What the games show, in a few plain sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sparring.league.findings import Findings
from sparring.league.ratings.notes import listed
from sparring.league.ratings.scale import expected_score
from sparring.league.ratings.scores import interval, readable_score
from sparring.league.store import Store

NASH_SHORTFALL = 0.45  # a leader with a lower Nash average than this is worth a word
WORSE_AGAIN = 1.5  # margins by which the peak of many noisy snapshots must beat the latest


class Gap(NamedTuple):
    """How far one player is above another, with the 95% interval."""

    size: float
    low: float
    high: float
    unit: str

    @property
    def sign(self) -> int:
        """0 where luck could explain it."""
        return (self.low > 0) - (self.high < 0)

    def __neg__(self) -> "Gap":
        return Gap(-self.size, -self.high, -self.low, self.unit)

    def __str__(self) -> str:
        size, low, high = (
            f"{round(value):,}" if self.unit == "Elo" else readable_score(value)
            for value in self[:3]
        )
        return f"{size} {self.unit} (95% interval: {low} to {high})"


def verdict(store: Store, findings: Findings, policy: Sequence[str]) -> list[str]:
    """The main point first. `policy` has a run's rated snapshots, oldest first."""
    judge = _Judge(store, findings)
    sentences = list(judge.of_run(policy) if policy else judge.of_tournament())
    if findings.table.cycles:
        sentences.append(f"No one order tells the whole story: {findings.table.cycles[0]}.")
    return sentences


class _Judge:
    def __init__(self, store: Store, findings: Findings) -> None:
        self._findings, self._scale = findings, findings.scale
        self._ranked = [player.name for player in findings.table.players]
        self._places = {name: n for n, name in enumerate(self._scale.names if self._scale else ())}
        self._scores = dict(zip(findings.entrants, store.scores(), strict=True))

    def of_tournament(self) -> Iterator[str]:
        findings, (first, *others) = self._findings, self._ranked
        if self._scale and self._scale.groups.max():
            yield "These games cannot say who is the strongest: some groups of players never met."
            return
        if not others:
            own = findings.table[first]
            yield f"{first} scores {Gap(own.figure, own.low, own.high, 'points')} in a game."
            return
        if findings.sprt:
            yield findings.sprt.verdict(*findings.entrants)
        gap = self._gap(first, others[0])
        if {first, others[0]} <= findings.table.anchors.keys():
            yield f"{first} is first and {others[0]} second, as their given ratings say."
        elif gap.sign:
            yield f"{first} is the strongest, ahead of {others[0]} by {gap}."
            if self._scale:
                yield f"At that gap, it expects to score {expected_score(gap.size):.0%} against it."
        else:
            close = [other for other in others if not self._gap(first, other).sign]
            yield f"It is too close to call between {listed([first, *close])}."
            yield f"{first} leads {others[0]} by {gap}, which luck could explain."
        if self._scale and (average := findings.table[first].nash_average) < NASH_SHORTFALL:
            best = max(findings.table.players, key=lambda player: player.nash_share).name
            yield (
                f"But {first} owes its place to the weaker players: against the hardest mixture of "
                f"the field, which leans most on {best}, it would score {average:.0%}."
            )

    def of_run(self, policy: Sequence[str]) -> Iterator[str]:
        first, latest = policy[0], policy[-1]
        if first == latest:
            yield "Only the first snapshot has been rated so far."
            return
        gain = self._gap(latest, first)
        yield {
            1: f"Training made the policy stronger, by {gain}.",
            0: f"Training has not clearly changed the policy's strength: the change is {gain}.",
            -1: f"Training made the policy weaker, by {-gain}.",
        }[gain.sign]
        fixed = [name for name in self._ranked if self._findings.entrants[name].role is None]
        words = {1: "above", 0: "level with", -1: "below"}
        sides = {sign: [n for n in fixed if self._gap(latest, n).sign == sign] for sign in words}
        parts = [f"{words[sign]} {listed(names)}" for sign, names in sides.items() if names]
        verb = "is rated" if self._scale else "scores"
        yield f"The latest snapshot {verb} {', and '.join(parts)}."
        peak = min(policy, key=self._ranked.index)
        lost = self._gap(peak, latest)
        if peak not in (first, latest) and lost.size > WORSE_AGAIN * (lost.high - lost.size):
            yield f"It has fallen back since {peak}, by {lost}."

    def _gap(self, one: str, other: str) -> Gap:
        if self._scale:
            gap = self._scale.gap(self._places[one], self._places[other])
            return Gap(gap.elo, gap.low, gap.high, "Elo")
        leads = self._scores[one] - self._scores[other]  # seed by seed
        leads = leads[~np.isnan(leads)]
        if len(leads) < 2:
            return Gap(float(leads.sum()), -np.inf, np.inf, "points")
        return Gap(*interval(leads), "points")
