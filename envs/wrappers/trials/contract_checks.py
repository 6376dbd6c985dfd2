"""Checking a user's compiled game against the contract that compiled code relies on unchecked."""

import itertools

import numpy as np
from gymnasium.spaces import Box

from sparring.core.arrays import Array, Ints
from sparring.core.errors import InputError
from sparring.envs.afterstates import Afterstates
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.state import ENDING, HEADER, MOVERS
from sparring.envs.utility import MAX_SEATS, Utility
from sparring.envs.wrappers.batch import STEP_LIMIT
from sparring.envs.wrappers.trials.common import TRIAL_GAMES

UNWRITTEN = 255


def check_description(game: CompiledGame) -> None:
    """Raise an `InputError` if the game's seats, spaces, endings or symmetries are malformed."""
    if game.seats not in range(1 + game.simultaneous, MAX_SEATS + 1):
        raise InputError(f"seats must be from 2 to {MAX_SEATS}, or 1 if it is not simultaneous")
    if (utility := declared_utility(game)) not in (None, *Utility):
        raise InputError(f"utility must be one of {', '.join(Utility)}")
    if utility == Utility.WIN_LOSS and game.seats != 2:
        raise InputError("the utility win_loss is for two seats")
    if game.hidden_information not in (None, True, False):
        raise InputError("hidden_information must be True or False")
    if not (isinstance(game.observation_space, Box) and 1 <= game.action_count <= 2**16):
        raise InputError("it needs a Box as its observation_space, and 1 to 65,536 actions")
    if not (isinstance(game.opening_steps, int) and game.opening_steps >= 0):
        raise InputError("opening_steps must be a whole number, 0 or more")
    if not (isinstance(game.endings, tuple) and all(isinstance(e, str) for e in game.endings)):
        raise InputError("endings must be a tuple of names")
    if symmetries := game.symmetries:
        sizes = game.observation_space.low.size, game.action_count
        for table, size in zip((symmetries.entries, symmetries.actions), sizes, strict=True):
            if not _are_permutations(table, len(symmetries.entries), size):
                raise InputError("symmetries needs two integer arrays, whose rows are permutations")
    if afterstates := game.afterstates:
        levels, images = afterstates.levels, afterstates.images
        if not (game.seats == 1 and _is_integer_array(levels) and levels.ndim == 1 and len(levels)):
            raise InputError("afterstates need one seat, and an integer array of levels")
        if levels.min() < 1 or levels.max() > 256:
            raise InputError("a feature of an afterstate has 1 to 256 levels")
        if images is not None and not (
            _are_permutations(images, len(images), len(levels)) and (levels[images] == levels).all()
        ):
            raise InputError("images needs rows that permute features of equal levels")


def declared_utility(game: CompiledGame) -> Utility | None:
    """Return the utility that the user's class states, if it does."""
    classes = itertools.takewhile(lambda cls: cls is not CompiledGame, type(game).__mro__)
    return game.utility if any("utility" in vars(cls) for cls in classes) else None


def _is_integer_array(table: object) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "iu"


def _are_permutations(table: Array, rows: int, size: int) -> bool:
    identity = np.tile(np.arange(size), (max(rows, 1), 1))
    return _is_integer_array(table) and np.array_equal(np.sort(table), identity)


def check_rules(game: CompiledGame) -> None:
    """Play some random games, and raise an `InputError` if the rules break the contract."""
    seeds, rng = np.arange(TRIAL_GAMES), np.random.default_rng(0)
    start = np.atleast_2d(game.start(seeds))
    if start.dtype != np.int64 or start.shape[1] < HEADER or len(start) not in (1, len(seeds)):
        raise InputError("start must return a blank_state of at least HEADER fields")
    batch = game.batch(seeds)
    movers = [m for m in range(1 << game.seats) if game.simultaneous or m.bit_count() < 2]
    for _ in range(STEP_LIMIT):
        states, (rows, seats) = batch.states, batch.pending_decisions()
        if not np.isin(states[:, MOVERS], movers).all():
            raise InputError("MOVERS names a seat that it lacks, or two while not simultaneous")
        if not np.isin(states[:, ENDING], range(len(game.endings))).all():
            raise InputError("a game ends with a number that is not an index into endings")
        if batch.over.all():
            return
        counts, listed = batch.legal_counts[rows, seats], batch.legal_actions(rows, seats)
        if len(rows) < np.bitwise_count(states[:, MOVERS]).sum():
            raise InputError("legal must list an action for every seat that is to move")
        if counts.max() > game.most_legal or listed.max() >= game.action_count:
            raise InputError("legal lists an action beyond action_count, or too many")
        if game.afterstates:
            _check_afterstates(
                game.afterstates, states[rows[0]], listed[0, : counts[0]], game.most_legal
            )
        actions = np.zeros(batch.legal_counts.shape, np.int64)
        actions[rows, seats] = listed[np.arange(len(rows)), rng.integers(counts)]
        batch.step(actions)
    raise InputError(f"a random game must end within {STEP_LIMIT:,} steps")


def _check_afterstates(
    afterstates: Afterstates, state: Ints, legal: Array, most_legal: int
) -> None:
    """Check the afterstates' `moves` and `reveal` in one state."""
    halves, levels, most_outcomes, _ = afterstates
    scratch, actions = state.copy(), np.zeros(most_legal, np.int64)
    features = np.full((most_legal, len(levels)), UNWRITTEN, np.uint8)
    count = halves.moves(scratch, actions, np.zeros(most_legal), features)
    if not (count > 0 and np.isin(actions[:count], legal).all() and np.array_equal(scratch, state)):
        raise InputError("moves must list legal actions, and leave the state as it was")
    if (features[:count] >= levels).any():
        raise InputError("moves must write every feature, each below its level")
    probabilities = [halves.reveal(state.copy(), actions[0], n) for n in range(most_outcomes)]
    if not np.isclose(sum(itertools.takewhile(bool, probabilities)), 1):
        raise InputError("the probabilities that reveal gives for most_outcomes must add up to 1")
