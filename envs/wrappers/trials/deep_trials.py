"""The long trial of `sparring check`: many random games, each step held to what the game declares.

Run as a module, it plays them in a process of its own, where Numba can check every index.
"""

import contextlib
import faulthandler
import json
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from sparring.core.errors import InputError
from sparring.core.user_code.watchdog import TIMEOUT, time_limit
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.game import Batch, Game
from sparring.envs.registry import find_game
from sparring.envs.state import ENDING, RNG_STATE
from sparring.envs.utility import Utility, vary_in_size
from sparring.envs.wrappers.batch import STEP_LIMIT
from sparring.envs.wrappers.game import reporting_env_errors
from sparring.envs.wrappers.trials.common import STICKINESS, TRIAL_GAMES
from sparring.envs.wrappers.trials.compiled_trials import random_actions, trial_batch_size

BATCH_GAMES, BATCH_ENVS = 1_024, 16
MAX_FAULTS = 5  # different ones, that are reported
SPEED_SECONDS = 1.0


@dataclass
class TrialSummary:
    """What the games showed. Each fault and each note is a sentence."""

    games: int = 0
    steps: int = 0
    longest_game: int = 0
    endings: dict[str, int] = field(default_factory=dict)
    mean_returns: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_deep_trials(spec: str, games: int, seconds: float, seed: int) -> TrialSummary:
    """Play up to so many games in a child process with bounds checks, which may crash."""
    request = json.dumps({"spec": spec, "games": games, "seconds": seconds, "seed": seed})
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, request],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        stdout=subprocess.PIPE,
        check=False,
    )
    if child.returncode or not child.stdout:
        raise InputError(f"{spec} crashed the process that played it (status {child.returncode}).")
    if "error" in (answer := json.loads(child.stdout)):
        raise InputError(answer["error"])
    return TrialSummary(**answer)


def steps_per_second(game: Game) -> float:
    """Return how many random steps one core takes in a second, each with its observation."""
    batch, steps, rng = game.batch(np.arange(_batch_size(game))), 0, np.random.default_rng(0)
    actions, began = np.zeros(batch.legal_counts.shape, np.int64), None
    while began is None or time.perf_counter() - began < SPEED_SECONDS:
        rows, seats = batch.pending_decisions()
        batch.observe(rows, seats)
        slots = rng.integers(batch.legal_counts[rows, seats])
        actions[rows, seats] = batch.legal[rows, seats, slots]
        steps += int(np.count_nonzero(~batch.over))
        batch.step(actions)
        if len(over := np.flatnonzero(batch.over)):
            batch.reset(over, over + steps)
        if began is None:  # the first step may have had to compile
            began, steps = time.perf_counter(), 0
    return float(steps / (time.perf_counter() - began))


def _batch_size(game: Game) -> int:
    return trial_batch_size(game, BATCH_GAMES if isinstance(game, CompiledGame) else BATCH_ENVS)


def _play(game: Game, games: int, seconds: float, seed: int) -> TrialSummary:
    summary, faults, endings, returns = TrialSummary(), Counter[str](), Counter[str](), []
    deadline = time.monotonic() + seconds
    while summary.games < games and (time.monotonic() < deadline or summary.games < TRIAL_GAMES):
        size = min(_batch_size(game), games - summary.games)
        batch = game.batch(seed + summary.games + np.arange(size))
        faults.update(_play_batch(batch, seed + summary.games))
        faults.update(batch.failures.values())
        ended = [row for row in np.flatnonzero(batch.over).tolist() if row not in batch.failures]
        if np.isin(batch.states[:, ENDING], range(len(game.endings))).all():
            endings.update(map(batch.ending, ended))
        else:
            faults["A game ends with a number that is not an index into endings."] += 1
        returns.append(batch.returns[ended])
        summary.games, summary.steps = summary.games + size, summary.steps + int(batch.steps.sum())
        summary.longest_game = max(summary.longest_game, int(batch.steps.max()))
    if len(outcomes := np.concatenate(returns)):
        summary.mean_returns = outcomes.mean(axis=0).tolist()
        summary.notes = _utility_notes(game, outcomes)
    summary.endings = dict(endings.most_common())
    summary.faults = [fault for fault, _ in faults.most_common(MAX_FAULTS)]
    return summary


def _play_batch(batch: Batch, seed: int) -> set[str]:
    """Play the games to their ends, and return the ways in which they broke their contract."""
    game, space, faults = batch.game, batch.game.observation_space, set[str]()
    steps = random_actions(batch, np.resize(STICKINESS, len(batch)), seed)
    is_compiled = isinstance(batch, CompiledBatch)
    for _ in range(STEP_LIMIT if is_compiled else sys.maxsize):
        if batch.over.all():
            return faults
        rows, seats = batch.pending_decisions()
        listed = np.sort(batch.legal_actions(rows, seats))
        if len(np.unique(rows)) < np.count_nonzero(~batch.over):
            return faults | {"legal lists no action for a seat that is to move."}
        if listed.max() >= game.action_count:
            return faults | {"legal lists an action beyond action_count."}
        if ((listed[:, 1:] == listed[:, :-1]) & (listed[:, 1:] >= 0)).any():
            faults.add("legal lists an action twice.")
        observations, before = batch.observe(rows, seats), batch.states[:, RNG_STATE].copy()
        if not ((observations >= space.low) & (observations <= space.high)).all():
            faults.add("An observation lies outside the bounds of observation_space.")
        if not np.isfinite(batch.step(next(steps))).all():
            faults.add("A reward is not finite.")
        has_drawn = (batch.states[:, RNG_STATE] != before).any()
        if isinstance(game, CompiledGame) and has_drawn and not game.chance:
            faults.add("It draws random numbers, which a search would see: set chance = True.")
    return faults if batch.over.all() else faults | {f"A game lasts over {STEP_LIMIT:,} steps."}


def _utility_notes(game: Game, returns: Any) -> list[str]:
    """Return a note if the returns are of another kind than the short trial took them for."""
    is_wrong = {
        Utility.WIN_LOSS: game.seats == 2 and vary_in_size(returns),
        Utility.ZERO_SUM: not np.allclose(returns.sum(axis=1), returns[0].sum(), atol=1e-6),
        Utility.IDENTICAL: np.ptp(returns, axis=1).max() > 1e-6,
    }
    note = f"The game is rated as {game.utility}, but some of these games' returns are not so."
    return [note] * bool(is_wrong.get(game.utility))


def _main(spec: str, games: int, seconds: float, seed: int) -> None:
    faulthandler.enable()
    with os.fdopen(os.dup(1), "w") as answer, contextlib.redirect_stdout(sys.stderr):
        os.dup2(2, 1)  # whatever the game prints
        try:
            with time_limit(TIMEOUT):
                game = find_game(spec)
                with reporting_env_errors(game.name):
                    json.dump(asdict(_play(game, games, seconds, seed)), answer)
        except InputError as error:
            json.dump({"error": str(error)}, answer)


if __name__ == "__main__":
    _main(**json.loads(sys.argv[1]))
