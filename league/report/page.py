"""Writing the report of one run or tournament, or of results from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparring.league.analysis.league_fit import reference_anchors
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.ratings.notes import join_names
from sparring.league.ratings.standings import strength_of
from sparring.league.report.exploit_page import exploitation_in, write_exploit_page
from sparring.league.report.rendering import render
from sparring.league.report.sections.blunders import blunders
from sparring.league.report.sections.cross_table import cross_table, thinned
from sparring.league.report.sections.histograms import histograms
from sparring.league.report.sections.outcomes import by_ending, by_seat, returns_by_seat
from sparring.league.report.sections.sample_games import sample_games
from sparring.league.report.sections.search_curves import losses_to_table
from sparring.league.store.database import MAIN, Store

FILE = "report.html"
UNITS = {"elo": "Elo", "mean_return": "Mean return", "mean_score": "Mean score"}
MAX_ROWS = 8  # players in a histogram, and in the results by seat
MAX_CHALLENGERS = 4  # that are shown however large the field


def write_report(store: Store, summary: LeagueSummary | None = None) -> Path:
    """Write report.html into the store's folder, and return its path."""
    if store.settings.get("exploit"):
        return write_exploit_page(store, store.folder / FILE)
    summary = summary or LeagueSummary.of(store)
    entrants, game, policy = summary.entrants, store.game, summary.policy
    names, rows = list(entrants), [player.name for player in summary.standings.players]
    fixed = [name for name in rows if entrants[name].role is None]
    challengers = names[: min(store.settings.get("challengers", 0), MAX_CHALLENGERS)]
    values = _standings_values(summary, fixed if policy else challengers)
    lead, drawn = values["lead"].name, values["drawn"]
    has_seat_returns = summary.by_return or (summary.fit and game.seats > 2)
    return render(
        FILE,
        store.folder / FILE,
        title=store.folder.name,
        game=game,
        settings=store.settings,
        reference=policy and join_names([names[anchor] for anchor in reference_anchors(store)]),
        same_seeds=not game.has_opponents and _same_seeds(store),
        histograms=list(histograms(store, [entrants[name] for name in drawn])),
        seat_returns=has_seat_returns and returns_by_seat(store, summary, drawn),
        endings=by_ending(summary, game.seats, lead),
        games=sample_games(store, summary, lead),
        blunders=blunders(store, summary, [lead] if policy else rows),
        perfect=next((name for name, entrant in entrants.items() if entrant.spec == "table"), None),
        losses=_losses(store, summary),
        training=policy and _training(store, summary, values["unit"], summary.measured),
        **values,
    )


def report_with_verdict(store: Store) -> tuple[Path, str, list[str]]:
    """Write the report, and return its path, its verdict and its notes."""
    if store.settings.get("exploit"):
        found = exploitation_in(store)
        return write_report(store), " ".join(found.verdict()), found.notes
    summary = LeagueSummary.of(store)
    return write_report(store, summary), summary.standings.verdict, summary.standings.notes


def write_results_report(
    summary: LeagueSummary, folder: Path, source: str, has_seats: bool
) -> Path:
    """Write report.html for games that were played elsewhere, and return its path."""
    values = _standings_values(summary, [])
    values["seats"] = has_seats and values["seats"]
    return render("results.html", folder / FILE, title=folder.name, source=source, **values)


def _standings_values(summary: LeagueSummary, keep: Sequence[str]) -> dict[str, Any]:
    """Return the template's values that need no store. The players in `keep` are always shown."""
    standings, policy = summary.standings, summary.policy
    lead = standings[policy[-1]] if policy else standings.players[0]
    shown = {lead.name, *summary.verdict.unbeaten, *keep}
    drawn = thinned([player.name for player in standings.players], shown, MAX_ROWS)
    strengths = list(map(strength_of, standings.players))
    return {
        "summary": summary,
        "standings": standings,
        "unit": UNITS[standings.ranked_by],
        "lead": lead,
        "verdict": summary.verdict.sentences,
        "strength_of": strength_of,
        "span": (min(each.low for each in strengths), max(each.high for each in strengths)),
        "cross": cross_table(summary, shown),
        "drawn": drawn,
        "seats": summary.fit and by_seat(summary.fit, drawn),
        "mistakes": summary.mistakes_per_game,
        "measure": summary.measure,
        "measured": summary.measured,
    }


def _same_seeds(store: Store) -> bool:
    """Return whether all single players with any games have played the same rounds."""
    played = ~np.isnan(store.scores())
    return len(np.unique(played[played.any(axis=1)], axis=0)) == 1


def _losses(store: Store, summary: LeagueSummary) -> str | None:
    if not (curves := losses_to_table(store, summary)):
        return None
    from sparring.league.report import charts

    return charts.loss_chart(curves)


def _training(
    store: Store, summary: LeagueSummary, unit: str, measured: dict[str, float]
) -> dict[str, Any]:
    """Return the template's values for the training curves, which only a run has."""
    from sparring.league.report import charts  # only a report with charts pays for matplotlib

    by_role: dict[str | None, list[tuple[Any, Any]]] = {}
    for row in sorted(summary.standings.players, key=lambda row: summary.entrants[row.name].id):
        entrant = summary.entrants[row.name]
        by_role.setdefault(entrant.role, []).append((entrant.step, row))
    policy = by_role.pop(MAIN)
    levels = {row.name: row.figure for _, row in by_role.pop(None, [])}
    steps = [step for step, _ in policy]
    values, lows, highs = zip(*(strength_of(row) for _, row in policy), strict=True)
    curve = charts.Curve(steps, values, lows, highs)
    dots = {
        str(role): [(s, row.figure) for s, row in snapshots] for role, snapshots in by_role.items()
    }
    training = {
        "steps": steps[-1],
        "snapshots": len(store.snapshots()),
        "rated": len(summary.standings.players) - len(levels),
        "strength_chart": charts.chart(unit, [curve], levels, dots),
    }
    if measure := store.exact_metric:
        curve = charts.Curve(steps, [measured[row.name] for _, row in policy])
        training["measure_chart"] = charts.chart(
            measure.title, [curve], {"perfect": measure.perfect}
        )
    return training
