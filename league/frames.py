"""The games and the ratings in the folder of a run or a tournament, as pandas DataFrames."""

from pathlib import Path

import pandas as pd

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import client as tracking
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.matches.blocks import result_of
from sparring.league.store.database import Store

GAME_COLUMNS = ["game", "round", "seat", "player", "return", "result", "ending", "moves"]
NOT_OVER_TIME = ["name", "los", "nash_average", "nash_share"]


def games(folder: Path) -> pd.DataFrame:
    """Return a row for each seat of each game. Numbers count from 1, as in the exports."""
    with Store(folder) as store:
        names, rows = [entrant.name for entrant in store.players()], []
        for number, game in enumerate(store.games(), 1):
            outcome = game.returns or (game.score, -game.score)
            for seat, player in enumerate(game.players):
                result = result_of(outcome, seat) if store.game.has_opponents else None
                where = number, game.round + 1, seat + 1, names[player]
                paid = game.returns[seat] if game.returns else None
                rows.append((*where, paid, result, game.ending, len(game.moves)))
    return pd.DataFrame(rows, columns=GAME_COLUMNS).dropna(axis="columns", how="all")


def standings(folder: Path) -> pd.DataFrame:
    with Store(folder) as store:
        return LeagueSummary.of(store).standings.standings_frame()


def curves(folder: Path) -> pd.DataFrame:
    """Return a row for each rated snapshot of a run's main policy, as its report has them."""
    with Store(folder) as store:
        summary = LeagueSummary.of(store)
        rows = [
            {"step": entrant.step, **vars(summary.standings[name]), **store.measures_of(entrant.id)}
            for name in summary.policy
            for entrant in [summary.entrants[name]]
        ]
    frame = pd.DataFrame(rows).drop(columns=NOT_OVER_TIME, errors="ignore")
    return frame.dropna(axis="columns", how="all")


def metrics(folder: Path, mlflow_run_id: str | None) -> pd.DataFrame:
    """Return what MLflow has of the run: a row for each step, and a column for each metric."""
    if mlflow_run_id is None:
        raise ServiceError(f"MLflow was down while {folder.name} trained. Resume it first.")
    client = tracking.client_for(folder.parent)
    with tracking.translate_errors(folder.parent):
        columns = {
            key: {
                point.step: point.value for point in client.get_metric_history(mlflow_run_id, key)
            }
            for key in sorted(client.get_run(mlflow_run_id).data.metrics)
        }
    return pd.DataFrame(columns).sort_index().rename_axis("step").reset_index()
