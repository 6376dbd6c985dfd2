"""One player's own figures."""

import itertools

import numpy as np

from sparring.envs.errors import InputError
from sparring.envs.seeds import check_seed
from sparring.infra.workers import run_jobs
from sparring.league.matches import Block, play_block
from sparring.league.tournaments import BLOCK_GAMES, MAX_GAMES, check_workers
from sparring.players.player import Player
from sparring.players.solved import grade
from sparring.players.uniform import RandomPlayer


def evaluate(
    player: Player, games: int, seed: int = 0, workers: int = 0, address: str | None = None
) -> dict[str, float]:
    """The exact measure of a solved game, and `games` games against `random` in both seats."""
    if not 1 <= games <= MAX_GAMES:
        raise InputError(f"The number of games must be from 1 to {MAX_GAMES:,}, not {games}.")
    bounds = itertools.pairwise([*range(0, games, BLOCK_GAMES), games])
    jobs = [(Block(check_seed(seed), start, stop), (0, 1)) for start, stop in bounds]
    players = [player, RandomPlayer(player.game)]
    results = np.array(
        [
            -record.score if record.swapped else record.score
            for _, records in run_jobs(play_block, jobs, players, check_workers(workers), address)
            for record in records
        ]
    )
    return grade(player) | {
        f"{name}_rate_vs_random": float(np.mean(results == result))
        for name, result in (("win", 1), ("draw", 0), ("loss", -1))
    }
