"""A finished tournament as an MLflow run."""

from collections.abc import Sequence
from pathlib import Path

from sparring.infra.tracker import Tracker
from sparring.league.findings import Findings
from sparring.league.folders import files_in
from sparring.league.store import Store

LOGGED = ("elo", "mean_score", "low", "high", "nash_average")
UNLOGGED = ("options", "mlflow_run_id")


def log_tournament(
    store: Store, findings: Findings, files: Sequence[Path], home: Path
) -> str | None:
    """Returns the run's id. A resumed tournament goes on in the same run."""
    settings, table = store.settings, findings.table
    names = store.game.name, store.folder.name, settings.get("mlflow_run_id")
    tracker = Tracker(home, *names, step=table.games)
    store.change_settings(mlflow_run_id=tracker.run_id)
    store.commit()
    params = {key: value for key, value in settings.items() if key not in UNLOGGED}
    tracker.log_params(params | {"game": store.game.spec})
    metrics: dict[str, float] = {"games": table.games, "distinct_games": findings.distinct_games}
    for player in table.players:
        # Names may differ only in signs that MLflow does not allow.
        label = f"{findings.entrants[player.name].id + 1} {player.name.rpartition('/')[2]}"
        figures = {key: getattr(player, key, None) for key in LOGGED}
        metrics |= {f"{key}/{label}": value for key, value in figures.items() if value is not None}
    if findings.sprt:
        metrics["sprt/llr"] = findings.sprt.llr
    if table.first_mover:
        metrics["first_mover_elo"] = table.first_mover.elo
    tracker.log_metrics(metrics, table.games)
    tracker.flush()
    for file in files:
        tracker.log_artifact(file)
    tracker.mirror(store.folder, lambda: files_in(store.folder), table.games)
    tracker.close("FINISHED")
    return tracker.run_id
