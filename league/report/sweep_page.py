"""Writing the report of a sweep."""

from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from sparring.league.report.rendering import render
from sparring.league.sweeps import verdict
from sparring.league.sweeps.importance import first_scores, importances
from sparring.league.sweeps.record import SweepRecord
from sparring.league.sweeps.space import written

MAX_CURVES = 8


class Page(NamedTuple):
    report: Path
    verdict: str
    notes: list[str]


def write_sweep_page(record: SweepRecord, folder: Path) -> Page:
    """Write report.html into the sweep's folder."""
    found, winner = importances(record), record.winner
    sentences, notes = list(verdict.verdict(record, found)), list(verdict.notes(record))
    report = render(
        "sweep.html",
        folder / "report.html",
        title=folder.name,
        source=record.game,
        record=record,
        design=record.design,
        verdict=sentences,
        notes=notes,
        importances=found,
        scatters={row.key: _scatter(record, row.key) for row in found},
        curves=_curves(record) if record.design.stages > 1 and record.step else None,
        figure=verdict.FIGURES[record.final_ranked_by],
        lineage=record.lineage(winner) if winner and record.design.scheduler == "pbt" else [],
        written=written,
    )
    return Page(report, " ".join(sentences), notes)


def _scatter(record: SweepRecord, key: str) -> Markup:
    """Draw the first score of each trial by its value of that setting."""
    from sparring.league.report import charts

    domain, scores = record.design.space[key], first_scores(record)
    values = [record[run_id].overrides[key] for run_id in scores]
    places = list(map(domain.values.index, values)) if domain.is_list else values
    labels = list(map(written, domain.values)) if domain.is_list else []
    return charts.scatter(key, places, list(scores.values()), labels, domain.is_log)


def _curves(record: SweepRecord) -> Markup:
    """Draw the scores of the best trials over their training, with the controls as levels."""
    from sparring.league.report import charts

    curves = [
        charts.Curve(
            [stage.step for stage in trial.stages],
            [stage.score for stage in trial.stages],
            name=trial.run_id,
        )
        for trial in record.ranked()[:MAX_CURVES]
        if trial.stages
    ]
    levels = {
        run.run_id.removeprefix(f"{record.name}-"): run.score
        for run in record.controls
        if run.score is not None
    }
    return charts.chart(record.yardstick.partition(" against")[0], curves, levels)
