"""`Algorithm.evaluate`: fresh games of the present weights, which the league does not record."""

from statistics import fmean
from typing import Any

from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED, NUM_EPISODES

from sparring.league.matches.blocks import Block
from sparring.league.matches.scheduler import Scheduler
from sparring.league.matches.seating import Match
from sparring.players.player import Player
from sparring.players.solvers import grade
from sparring.trainers.algorithms.results import episode_results
from sparring.trainers.config.plan import Plan


def evaluate_player(player: Player, plan: Plan, episodes: int, seed: int) -> dict[str, Any]:
    """Play so many games in all: alone, or shared out among the anchors, in every seat."""
    game, field = plan.game, [player]
    if game.has_opponents:
        field += (plan.fixed_players[spec] for spec in plan.settings.anchors)
    matches: list[Match] = [(0, *[n] * (game.seats - 1)) for n in range(1, len(field))] or [(0,)]
    counts = (len(range(first, episodes, len(matches))) for first in range(len(matches)))
    blocks = [Block(seed, 0, count, game.opening_steps) for count in counts if count]

    scheduler = Scheduler(episodes, timeout=plan.settings.timeout)
    results: dict[str, Any] = grade(player) if player.readable else {}
    records = []
    for job, outcome in scheduler.play(zip(matches, blocks, strict=False), field):
        scheduler.left_out.add(outcome.failures.values())
        records += outcome.records
        if game.has_opponents and outcome.records:
            wins = fmean(record.result > 0 for record in outcome.records)
            results[f"win_rate_vs_{field[job.match[1]].name}"] = wins
    lengths = [record.steps for record in records]
    played = episode_results([record.total_reward for record in records], lengths)
    counted = {NUM_EPISODES: len(records), NUM_ENV_STEPS_SAMPLED: sum(lengths)}
    return results | {ENV_RUNNER_RESULTS: played | counted}
