"""Writing the page that overlays runs. Seeds of one config and length make one curve."""

import hashlib
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import scipy

from sparring.core.arrays import Floats
from sparring.core.errors import InputError
from sparring.core.notebook import ShownAsReport
from sparring.envs.game import Game
from sparring.league.analysis.joint_fit import ComparedRun, JointFit
from sparring.league.analysis.matchups import (
    IN_RETURN,
    Gap,
    Matchup,
    ReturnRecord,
    WdlRecord,
    head_to_head,
)
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.limits import check_count
from sparring.league.ratings.notes import MAX_NAMES, join_names
from sparring.league.ratings.scores import interval
from sparring.league.report.comparison.seed_groups import (
    LENGTH_TOLERANCE,
    SeedGroup,
    differences,
    seed_groups,
)
from sparring.league.report.rendering import render
from sparring.league.store.database import Store
from sparring.players.solvers.solution import ExactMetric

if TYPE_CHECKING:
    from sparring.league.report.charts import Curve

GAMES, MAX_GAMES = 100, 100_000  # in each match across runs
GRID = 200  # the steps at which seeds are averaged


@dataclass(frozen=True)
class Comparison(ShownAsReport):
    verdict: str
    """What the runs' games show, in the words with which the page begins."""
    report: Path
    notes: list[str]
    """What a reader must know before trusting the verdict."""


def write_comparison(
    stores: Sequence[Store],
    home: Path,
    games: int = GAMES,
    game: Game | None = None,
    network: str | None = None,
) -> Path:
    """Return only the page that `compare_stores` writes."""
    return compare_stores(stores, home, games, game, network).report


def compare_stores(
    stores: Sequence[Store],
    home: Path,
    games: int = GAMES,
    game: Game | None = None,
    network: str | None = None,
) -> Comparison:
    """Write the page into the home. The other arguments are those of `JointFit`."""
    from sparring.league.report import charts

    joint = JointFit(stores, check_count("--games", games, 0, MAX_GAMES), game, network)
    groups, stored_game = seed_groups(joint), stores[0].game
    unit = "Mean return" if joint.by_return else "Elo" if joint.fit else "Mean score"
    strengths = joint.strengths
    levels = {
        run.labels[entrant.id]: strengths[run.labels[entrant.id]].value
        for run in joint.runs
        for entrant in run.store.players()
        if entrant.role is None and run.labels[entrant.id] in strengths
    }
    curves = [_curve(group, lambda run, id_: strengths[run.labels[id_]]) for group in groups]
    values = {"strength_chart": charts.chart(unit, curves, levels)}
    measured = {}
    measure = stores[0].exact_metric if all(store.exact_metric for store in stores) else None
    if measure:
        measures = {run: run.store.measures(measure.key) for run in joint.runs}
        curves = [_curve(group, lambda run, id_: [measures[run][id_]]) for group in groups]
        values["measure_chart"] = charts.chart(measure.title, curves, {"perfect": measure.perfect})
        measured = {run.name: measures[run][run.main_ids[run.steps]] for run in joint.runs}

    verdict = [*_by_measure(joint, groups, measure, measured), *_verdict(joint, groups)]
    notes = [*joint.notes, *_run_notes(joint.runs)]
    names = [group.name for group in groups]
    title = " vs ".join(names) if len(names) <= MAX_NAMES else join_names(names)
    digest = hashlib.sha256(repr(sorted(str(s.folder) for s in stores)).encode()).hexdigest()
    stem = re.sub(r"[^\w.-]+", "-", title, flags=re.ASCII)[:60].strip("-")
    try:
        home.mkdir(parents=True, exist_ok=True)
        page = render(
            "comparison.html",
            home / f"{stem}-{digest[:6]}.html",
            title=title,
            game=stored_game,
            unit=unit,
            joint=joint,
            groups=groups,
            differences=differences(groups),
            notes=notes,
            interval=interval,
            verdict=verdict,
            measure=measure,
            measured=measured,
            **values,
        )
    except OSError as error:
        raise InputError(f"Cannot write to {home}: {error.strerror}.") from None
    return Comparison(" ".join(verdict), page, notes)


def _run_notes(runs: Sequence[ComparedRun]) -> list[str]:
    """Return the notes of the runs' own reports, each once."""
    sources: dict[str, list[str]] = {}
    for run in runs:
        for note in LeagueSummary.of(run.store).standings.notes:
            sources.setdefault(note, []).append(run.name)
    commonest = sorted(sources.items(), key=lambda item: -len(item[1]))
    return [f"In {join_names(names)}: {note}" for note, names in commonest]


def _curve(group: SeedGroup, values_of: Callable[[ComparedRun, int], Sequence[float]]) -> "Curve":
    """Return a group's curve. `values_of` gives a snapshot's value, and may add its interval."""
    from sparring.league.report.charts import Curve

    per_run = [
        (
            list(run.main_ids),
            np.array([values_of(run, id_) for id_ in run.main_ids.values()]).T.tolist(),
        )
        for run in group.runs
    ]
    if len(per_run) == 1:
        return Curve(per_run[0][0], *per_run[0][1])._replace(name=group.name)
    seed_curves = [(steps, columns[0]) for steps, columns in per_run]
    grid = np.linspace(0, min(steps[-1] for steps, _ in seed_curves), GRID)
    values = np.array([np.interp(grid, *curve) for curve in seed_curves])
    band = values.min(axis=0).tolist(), values.max(axis=0).tolist()
    return Curve(grid.tolist(), values.mean(axis=0).tolist(), *band, seed_curves, group.name)


def _by_measure(
    joint: JointFit,
    groups: Sequence[SeedGroup],
    measure: ExactMetric | None,
    measured: Mapping[str, float],
) -> Iterator[str]:
    """Yield which of the groups ends nearest to perfect play, if the luck of the seed allows."""
    if not (measure and groups[1:] and joint.has_opponents) or len(joint.variants) > 1:
        return
    values = {g.name: np.array([measured[run.name] for run in g.runs]) for g in groups}
    one, other, *_ = sorted(values, key=lambda name: abs(values[name].mean() - measure.perfect))
    ours, theirs = (round(values[name].mean(), 3) for name in (one, other))
    has_seeds = min(len(values[one]), len(values[other])) > 1
    if abs(ours - theirs) > (_welch_margin(values[one], values[other]) if has_seeds else 0):
        yield (
            f"{one} ends nearest to perfect play: its {measure.noun} is {ours:.3f}, and that of "
            f"{other} is {theirs:.3f}."
        )
        yield "The rest goes by their games."


def _verdict(joint: JointFit, groups: Sequence[SeedGroup]) -> Iterator[str]:
    (best, *others), unit = (
        groups,
        IN_RETURN if joint.by_return else "Elo" if joint.fit else "points",
    )
    if joint.fit and joint.fit.groups.max():
        yield "These runs cannot be compared: no games join them."
    elif not joint.fit and len(joint.variants) > 1:
        yield "These runs cannot be ranked: they were scored in different variants of the game."
    elif not others:
        yield f"On average, {best.name} ends at {Gap.mean_of(best.finals, unit)}."
        yield "That interval is for the luck of the seed. The table has each run's own."
    else:
        other = others[0]
        matchup = _matchup(joint, best, other, unit)
        if joint.why_apart and not matchup.gap.sign:
            yield f"{best.name} and {other.name} have not met, and nothing else ranks them."
        else:
            yield from _ranking(matchup, met=joint.fit is not None)
        if joint.why_apart:
            yield joint.why_apart
        if joint.by_return:
            yield "A mean return is against the anchors, and rewards beating those."
        steps = (np.mean([run.steps for run in group.runs]) for group in (best, other))
        if not math.isclose(*steps, rel_tol=LENGTH_TOLERANCE):
            yield f"{best.name} trained for {best.steps} steps, and {other.name} for {other.steps}."
        if min(len(best.runs), len(other.runs)) == 1:
            yield (
                "This compares these runs, not their configs: another seed may well reverse it. "
                "To compare configs, train each with --seeds."
            )


def _ranking(matchup: Matchup, met: bool) -> Iterator[str]:
    """Yield the sentences about the best two. `met` is whether the game lets players meet."""
    one, other, gap, record, *_ = matchup
    if matchup.significant and matchup.disputed:  # their own games say more than their ratings
        winner, loser = (one, other) if record.sign > 0 else (other, one)
        yield f"{winner} beats {loser} head to head."
        yield f"By rating, {one} leads by {gap}."
    elif matchup.disputed:
        yield f"The ratings of {one} and {other} disagree with the games between them."
        yield f"By rating, the first leads by {gap}."
    elif gap.sign:
        yield f"{one} ends ahead of {other}, by {gap}."
    else:
        yield f"It is too close to call between {one} and {other}."
        yield f"The first leads by {gap}, which luck could explain."
    if any(record):
        yield f"Between their latest snapshots, {one} {record}."
    elif met:
        yield "Their latest snapshots did not meet."


def _matchup(joint: JointFit, one: SeedGroup, other: SeedGroup, unit: str) -> Matchup:
    ours, theirs = one.runs[0].latest, other.runs[0].latest
    if len(one.runs) == len(other.runs) == 1 and (met := joint.meetings.get((ours, theirs))):
        returns = ReturnRecord.of(met, 0, 1)
        is_clear = isinstance(returns, ReturnRecord) and bool(returns.lead.sign)
        return Matchup(one.name, other.name, _gap(joint, one, other, unit), returns, is_clear)
    games = [
        results[opponent.latest]
        for run in one.runs
        for results in [head_to_head(joint.fit, run.latest) if joint.fit else {}]
        for opponent in other.runs
        if opponent.latest in results
    ]
    record = WdlRecord(*map(sum, zip(*(result.record for result in games), strict=True)))
    # One match says nothing about the luck of the seed.
    significant = len(one.runs) == len(other.runs) == 1 and any(
        result.significant for result in games
    )
    return Matchup(one.name, other.name, _gap(joint, one, other, unit), record, significant)


def _gap(joint: JointFit, one: SeedGroup, other: SeedGroup, unit: str) -> Gap:
    """Return the lead with Welch's interval over seeds, or with one seed, that of the games."""
    size = one.finals.mean() - other.finals.mean()
    counts = np.array([len(one.runs), len(other.runs)])
    if counts.min() > 1:
        margin = _welch_margin(one.finals, other.finals)
    else:
        labels = [run.latest for run in (*one.runs, *other.runs)]
        weights = np.repeat(np.array([1, -1]) / counts, counts)
        if fit := joint.fit:
            indices = [fit.names.index(label) for label in labels]
            margin = fit.weighted_sum(indices, weights.tolist()).high - size
        else:
            margins = [joint.strengths[n].high - joint.strengths[n].value for n in labels]
            margin = float(np.linalg.norm(weights * margins))
    return Gap(float(size), float(size - margin), float(size + margin), unit)


def _welch_margin(one: Floats, other: Floats) -> float:
    """Return half the width of Welch's 95% interval for the difference of the means."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # if seeds tie
        low, high = scipy.stats.ttest_ind(one, other, equal_var=False).confidence_interval()
    return float(high - low) / 2
