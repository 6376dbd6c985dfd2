"""The trial games of a user's compiled game, which yield its digests and notes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Floats, Ints
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.game import Batch, Game
from sparring.envs.state import SCORE
from sparring.envs.utility import Utility, utility_of
from sparring.envs.wrappers.trials.common import (
    IGNORES_SEED,
    NO_REWARD,
    STICKINESS,
    TRIAL_GAMES,
    consequence,
)
from sparring.envs.wrappers.trials.contract_checks import declared_utility
from sparring.envs.wrappers.trials.digests import SHORT_STEPS, Digest, DigestBuilder

MAX_GAMES, MAX_STEPS = 1024, 1000
ENTRIES_PER_STEP, MAX_ENTRIES = 2**17, 2**24  # of observations and action lists

REWARD_WITHOUT_SCORE = (
    "The random trial games paid rewards, but all left SCORE at 0, which alone decides a result. "
    "Unless other play sets it, {consequence}: {fix}."
)
SCORE_FIXES = {1: "add to state[kit.SCORE] as well", 2: "end a won game with kit.settle"}
SCORE_WITHOUT_REWARD = (
    "The random trial games changed SCORE, but none paid a reward, so PPO and DQN may have nothing "
    "to learn from: {fix}."
)
REWARD_FIXES = {1: "add to rewards[0] as well", 2: SCORE_FIXES[2]}


class _BatchResult(NamedTuple):
    short: Digest
    """The digest of the first few steps."""
    whole: Digest
    ended: bool
    """Whether a game came to its end."""
    scored: bool
    """Whether a game left a SCORE other than 0."""
    paid_early: bool
    """Whether a reward came before the last step of its game."""
    returns: Floats
    """The sum of each seat's rewards in each game that ended."""


class CompiledTrialReport(NamedTuple):
    """What the trial games showed."""

    digests: tuple[Digest, ...]
    """The digests, of which there are none unless the games repeat with their seeds."""
    notes: tuple[str, ...]
    utility: Utility


def run_compiled_trials(game: CompiledGame) -> CompiledTrialReport:
    """Play many games, and a few that may be longer."""
    results = _play(game, trial_batch_size(game, MAX_GAMES)), _play(game, TRIAL_GAMES)
    digests = (results[0].short, *(result.whole for result in results))
    utility, paid = _utility(game, results), any(digest.reward_norm for digest in digests)
    in_score = game.seats == 1 or utility == Utility.WIN_LOSS
    scored = any(result.scored for result in results) if in_score else paid
    notes, fixes = [], min(game.seats, 2)
    if any(result.ended for result in results):
        if not scored:
            note = REWARD_WITHOUT_SCORE if paid else NO_REWARD
            notes.append(note.format(consequence=consequence(game.seats), fix=SCORE_FIXES[fixes]))
        elif not paid:
            notes.append(SCORE_WITHOUT_REWARD.format(fix=REWARD_FIXES[fixes]))
    if _play(game, trial_batch_size(game, MAX_GAMES))[:2] != results[0][:2]:
        return CompiledTrialReport((), (*notes, IGNORES_SEED), utility)
    return CompiledTrialReport(digests, tuple(notes), utility)


def _utility(game: CompiledGame, results: Sequence[_BatchResult]) -> Utility:
    """Return the game's utility. If two seats are paid on the way to a SCORE, that is shaping."""
    if declared := declared_utility(game):
        return Utility(declared)
    scored, paid_early = any(r.scored for r in results), any(r.paid_early for r in results)
    if game.seats == 2 and scored and paid_early:
        return Utility.WIN_LOSS
    return utility_of(np.concatenate([result.returns for result in results]))


def trial_batch_size(game: Game, limit: int) -> int:
    """Return how many games to play at once, which is fewer if their positions are large."""
    size = game.observation_space.low.size + game.action_count
    return min(max(ENTRIES_PER_STEP // size, TRIAL_GAMES), limit)


def random_actions(
    batch: Batch, stickiness: float | np.ndarray = 0.0, seed: int = 0
) -> Iterator[Ints]:
    """Yield random legal actions for each step, whatever order the rules list them in.

    `stickiness` is the probability, in all games or in each, that a seat repeats its last action.
    """
    rng, actions = np.random.default_rng(seed), np.full(batch.legal_counts.shape, -2)
    while not batch.over.all():
        rows, seats = batch.pending_decisions()
        listed, last = np.sort(batch.legal_actions(rows, seats)), actions[rows, seats]
        drawn = listed[np.arange(len(rows)), -1 - rng.integers(batch.legal_counts[rows, seats])]
        sticks = (rng.random(len(batch)) < stickiness)[rows] & (listed == last[:, None]).any(1)
        actions[rows, seats] = np.where(sticks, last, drawn)
        yield actions


def _play(game: CompiledGame, games: int) -> _BatchResult:
    """Play a batch of games, to their ends or until the work reaches its limit."""
    batch = game.batch(np.arange(games))
    builder, entries = DigestBuilder(), 0
    short, totals, paid_early = builder.digest(), np.zeros(batch.legal_counts.shape), False
    for step, actions in enumerate(random_actions(batch, np.resize(STICKINESS, len(batch))), 1):
        rows, seats = batch.pending_decisions()
        observations, masks = batch.observe(rows, seats), batch.masks(rows, seats)
        builder.add_observations(observations)
        builder.add_rewards(rewards := batch.step(actions))
        totals, paid_early = totals + rewards, paid_early or bool(rewards[~batch.over].any())
        scores = batch.states[:, SCORE]
        results = scores if game.seats == 1 else np.sign(scores) * batch.over
        for integers in (rows, seats, masks, results):
            builder.add_integers(integers)
        if step <= SHORT_STEPS:
            short = builder.digest()
        entries += observations.size + masks.size
        if step == MAX_STEPS or entries > MAX_ENTRIES:
            break
    ended, scored = bool(batch.over.any()), bool(batch.states[:, SCORE].any())
    return _BatchResult(short, builder.digest(), ended, scored, paid_early, totals[batch.over])
