"""`sparring evaluate`: one player's metrics, alone or against the game's baselines."""

from collections.abc import Callable
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from sparring.core.seeds import check_seed
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import time_limit
from sparring.league.limits import MAX_GAMES, check_count, check_workers
from sparring.league.matches.blocks import Block, GameRecord, block_games, warm_up
from sparring.league.matches.repeats import outcomes_of, rows_of
from sparring.league.matches.scheduler import Scheduler, check_timeout
from sparring.league.matches.seating import whole_rounds
from sparring.league.ratings.returns import MeanReturns
from sparring.league.ratings.scale import Strength
from sparring.league.ratings.scores import count_facts, interval, mean_facts
from sparring.players.player import Player
from sparring.players.registry import baselines, hidden_information_notes
from sparring.players.solvers import grade_with_notes


def evaluate(
    player: Player,
    games: int,
    seed: int = 0,
    workers: int = 0,
    address: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    timeout: float | None = None,
) -> dict[str, Any]:
    """Play `games` games alone, or against each baseline in every seat, and take any exact measure.

    Return the metrics by name. Under "notes" is what a reader must know before trusting them.
    """
    game, games = player.game, check_count("The number of games", games, 1, MAX_GAMES)
    games = whole_rounds(games, game) if game.has_opponents else games
    block, timeout = Block(check_seed(seed), 0, games), check_timeout(timeout)
    scheduler = Scheduler(games, check_workers(workers), address, timeout)
    players = [player, *(baselines(game) if game.has_opponents else [])]
    matches = [(0, *[other] * (game.seats - 1)) for other in range(1, len(players))] or [(0,)]
    played: dict[tuple[int, ...], list[GameRecord]] = {match: [] for match in matches}
    warm_up(game)
    for job, block_result in scheduler.play(
        product(matches, block.split(block_games(*players))), players
    ):
        played[job.match] += (record._replace(moves=b"") for record in block_result.records)
        scheduler.left_out.add(block_result.failures.values())
        if on_progress:
            on_progress(sum(map(len, played.values())), games * len(matches))

    notes = [
        *game.notes,
        *scheduler.left_out.notes("Games left out, which may bias the results"),
        *scheduler.forfeited.notes("Games forfeited"),
    ]
    if not all(played.values()):
        raise UserCodeError(f"No game could be finished. {notes[len(game.notes)]}")
    notes += hidden_information_notes(game, {player.name: player.spec})
    with time_limit(timeout):
        measures, caveats = grade_with_notes(player)
    metrics: dict[str, Any] = dict(measures)
    if not game.has_opponents:
        return _score_metrics(player, sorted(played[0,])) | metrics | {"notes": notes + caveats}
    for (_, other, *_), records in played.items():
        results = np.array([record.result for record in records])
        against = f"vs_{players[other].name.replace('-', '_')}"
        for name, result in (("win", 1), ("draw", 0), ("loss", -1)):
            metrics[f"{name}_rate_{against}"] = float(np.mean(results == result))
        metrics[f"score_{against}"] = float(np.mean(results + 1) / 2)
        if not game.is_win_loss:
            keys = (f"{key}_{against}" for key in ("mean_return", "return_low", "return_high"))
            metrics |= zip(keys, _mean_return(records), strict=True)
    return metrics | {"notes": notes + caveats}


def _mean_return(records: list[GameRecord]) -> Strength:
    """Return the mean return of the match's first player."""
    rows = rows_of(range(len(records[0].seating)), records)
    return MeanReturns(outcomes_of(rows), len(records[0].seating)).mean(0)


def _score_metrics(player: Player, records: list[GameRecord]) -> dict[str, Any]:
    mean, low, high = interval(np.array([record.score for record in records], float))
    facts = [record.facts for record in records]
    return {
        "mean_score": mean,
        "low": low,
        "high": high,
        "mean_steps": fmean(record.steps for record in records),
        **mean_facts(player.game, facts),
        **count_facts(player.game, facts),
    }
