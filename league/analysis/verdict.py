"""The verdict: what the games show, in a few plain sentences.

A rating sums up a player's games against everyone, so it can put one player above another that it
never beat. The verdict then begins with who is hardest to beat, and no sentence ranks two players
against the evidence of their own games.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparring.league.analysis.matchups import (
    IN_RETURN,
    Gap,
    HeadToHead,
    Matchup,
    ReturnRecord,
    WdlRecord,
    head_to_head,
)
from sparring.league.ratings.notes import join_names
from sparring.league.ratings.scores import readable_score
from sparring.league.store.database import MAIN

if TYPE_CHECKING:
    from sparring.league.analysis.summary import LeagueSummary

ROUNDING = 1e-9  # of an exact measure
LEAST_GAMES = 30  # without a loss, before that is worth saying
MAX_RIVALS = 8  # of the leader that are looked into, and of the strongest that each must have met
MIN_NASH_AVERAGE = 0.45  # a leader with a lower Nash average than this gets a sentence about it
REGRESSION_MARGINS = 1.5  # margins by which the peak of many noisy snapshots must beat the latest


class Verdict(NamedTuple):
    sentences: list[str]
    """The main point comes first."""
    unbeaten: list[str]
    """The players that are hardest to beat, if the first in the standings is not among them."""

    def __str__(self) -> str:
        return " ".join(self.sentences)


def verdict_of(summary: "LeagueSummary") -> Verdict:
    writer = _Writer(summary)
    first, *rest = writer.of_run(summary.policy) if summary.policy else writer.of_tournament()
    if summary.standings.cycles:
        rest.append(f"No one order tells the whole story: {summary.standings.cycles[0]}.")
    first = f"So far: {first}" if summary.stopped else first
    return Verdict([first, *rest, *_caveats(summary)], writer.unbeaten)


def _caveats(summary: "LeagueSummary") -> Iterator[str]:
    if summary.forfeits:
        yield f"Forfeits decided {summary.forfeits:,} of the {summary.standings.games:,} games."
    if summary.failed_games:
        yield f"This leaves out the games that failed: {summary.failed_games:,}."
    if summary.is_doubtful:
        yield "Read the notes below before trusting any of this."


class _Writer:
    """The writer of the sentences about a tournament's leader, or about a run's progress."""

    def __init__(self, summary: "LeagueSummary") -> None:
        self._summary, self._fit = summary, summary.fit
        self._ranked = [player.name for player in summary.standings.players]
        self._metric = (
            "mean return" if summary.by_return else "rating" if self._fit else "mean score"
        )
        self.unbeaten: list[str] = []

    def of_tournament(self) -> Iterator[str]:
        summary, (first, *others) = self._summary, self._ranked
        if self._fit and self._fit.groups.max():
            yield "These games cannot say who is the strongest: some groups of players never met."
        elif others:
            matchups = list(self._matchups(first, others).values())
            yield from self._of_unbeaten(matchups)
            yield from self._of_leader(matchups)
        else:
            row = summary.standings[first]
            yield f"{first} scores {Gap(row.figure, row.low, row.high, 'points')} in a game."
        if absent := sorted(summary.entrants.keys() - self._ranked):
            yield f"No games of {join_names(absent)} are recorded."

    def _of_unbeaten(self, matchups: Sequence[Matchup]) -> Iterator[str]:
        """Yield who is hardest to beat, unless that is the leader, whose matchups these are."""
        summary, leader = self._summary, matchups[0].one
        is_zero_sum = self._fit and not self._fit.places and summary.is_zero_sum
        if not (is_zero_sum and matchups[1:]):  # in other games, beating a player is not the aim
            return
        measure, rows = summary.measure, {row.name: row for row in summary.standings.players}
        perfect = [
            name
            for name, entrant in summary.entrants.items()
            if name in rows and (measure or summary.mistakes)
            if entrant.spec == "table"
            or (measure and abs(summary.measured.get(name, math.inf) - measure.perfect) < ROUNDING)
        ]
        never_lost = [n for n, row in rows.items() if not row.losses and row.games >= LEAST_GAMES]
        ahead = [m.other for m in matchups if m.significant and m.record.sign < 0]
        if leader in perfect or (leader in never_lost and not (perfect or summary.by_return)):
            return
        never_lost = [name for name in never_lost if name != leader]
        for rivals in (perfect, never_lost, ahead):
            self.unbeaten = self.unbeaten or [
                name for name in rivals[:MAX_RIVALS] if perfect or self._has_held_the_field(name)
            ]
        if not self.unbeaten:
            return
        is_one, names = len(self.unbeaten) == 1, join_names(self.unbeaten)
        if perfect:
            reason = "it plays perfectly" if is_one else "they play perfectly"
        elif self.unbeaten[0] in never_lost:
            games = sum(rows[name].games for name in self.unbeaten)
            reason = (
                f"{'it lost none of its' if is_one else 'they lost none of their'} {games:,} games"
            )
        else:
            reason = f"no player came out clearly ahead of {'it' if is_one else 'them'}"
        yield f"{names} {'is' if is_one else 'are'} the hardest to beat: {reason}."
        yield f"The standings go by {self._metric}, which also rewards beating the weak."

    def _has_held_the_field(self, name: str) -> bool:
        """Return whether the player has met the strongest, and no one has clearly beaten it."""
        others = [other for other in self._ranked if other != name]
        matchups = list(self._matchups(name, others).values())
        has_met = all(any(matchup.record) for matchup in matchups[:MAX_RIVALS])
        return has_met and not any(m.significant and m.record.sign < 0 for m in matchups)

    def _of_leader(self, matchups: Sequence[Matchup]) -> Iterator[str]:
        summary, closest = self._summary, matchups[0]
        first, second = closest.one, closest.other
        close = [m for m in matchups if not m.gap.sign and not m.disputed]
        upsets = [m for m in matchups if m.gap.sign < 0 or (m.disputed and m.record.sign <= 0)]
        upsets.sort(key=lambda matchup: matchup.record.score)
        behind = upsets and f"is not ahead of {join_names([m.other for m in upsets])} head to head"
        if summary.sprt:
            yield summary.sprt.verdict(*summary.entrants)
        if {first, second} <= summary.standings.anchors.keys() and not summary.by_return:
            yield f"{first} is first and {second} second, as their given ratings say."
        elif summary.sprt and summary.sprt.accepted:
            yield f"{first} leads {second} by {closest.gap}."
        elif close:
            closest, names = close[0], join_names([first, *(matchup.other for matchup in close)])
            if math.isinf(closest.gap.high):
                yield f"There are too few games to compare {names}."
            else:
                yield f"It is too close to call between {names}."
                yield f"{first} leads {closest.other} by {closest.gap}, which luck could explain."
        elif upsets or any(matchup.gap.sign <= 0 for matchup in matchups):
            lead = f"leads {second} by {closest.gap}"
            if (
                closest.gap.size < 0 and not self._fit
            ):  # single players who did not play the same seeds
                lead = f"trails {second} on the seeds that both played, by {-closest.gap}"
            but, behind = f", but {behind}" if behind else "", ""
            yield f"{first} has the highest {self._metric}{but}."
            yield f"By {self._metric}, it {lead}."
        elif self.unbeaten:
            yield f"{first} has the highest {self._metric}, ahead of {second} by {closest.gap}."
        else:
            yield f"{first} is the strongest, ahead of {second} by {closest.gap}."
        yield self._games(closest)
        if behind:
            yield f"{first} {behind}."
        if upsets and upsets[0] != closest:
            yield self._games(upsets[0])
        yield from self._of_nash_average(first, is_upset=bool(upsets))

    def _of_nash_average(self, first: str, is_upset: bool) -> Iterator[str]:
        standings, by_return = self._summary.standings, self._summary.by_return
        if (average := getattr(standings[first], "nash_average", None)) is None:
            return
        if (is_upset and average < 0) if by_return else average < MIN_NASH_AVERAGE:
            best = max(standings.players, key=lambda player: player.nash_share).name
            outcome = (
                f"lose {readable_score(-average)} a game"
                if by_return
                else f"score only {average:.0%}"
            )
            yield (
                f"Against the hardest mixture of the field, which leans most on {best}, "
                f"{first} would {outcome}."
            )

    def of_run(self, policy: Sequence[str]) -> Iterator[str]:
        entrants, first, latest = self._summary.entrants, policy[0], policy[-1]
        if first == latest:
            yield "Only one snapshot has been rated so far."
            return
        matchups = self._matchups(latest, [name for name in self._ranked if name != latest])
        gain = matchups[first]
        change = gain.gap._replace(unit="a game") if self._summary.by_return else gain.gap
        if exact := self._of_measure(first, latest):
            yield exact
            yield f"Its {self._metric} changed by {change}."
        elif gain.disputed:
            yield "The games disagree on whether training made the policy stronger."
            yield f"Its {self._metric} changed by {change}."
            yield self._games(gain)
        else:
            yield {
                1: f"Training made the policy stronger, by {gain.gap}.",
                0: f"Training has not clearly changed the policy's strength: the change is "
                f"{gain.gap}.",
                -1: f"Training made the policy weaker, by {-gain.gap}.",
            }[gain.gap.sign]
        fixed = [matchup for name, matchup in matchups.items() if entrants[name].role is None]
        words = {1: "above", 0: "within luck of", -1: "below"}
        sides = {s: [m.other for m in fixed if m.gap.sign == s and not m.disputed] for s in words}
        if parts := [
            f"{words[sign]} {join_names(names)}" for sign, names in sides.items() if names
        ]:
            verb = "is rated" if self._fit else "scores"
            yield f"The latest snapshot {verb} {', and '.join(parts)}."
        for matchup in (matchup for matchup in fixed if matchup.disputed):
            yield f"{self._games(matchup).removesuffix('.')}, which their {self._metric}s hide."
        peak = min(policy, key=self._ranked.index)
        # Nearing an equilibrium often earns less from weak anchors, and is no falling back.
        has_lost = not self._summary.by_return or (peak != latest and matchups[peak].significant)
        if peak not in (first, latest) and has_lost and not matchups[peak].disputed:
            lost = -matchups[peak].gap
            if lost.size > REGRESSION_MARGINS * (lost.high - lost.size):
                yield f"The policy has fallen back since {peak}, by {lost}."
        if (
            newest := [name for name, entrant in entrants.items() if entrant.role == MAIN][-1]
        ) != latest:
            yield f"All this is as of {latest}: the newer snapshots, up to {newest}, are not rated."

    def _of_measure(self, first: str, latest: str) -> str | None:
        """Return a sentence about the exact measure, which depends on no opponent."""
        measure, measured = self._summary.measure, self._summary.measured
        if not (measure and self._fit and {first, latest} <= measured.keys()):
            return None
        before, after = (round(measured[name], 3) for name in (first, latest))
        if before == after:
            return f"Training has not changed the policy's {measure.noun}, which is {after:.3f}."
        is_nearer = abs(after - measure.perfect) < abs(before - measure.perfect)
        change = "brought the policy nearer to" if is_nearer else "took the policy further from"
        verb = "rose" if after > before else "fell"
        figures = f"{verb} from {before:.3f} to {after:.3f}"
        return f"Training {change} perfect play: its {measure.noun} {figures}."

    def _games(self, matchup: Matchup) -> str:
        """Return a sentence about the games between the two."""
        one, other, record = matchup.one, matchup.other, matchup.record
        if not any(record):
            apart = "did not meet" if self._fit else "played no seed in common"
            return f"{one} and {other} {apart}."
        against = "Against" if self._fit else "Seed by seed against"
        if self._fit and self._fit.places:
            against = "At tables with" if self._summary.by_return else "Place by place against"
        repeats = f", counting {matchup.repeats:,} repeated games" if matchup.repeats else ""
        return f"{against} {other}, {one} {record}{repeats}."

    def _matchups(self, one: str, others: Sequence[str]) -> dict[str, Matchup]:
        matchups, entrants = {}, self._summary.entrants
        if self._summary.by_return and (means := self._summary.returns):
            for other in others:
                pair = entrants[one].id, entrants[other].id
                gap = Gap(*means.weighted_sum(dict(zip(pair, (1, -1), strict=True))), IN_RETURN)
                record = ReturnRecord.of(means, *pair)
                significant = isinstance(record, ReturnRecord) and bool(record.lead.sign)
                matchups[other] = Matchup(one, other, gap, record, significant)
            return matchups
        if fit := self._fit:
            met, indices = head_to_head(fit, one), {name: n for n, name in enumerate(fit.names)}
            for other in others:
                lead = fit.gap(indices[one], indices[other])
                gap = Gap(lead.elo, lead.low, lead.high, "Elo")
                matchups[other] = Matchup(one, other, gap, *met.get(other, HeadToHead()))
            return matchups
        assert self._summary.scores is not None
        scores, repeated = self._summary.scores
        for other in others:
            first, second = entrants[one].id, entrants[other].id
            ours, theirs = scores[first], scores[second]
            shared, repeats = ~np.isnan(ours - theirs), repeated[first] & repeated[second]
            gap = Gap.mean_of((ours - theirs)[shared], "points", repeats[shared])  # seed by seed
            matchups[other] = Matchup(one, other, gap, WdlRecord.on_seeds(ours, theirs))
        return matchups
