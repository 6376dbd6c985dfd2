"""One player's own figures."""

from collections.abc import Callable
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from sparring.envs.seeds import check_seed
from sparring.infra.workers import run_jobs
from sparring.league.limits import MAX_GAMES, check_count, check_workers
from sparring.league.matches import Block, GameRecord, block_games, play_block, warm_up
from sparring.league.ratings.scores import count_facts, interval, mean_facts
from sparring.players.player import Player
from sparring.players.registry import baselines
from sparring.players.solved import grade


def evaluate(
    player: Player,
    games: int,
    seed: int = 0,
    workers: int = 0,
    address: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """`games` games alone, or against each baseline in both seats. And any exact measure."""
    game, games = player.game, check_count("The number of games", games, 1, MAX_GAMES)
    whole, workers = Block(check_seed(seed), 0, games), check_workers(workers)
    field = [player, *(baselines(game) if game.seats == 2 else [])]
    matches = [(0, *others) for others in combinations(range(1, len(field)), game.seats - 1)]
    schedule = list(whole.split(block_games(*field)))
    jobs = [((match, block), match) for match in matches for block in schedule]
    played: dict[tuple[int, ...], list[GameRecord]] = {match: [] for match in matches}
    warm_up(game)
    for (match, _), records in run_jobs(_play, jobs, field, workers, address):
        played[match] += (record._replace(moves=b"") for record in records)
        if on_progress:
            on_progress(sum(map(len, played.values())), games * len(matches))

    if game.seats == 1:
        return _alone(player, sorted(played[0,]))
    figures = grade(player)
    for (_, other), records in played.items():
        results = np.array([record.result for record in records])
        against = f"vs_{field[other].name.replace('-', '_')}"
        for name, result in (("win", 1), ("draw", 0), ("loss", -1)):
            figures[f"{name}_rate_{against}"] = float(np.mean(results == result))
        figures[f"score_{against}"] = float(np.mean(results + 1) / 2)
    return figures


def _play(job: Any, *players: Player) -> list[GameRecord]:
    return play_block(job[1], *players)


def _alone(player: Player, records: list[GameRecord]) -> dict[str, Any]:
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
