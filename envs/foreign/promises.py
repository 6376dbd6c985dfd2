"""Holding a user's compiled game to the promises that compiled code relies on, and never checks."""

import itertools

import numpy as np
from gymnasium.spaces import Box

from sparring.envs.afterstates import Afterstates
from sparring.envs.arrays import Array, Ints
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.errors import InputError
from sparring.envs.foreign.game import STEP_LIMIT, TRIAL_GAMES
from sparring.envs.state import ENDING, HEADER, MOVERS

UNWRITTEN = 255


def check_description(game: CompiledGame) -> None:
    if game.seats not in (1, 2) or (game.simultaneous and game.seats == 1):
        raise InputError("seats must be 2, or 1 if it is not simultaneous")
    if not (isinstance(game.observation_space, Box) and 1 <= game.action_count <= 2**16):
        raise InputError("it needs a Box as its observation_space, and 1 to 65,536 actions")
    if not (isinstance(game.opening_steps, int) and game.opening_steps >= 0):
        raise InputError("opening_steps must be a whole number, 0 or more")
    if not (isinstance(game.endings, tuple) and all(isinstance(e, str) for e in game.endings)):
        raise InputError("endings must be a tuple of names")
    if turned := game.symmetries:
        sizes = game.observation_space.low.size, game.action_count
        for table, size in zip((turned.entries, turned.actions), sizes, strict=True):
            if not _are_orders(table, len(turned.entries), size):
                raise InputError("symmetries needs two integer arrays, whose rows are permutations")
    if halved := game.afterstates:
        levels, images = halved.levels, halved.images
        if not (game.seats == 1 and _is_whole(levels) and levels.ndim == 1 and len(levels)):
            raise InputError("afterstates need one seat, and an integer array of levels")
        if levels.min() < 1 or levels.max() > 256:
            raise InputError("a feature of an afterstate has 1 to 256 levels")
        if images is not None and not (
            _are_orders(images, len(images), len(levels)) and (levels[images] == levels).all()
        ):
            raise InputError("images needs rows that permute features of equal levels")


def _is_whole(table: object) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "iu"


def _are_orders(table: Array, rows: int, size: int) -> bool:
    orders = np.tile(np.arange(size), (max(rows, 1), 1))
    return _is_whole(table) and np.array_equal(np.sort(table), orders)


def try_out(game: CompiledGame) -> None:
    """On some random games."""
    seeds, random = np.arange(TRIAL_GAMES), np.random.default_rng(0)
    start = np.atleast_2d(game.start(seeds))
    if start.dtype != np.int64 or start.shape[1] < HEADER or len(start) not in (1, len(seeds)):
        raise InputError("start must return a blank_state of at least HEADER fields")
    batch, movers = game.batch(seeds), (0, 1, 2, 3)[: game.seats + 1 + game.simultaneous]
    for _ in range(STEP_LIMIT):
        states, (rows, seats) = batch.states, batch.waiting()
        if not np.isin(states[:, MOVERS], movers).all():
            raise InputError("MOVERS names a seat that it lacks, or two while not simultaneous")
        if not np.isin(states[:, ENDING], range(len(game.endings))).all():
            raise InputError("a game ends with a number that is not a place in endings")
        if batch.over.all():
            return
        counts, listed = batch.legal_counts[rows, seats], batch.listed(rows, seats)
        if len(rows) < np.bitwise_count(states[:, MOVERS]).sum():
            raise InputError("legal must list an action for every seat that is to move")
        if counts.max() > game.most_legal or listed.max() >= game.action_count:
            raise InputError("legal lists an action beyond action_count, or too many")
        if game.afterstates:
            _try_halves(game.afterstates, states[rows[0]], listed[0, : counts[0]], game.most_legal)
        actions = np.zeros(batch.legal_counts.shape, np.int64)
        actions[rows, seats] = listed[np.arange(len(rows)), random.integers(counts)]
        batch.step(actions)
    raise InputError(f"a random game must end within {STEP_LIMIT:,} steps")


def _try_halves(afterstates: Afterstates, state: Ints, legal: Array, most_legal: int) -> None:
    halves, levels, most_outcomes, _ = afterstates
    own, actions = state.copy(), np.zeros(most_legal, np.int64)
    features = np.full((most_legal, len(levels)), UNWRITTEN, np.uint8)
    count = halves.moves(own, actions, np.zeros(most_legal), features)
    if not (count > 0 and np.isin(actions[:count], legal).all() and np.array_equal(own, state)):
        raise InputError("moves must list legal actions, and leave the state as it was")
    if (features[:count] >= levels).any():
        raise InputError("moves must write every feature, each below its level")
    chances = [halves.reveal(state.copy(), actions[0], n) for n in range(most_outcomes)]
    if not np.isclose(sum(itertools.takewhile(bool, chances)), 1):
        raise InputError("the chances that reveal gives for most_outcomes must add up to 1")
