"""Gathering a store's figures and filling in the page."""

from pathlib import Path
from typing import Any

import jinja2

from sparring.envs.errors import InputError
from sparring.league.ratings import Standings, standings
from sparring.league.report.cross_table import cross_table
from sparring.league.store import Store
from sparring.players.solved import exact_measure
from sparring.players.storage import write_atomically

FILE = "report.html"


def write_report(store: Store) -> Path:
    entrants, tally = store.players(), store.tally()
    if not len(tally.games):
        raise InputError(f"{store.folder} has no games to report on yet. Resume it first.")
    names = [entrant.name for entrant in entrants]
    table = standings(names, tally, store.settings.get("anchors"))
    measure = exact_measure(store.game)
    values = store.measures(measure.key) if measure else {}
    fixed = {entrant.name for entrant in entrants if entrant.step is None}
    html = (
        _templates()
        .get_template(FILE)
        .render(
            title=store.folder.name,
            game=store.game,
            settings=store.settings,
            table=table,
            scale=(min(r.low for r in table.players), max(r.high for r in table.players)),
            distinct=store.distinct_games(),
            cross=cross_table(names, tally, table, keep=fixed if store.snapshots() else set()),
            measure=measure,
            measured={names[player]: value for player, value in values.items()},
            training=_training(store, table, values),
        )
    )
    write_atomically(store.folder / FILE, html.encode())
    return store.folder / FILE


def _training(store: Store, table: Standings, values: dict[int, float]) -> dict[str, Any] | None:
    """The part of the page that only a run has."""
    snapshots = store.snapshots()
    if not snapshots:
        return None
    from sparring.league.report import charts  # only a run's report pays for importing matplotlib

    steps = list(snapshots)
    by_name = {rating.name: rating for rating in table.players}
    ratings = [by_name.pop(entrant.name) for entrant in snapshots.values()]
    training = {
        "steps": steps,
        "latest": ratings[-1],
        "elo_chart": charts.elo_curve(steps, ratings, list(by_name.values())),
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
    return templates
