"""The page that overlays runs. Those that differ only in their seeds are drawn as one recipe."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sparring.envs.arrays import Floats
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.league.common_scale import CommonScale, Run
from sparring.league.limits import check_count
from sparring.league.ratings.scale import Z95
from sparring.league.ratings.scores import interval
from sparring.league.report.rendering import render
from sparring.league.report.verdict import Gap
from sparring.league.store import Store
from sparring.players.solved import exact_measure

if TYPE_CHECKING:
    from sparring.league.report.charts import Curve

GAMES, MAX_GAMES = 100, 100_000  # in each match across runs
GRID = 200  # the steps at which seeds are averaged


class Recipe(NamedTuple):
    name: str
    runs: list[Run]
    finals: Floats
    """The strength of each run's latest snapshot."""


def write_comparison(
    stores: Sequence[Store],
    home: Path,
    games: int = GAMES,
    game: Game | None = None,
    network: str | None = None,
) -> Path:
    """Write the page into the home. The other arguments are those of `CommonScale`."""
    from sparring.league.report import charts

    common = CommonScale(stores, check_count("--games", games, 0, MAX_GAMES), game, network)
    recipes, rules = _recipes(common), stores[0].game
    unit, strengths = "Elo" if common.scale else "Mean score", common.strengths
    levels = {
        run.labels[entrant.id]: strengths[run.labels[entrant.id]].figure
        for run in common.runs
        for entrant in run.store.players()
        if entrant.role is None and run.labels[entrant.id] in strengths
    }
    curves = [_curve(recipe, lambda run, id_: strengths[run.labels[id_]]) for recipe in recipes]
    values = {"strength_chart": charts.chart(unit, curves, levels)}
    measured = {}
    if measure := exact_measure(rules):
        grades = {run: run.store.measures(measure.key) for run in common.runs}
        curves = [_curve(recipe, lambda run, id_: [grades[run][id_]]) for recipe in recipes]
        values["measure_chart"] = charts.chart(measure.title, curves, {"perfect": measure.perfect})
        measured = {run.name: grades[run][run.policy[max(run.policy)]] for run in common.runs}

    title = " vs ".join(recipe.name for recipe in recipes)
    digest = hashlib.sha256(repr(sorted(str(s.folder) for s in stores)).encode()).hexdigest()
    stem = re.sub(r"[^\w.-]+", "-", title, flags=re.ASCII)[:60].strip("-")
    try:
        home.mkdir(parents=True, exist_ok=True)
        return render(
            "comparison.html",
            home / f"{stem}-{digest[:6]}.html",
            title=title,
            game=rules,
            unit=unit,
            common=common,
            recipes=recipes,
            interval=interval,
            verdict=list(_verdict(common, recipes)),
            measure=measure,
            measured=measured,
            **values,
        )
    except OSError as error:
        raise InputError(f"Cannot write to {home}: {error.strerror}.") from None


def _recipes(common: CommonScale) -> list[Recipe]:
    """Best first. Two runs with one seed are never of one recipe, as they are not independent."""
    groups: list[list[Run]] = []
    for run in common.runs:
        ours = run.store.settings
        for group in groups:
            theirs = [other.store.settings for other in group]
            if all(t["recipe"] == ours["recipe"] and t["seed"] != ours["seed"] for t in theirs):
                group.append(run)
                break
        else:
            groups.append([run])
    recipes = []
    for group in groups:
        names = [run.name for run in group]
        stem = re.sub(r"[-_.]?(seed)?[-_.]?\d*$", "", os.path.commonprefix(names))  # noqa: RUF071
        name = f"{stem or names[0]} ({len(group)} seeds)" if group[1:] else names[0]
        finals = np.array([common.strengths[run.latest].figure for run in group])
        recipes.append(Recipe(name, group, finals))
    return sorted(recipes, key=lambda recipe: -recipe.finals.mean())


def _curve(recipe: Recipe, figures: Callable[[Run, int], Sequence[float]]) -> "Curve":
    """`figures` gives a snapshot's value, and may add the ends of its interval."""
    from sparring.league.report.charts import Curve

    own = [
        (list(run.policy), np.array([figures(run, id_) for id_ in run.policy.values()]).T.tolist())
        for run in recipe.runs
    ]
    if len(own) == 1:
        return Curve(own[0][0], *own[0][1])._replace(name=recipe.name)
    strands = [(steps, columns[0]) for steps, columns in own]
    grid = np.linspace(0, min(steps[-1] for steps, _ in strands), GRID)
    values = np.array([np.interp(grid, *strand) for strand in strands])
    band = values.min(axis=0).tolist(), values.max(axis=0).tolist()
    return Curve(grid.tolist(), values.mean(axis=0).tolist(), *band, strands, recipe.name)


def _verdict(common: CommonScale, recipes: Sequence[Recipe]) -> Iterator[str]:
    (best, *others), unit = recipes, "Elo" if common.scale else "points"
    if common.scale and common.scale.groups.max():
        yield "These runs cannot be compared: no games join them."
    elif not others:
        yield f"On average, {best.name} ends at {Gap(*interval(best.finals), unit)}."
        yield "That interval is for the luck of the seed. The table has each run's own."
    else:
        other = others[0]
        gap = _between(common, best, other, unit)
        if gap.sign:
            yield f"{best.name} ends ahead of {other.name}, by {gap}."
        else:
            yield f"It is too close to call between {best.name} and {other.name}."
            yield f"The first leads by {gap}, which luck could explain."
        if min(len(best.runs), len(other.runs)) == 1:
            yield (
                "This compares these runs, not their configs: another seed may well reverse it. "
                "To compare configs, train each with --seeds."
            )


def _between(common: CommonScale, one: Recipe, other: Recipe, unit: str) -> Gap:
    """Welch's interval, over seeds. Where a side has one seed, that of the rated games alone."""
    size, counts = (
        one.finals.mean() - other.finals.mean(),
        np.array([len(one.runs), len(other.runs)]),
    )
    if counts.min() > 1:
        variances = np.array([one.finals.var(ddof=1), other.finals.var(ddof=1)]) / counts + 1e-12
        freedom = variances.sum() ** 2 / np.sum(variances**2 / (counts - 1))
        margin = stdtrit(freedom, 0.975) * np.sqrt(variances.sum())
    else:
        labels = [run.latest for run in (*one.runs, *other.runs)]
        weights = np.repeat(np.array([1, -1]) / counts, counts)
        if scale := common.scale:
            places = [scale.names.index(label) for label in labels]
            margin = Z95 * np.sqrt(
                max(weights @ scale.covariance[np.ix_(places, places)] @ weights, 0)
            )
        else:
            margins = [common.strengths[n].high - common.strengths[n].figure for n in labels]
            margin = np.linalg.norm(weights * margins)
    return Gap(float(size), float(size - margin), float(size + margin), unit)
