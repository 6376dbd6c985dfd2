"""Gathering what the page of a run or a tournament shows."""

from pathlib import Path
from typing import Any

from sparring.league.findings import Findings
from sparring.league.report.blunders import blunders
from sparring.league.report.cross_table import cross_table, thinned
from sparring.league.report.histograms import histograms
from sparring.league.report.outcomes import by_ending, by_seat
from sparring.league.report.rendering import render
from sparring.league.report.sample_games import sample_games
from sparring.league.report.search_curves import losses_to_table
from sparring.league.report.verdict import verdict
from sparring.league.store import MAIN, Store
from sparring.players.solved import exact_measure

FILE = "report.html"
MOST_ROWS = 8  # players in a histogram, and in the results by seat
MOST_CHALLENGERS = 4  # that are shown however large the field


def write_report(store: Store, findings: Findings | None = None) -> Path:
    findings = findings or Findings.of(store)
    table, entrants, game = findings.table, findings.entrants, store.game
    measure, names = exact_measure(game), list(entrants)
    values = store.measures(measure.key) if measure else {}
    measured = {names[player]: value for player, value in values.items()}
    rows = {player.name: player for player in table.players}
    policy = [rows[name] for name in names if entrants[name].role == MAIN and name in rows]
    lead = policy[-1] if policy else table.players[0]
    fixed = [name for name in rows if entrants[name].role is None]
    challengers = names[: min(store.settings.get("challengers", 0), MOST_CHALLENGERS)]
    keep = {lead.name, *(fixed if policy else challengers)}
    drawn = thinned(list(rows), keep, MOST_ROWS)
    unit = "Elo" if game.seats == 2 else "Mean score"
    return render(
        FILE,
        store.folder / FILE,
        title=store.folder.name,
        game=game,
        settings=store.settings,
        findings=findings,
        table=table,
        unit=unit,
        lead=lead,
        verdict=verdict(store, findings, [row.name for row in policy]),
        span=(min(row.low for row in table.players), max(row.high for row in table.players)),
        cross=cross_table(store, findings, keep),
        histograms=list(histograms(store, [entrants[name] for name in drawn])),
        seats=findings.scale and by_seat(findings.scale, drawn),
        endings=by_ending(findings, game.seats, lead.name),
        games=sample_games(store, findings, lead.name),
        blunders=blunders(store, findings, [lead.name] if policy else list(rows)),
        losses=_losses(store, findings),
        mistakes=findings.mistakes_per_game,
        measure=measure,
        measured=measured,
        training=policy and _training(store, findings, unit, measured),
    )


def _losses(store: Store, findings: Findings) -> str | None:
    if not (curves := losses_to_table(store, findings)):
        return None
    from sparring.league.report import charts

    return charts.loss_chart(curves)


def _training(
    store: Store, findings: Findings, unit: str, measured: dict[str, float]
) -> dict[str, Any]:
    """The part of the page that only a run has."""
    from sparring.league.report import charts  # only a report with charts pays for matplotlib

    by_role: dict[str | None, list[tuple[Any, Any]]] = {}
    for row in sorted(findings.table.players, key=lambda row: findings.entrants[row.name].id):
        entrant = findings.entrants[row.name]
        by_role.setdefault(entrant.role, []).append((entrant.step, row))
    policy, levels = by_role.pop(MAIN), {row.name: row.figure for _, row in by_role.pop(None)}
    steps = [step for step, _ in policy]
    figures, lows, highs = zip(*((row.figure, row.low, row.high) for _, row in policy), strict=True)
    curve = charts.Curve(steps, figures, lows, highs)
    dots = {str(role): [(s, row.figure) for s, row in own] for role, own in by_role.items()}
    training = {
        "steps": steps[-1],
        "snapshots": len(store.snapshots()),
        "rated": len(findings.table.players) - len(levels),
        "strength_chart": charts.chart(unit, [curve], levels, dots),
    }
    if measure := exact_measure(store.game):
        curve = charts.Curve(steps, [measured[row.name] for _, row in policy])
        training["measure_chart"] = charts.chart(
            measure.title, [curve], {"perfect": measure.perfect}
        )
    return training
