"""Gathering a store's figures and filling in the page."""

from pathlib import Path
from typing import Any

import jinja2

from sparring.envs.errors import InputError
from sparring.league.ratings import Standings
from sparring.league.report.cross_table import cross_table, thinned
from sparring.league.report.histograms import histograms
from sparring.league.scores import readable_score
from sparring.league.store import Store
from sparring.players.solved import exact_measure
from sparring.players.storage import write_atomically

FILE = "report.html"
MOST_HISTOGRAMS = 8  # players in each


def write_report(store: Store) -> Path:
    table, entrants = store.standings(), store.players()
    if not table.games:
        raise InputError(f"{store.folder} has no games to report on yet. Resume it first.")
    measure = exact_measure(store.game)
    values = store.measures(measure.key) if measure else {}
    keep = set()  # however large the field
    if snapshots := list(store.snapshots().values()):
        keep = {entrant.name for entrant in entrants if entrant.step in (None, snapshots[-1].step)}
    by_name = {entrant.name: entrant for entrant in entrants}
    drawn = thinned([player.name for player in table.players], keep, MOST_HISTOGRAMS)
    unit = "Elo" if store.game.seats == 2 else "Mean score"
    html = (
        _templates()
        .get_template(FILE)
        .render(
            title=store.folder.name,
            game=store.game,
            settings=store.settings,
            table=table,
            unit=unit,
            scale=(min(r.low for r in table.players), max(r.high for r in table.players)),
            distinct=store.distinct_games(),
            cross=cross_table(store, table, keep),
            histograms=list(histograms(store, [by_name[name] for name in drawn])),
            measure=measure,
            measured={entrants[player].name: value for player, value in values.items()},
            training=_training(store, table, unit, values),
        )
    )
    write_atomically(store.folder / FILE, html.encode())
    return store.folder / FILE


def _training(
    store: Store, table: Standings[Any], unit: str, values: dict[int, float]
) -> dict[str, Any] | None:
    """The part of the page that only a run has."""
    snapshots = store.snapshots()
    if not snapshots:
        return None
    from sparring.league.report import charts  # only a run's report pays for importing matplotlib

    steps = list(snapshots)
    by_name = {player.name: player for player in table.players}
    own = [by_name.pop(entrant.name) for entrant in snapshots.values()]
    training = {
        "steps": steps,
        "latest": own[-1],
        "strength_chart": charts.strength_curve(steps, own, list(by_name.values()), unit),
    }
    if measure := exact_measure(store.game):
        curve = [values[entrant.id] for entrant in snapshots.values()]
        training["measure_chart"] = charts.measure_curve(steps, curve, measure)
    return training


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = lambda value: f"{round(value):,}"
    templates.filters["score"] = readable_score
    return templates
