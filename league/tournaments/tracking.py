"""Logging a finished tournament as an MLflow run."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sparring.infra.tracking.client import ArtifactError
from sparring.infra.tracking.experiments import TOURNAMENTS
from sparring.infra.tracking.tracker import PreviousRun, Tracker, metric_name
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.ratings.standings import strength_of
from sparring.league.store.database import FILE, Store
from sparring.league.store.folders import files_in

LOGGED = (
    *("elo", "mean_score", "low", "high", "nash_average"),
    *("mean_return", "return_low", "return_high"),
)
UNLOGGED = ("options", "mlflow_run_id", "mlflow_run_name", "quotas", "chosen")
MAX_CHARACTERS = 4_000  # of the description. Some MLflow stores take no tag of over 5,000

log = logging.getLogger(__name__)


def log_tournament(
    store: Store, summary: LeagueSummary, files: Sequence[Path], home: Path
) -> str | None:
    """Log the tournament, and return its MLflow run's id. A resumed one keeps its run."""
    games = summary.standings.games
    tracker = _open_tracker(store, home, games)
    params = {key: value for key, value in store.settings.items() if key not in UNLOGGED}
    tracker.log_params(params | {"game": store.game.spec})
    tracker.log_metrics(_metrics(summary), games)
    tracker.describe(_description(summary))
    tracker.flush()
    for file in files:
        tracker.log_artifact(file)
    tracker.mirror(store.folder, lambda: files_in(store.folder), games, force=True)
    try:
        tracker.close("FINISHED")
    except ArtifactError:
        log.warning("MLflow has the metrics, but not the files. --resume tries those again.")
    return tracker.run_id


def _open_tracker(store: Store, home: Path, games: int) -> Tracker:
    folder, run_id, origin = store.folder, store.settings.get("mlflow_run_id"), None
    if run_id and (former := store.settings.get("mlflow_run_name", folder.name)) != folder.name:
        origin, run_id = (
            PreviousRun(run_id, former, (folder.with_name(former) / FILE).exists()),
            None,
        )
    experiment = store.game.name + TOURNAMENTS
    tracker = Tracker(home, experiment, folder.name, run_id, step=games, origin=origin)
    store.change_settings(mlflow_run_id=tracker.run_id, mlflow_run_name=folder.name)
    store.commit()
    return tracker


def _metrics(summary: LeagueSummary) -> dict[str, float]:
    standings = summary.standings
    metrics: dict[str, float] = {
        "games": standings.games,
        "distinct_games": summary.distinct_games,
    }
    keys = Counter(metric_name(f"by_name/{player.name}") for player in standings.players)
    for player in standings.players:
        # The entry's number tells apart names that differ only in signs that MLflow forbids.
        entry = summary.entrants[player.name].id + 1
        label = f"{entry} {player.name.rpartition('/')[2]}"
        values = {key: getattr(player, key, None) for key in LOGGED}
        metrics |= {f"{key}/{label}": value for key, value in values.items() if value is not None}
        if keys[key := metric_name(f"by_name/{player.name}")] == 1:
            metrics[key] = player.figure
    if summary.sprt:
        metrics["sprt/llr"] = summary.sprt.llr
    if standings.first_mover:
        metrics["first_mover_elo"] = standings.first_mover.elo
    return metrics


def _description(summary: LeagueSummary) -> str:
    """Return the notes and the standings in Markdown, cut to the lines that MLflow can hold."""
    standings, digits = summary.standings, 3 if summary.by_return else 1
    metric = standings.ranked_by.replace("_", " ").replace("elo", "Elo")
    lines = [f"{_escaped(text)}\n" for text in (standings.verdict, *standings.notes)]
    lines += [_row("rank", "player", metric, "95% interval", "games", "entry"), "|:--" * 6 + "|"]
    for rank, player in enumerate(standings.players, 1):
        figure, low, high = (f"{value:,.{digits}f}" for value in strength_of(player))
        cells = figure, f"{low} to {high}" if player.games > 1 else "", f"{player.games:,}"
        entry = summary.entrants[player.name].id + 1
        lines.append(_row(rank, _escaped(player.name), *cells, entry))
    text = "\n".join(lines)
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is in report.html."
    return f"{text}\n\nThe number in a metric's name is the player's entry, and not its rank."


def _row(*cells: object) -> str:
    """Return a row of a Markdown table, with the space between cells that MLflow's UI omits."""
    return f"|{'&emsp;|'.join(map(str, cells))}|"


def _escaped(text: str) -> str:
    """Return the text on one line, with character references for the signs that Markdown reads."""
    return re.sub(r"[\\`*_\[\]<>|&~#\n]", lambda sign: f"&#{ord(sign[0])};", text)
