"""Minimax over every position of a compiled game, depth first, with a transposition table.

The table has an entry for each class of positions, under a 62-bit key. It stores no states: one is
rebuilt by replaying the moves that first led to it. A key includes the number of steps taken, since
the rules may read that, and so the positions form no cycle.

Symmetries act on observations, so under them a key is the least Zobrist hash of the observation's
images. That is sound only if an observation tells its position from all others, which is checked.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.jit import compiled, inline
from sparring.core.seeds import derive, mix, random_int
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.state import MOVERS, RNG_STATE, SCORE, STEPS, copy_state, sole_mover, state_hash
from sparring.envs.symmetries import Symmetries
from sparring.envs.wrappers.batch import STEP_LIMIT
from sparring.players.search.base import search_step

NONE = -1
DECIMALS = 6  # values that agree to so many are equal
FIRST_SLOTS = 2**18
ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("value", np.float64),  # what seat 0 has yet to earn under perfect play
        ("observation_hash", np.uint32),  # of the position that was found first
        ("state_hash", np.uint32),  # likewise
        ("parent", np.int32),
        ("action", np.uint16),  # that leads here from the parent
        ("length", np.int16),  # the steps to the end, if wins are quick and losses slow
        ("is_decisive", np.bool_),  # whether some move is a mistake
    ]
)
FRAME = np.dtype([("entry", np.int64), ("moves_tried", np.int64)])


class Status(IntEnum):
    """Why `explore` has returned."""

    SOLVED = 0
    FULL = 1
    DRAWS_AT_RANDOM = 2
    ENDLESS = 3
    LOOK_ALIKE = 4  # two positions have the same observation


class Workspace(NamedTuple):
    """How a game's positions are valued and hashed, and scratch space for a step."""

    signs: Floats  # (seats,): each seat's return as a multiple of seat 0's, but for a constant
    in_score: bool
    codes: Ints  # (observation size, symmetries). With no symmetry at all, a key hashes the state
    hashes: Ints  # (symmetries,)
    observation: Bytes
    legal: Ints
    actions: Ints
    rewards: Floats

    @classmethod
    def of(cls, game: CompiledGame, symmetries: Symmetries | None) -> Self:
        space = game.observation_space.low
        entries = symmetries.entries if symmetries else np.zeros((0, space.size), np.int64)
        zobrist = np.random.default_rng(0).integers(-(2**63), 2**63, space.size)
        return cls(
            signs=np.array([1.0, -1.0]) if game.has_opponents else np.ones(game.seats),
            in_score=game.is_win_loss or game.seats == 1,
            codes=np.ascontiguousarray(zobrist[entries.T]),
            hashes=np.zeros(len(entries), np.int64),
            observation=np.zeros(space.nbytes, np.uint8),
            legal=np.zeros(game.most_legal, np.int64),
            actions=np.zeros(game.seats, np.int64),
            rewards=np.zeros(game.seats),
        )


class Table(NamedTuple):
    """The entries in the order that they were found, and a hash table of their indices."""

    entries: Array  # (limit,) of ENTRY. What is not used takes no memory
    slots: Array  # (a power of 2,), at most half full
    size: Ints  # (1,)

    @classmethod
    def empty(cls, limit: int) -> Self:
        return cls(np.zeros(limit, ENTRY), np.full(FIRST_SLOTS, NONE, np.int32), np.zeros(1, int))

    def grown(self) -> Self:
        """Return the table with twice the slots."""
        table = self._replace(slots=np.full(2 * len(self.slots), NONE, np.int32))
        _rehash(table)
        return table


class Stack(NamedTuple):
    """The line that the search is in."""

    states: Ints
    frames: Array
    depth: Ints  # (1,)

    @classmethod
    def at(cls, start: Ints) -> Self:
        states = np.zeros((STEP_LIMIT + 2, len(start)), np.int64)
        states[0] = start
        return cls(states, np.zeros(len(states), FRAME), np.zeros(1, np.int64))


@compiled
def explore(rules: Rules, work: Workspace, table: Table, stack: Stack) -> Status:
    """Solve the stack's first position. After FULL, call it again with a larger table."""
    if not table.size[0]:
        _add(table, _key(rules, work, stack.states[0]), _hashes(work, stack.states[0]), NONE, 0)
    while stack.depth[0] >= 0:
        depth = stack.depth[0]
        frame, state, child = stack.frames[depth], stack.states[depth], stack.states[depth + 1]
        count = rules.legal(state, sole_mover(state), work.legal) if state[MOVERS] else 0
        while frame.moves_tried < count:
            action = work.legal[frame.moves_tried]
            reward = _step(rules, work, state, action, child)
            if child[RNG_STATE] != state[RNG_STATE]:
                return Status.DRAWS_AT_RANDOM
            if child[STEPS] <= state[STEPS] or depth == STEP_LIMIT:
                return Status.ENDLESS
            key = _key(rules, work, child)
            index, hashes = table.slots[_slot(table, key)], _hashes(work, child)
            if index == NONE:
                if table.size[0] == min(len(table.entries), len(table.slots) // 2):
                    return Status.FULL
                index = _add(table, key, hashes, frame.entry, action)
                if child[MOVERS]:  # solve it, and then come to this move again
                    stack.frames[depth + 1].entry, stack.frames[depth + 1].moves_tried = index, 0
                    stack.depth[0] += 1
                    break
            found = table.entries[index]
            is_alike = found.observation_hash == hashes[0] and found.state_hash != hashes[1]
            if is_alike and child[MOVERS]:
                return Status.LOOK_ALIKE
            sign, is_first = work.signs[sole_mover(state)], frame.moves_tried == 0
            _back_up(table, frame.entry, sign, reward + found.value, found.length + 1, is_first)
            frame.moves_tried += 1
        if frame.moves_tried == count:
            stack.depth[0] -= 1
    return Status.SOLVED


@compiled
def look_up(
    rules: Rules,
    work: Workspace,
    table: Table,
    states: Ints,
    child: Ints,
    q_values: Floats,
    lengths: Ints,
) -> bool:
    """Write each legal move's value for its mover, and the steps left after it: (n, actions).

    Return whether the table has all those positions, and agrees with itself about them.
    """
    for row in range(len(states)):
        state, best = states[row], -np.inf
        if not state[MOVERS]:
            continue
        sign = work.signs[sole_mover(state)]
        for action in work.legal[: rules.legal(state, sole_mover(state), work.legal)]:
            reward = _step(rules, work, state, action, child)
            index = table.slots[_slot(table, _key(rules, work, child))]
            if index == NONE:
                return False
            q_values[row, action] = sign * (reward + table.entries[index].value)
            lengths[row, action] = table.entries[index].length
            best = max(best, q_values[row, action])
        index = table.slots[_slot(table, _key(rules, work, state))]
        if index == NONE or abs(best - sign * table.entries[index].value) > 10.0**-DECIMALS:
            return False
    return True


@compiled
def step_at_random(rules: Rules, work: Workspace, states: Ints, seeds: Ints, keys: Ints) -> None:
    """Make a random move in each of these unfinished games, and write the new positions' keys."""
    for row in range(len(states)):
        state = states[row]
        count = rules.legal(state, sole_mover(state), work.legal)
        _step(rules, work, state, work.legal[random_int(seeds[row], count)], state)
        keys[row] = _key(rules, work, state)


def rebuild(
    rules: Rules, work: Workspace, table: Table, start: Ints, indices: Ints, images: Ints
) -> Ints:
    """Return a position of each entry's class, by its moves under a seeded row of `images`."""
    states, line = np.empty((len(indices), len(start)), np.int64), np.empty(STEP_LIMIT, np.int64)
    _rebuild(rules, work, table, start, indices, images, derive(0, indices), line, states)
    return states


@compiled
def _rebuild(
    rules: Rules,
    work: Workspace,
    table: Table,
    start: Ints,
    indices: Ints,
    images: Ints,
    seeds: Ints,
    line: Ints,
    states: Ints,
) -> None:
    for row in range(len(indices)):
        index, length, state = indices[row], 0, states[row]
        while index:
            line[length], length = table.entries[index].action, length + 1
            index = table.entries[index].parent
        image = images[random_int(seeds[row], len(images))]
        copy_state(start, state)
        for step in range(length - 1, -1, -1):
            if _is_legal(rules, work, state, image[line[step]]):
                _step(rules, work, state, image[line[step]], state)
        if _key(rules, work, state) != table.entries[indices[row]].key:  # it changes the start
            copy_state(start, state)
            for step in range(length - 1, -1, -1):
                _step(rules, work, state, line[step], state)


@inline
def _is_legal(rules: Rules, work: Workspace, state: Ints, action: int) -> bool:
    found = False
    for slot in range(rules.legal(state, sole_mover(state), work.legal) if state[MOVERS] else 0):
        found |= work.legal[slot] == action
    return found


@inline
def _step(rules: Rules, work: Workspace, state: Ints, action: int, child: Ints) -> float:
    """Write the position after the action into `child`, and return seat 0's reward."""
    work.actions[sole_mover(state)] = action
    copy_state(state, child)
    search_step(rules, child, work.actions, work.rewards, work.in_score, False)
    return float(work.rewards[0])


@inline
def _key(rules: Rules, work: Workspace, state: Ints) -> int:
    """Return the key of the position's class, and leave its images' hashes in `work`."""
    header, hashes = mix(mix(state[STEPS], state[MOVERS]), state[SCORE]), work.hashes
    if len(hashes) < (1 if state[MOVERS] else 2):
        return state_hash(state, header)
    for byte in range(len(work.observation)):
        work.observation[byte] = 0
    rules.observe(state, sole_mover(state), work.observation)
    for image in range(len(hashes)):
        hashes[image] = 0
    width = len(work.observation) // len(work.codes)
    for byte in range(len(work.observation)):
        if not work.observation[byte]:
            continue
        codes, salt = work.codes[byte // width], byte % width * 256 + work.observation[byte]
        if salt == 1:  # by far the commonest, and this loop is vectorised
            for image in range(len(hashes)):
                hashes[image] += codes[image]
        else:
            for image in range(len(hashes)):
                hashes[image] += mix(codes[image], salt)
    least = hashes[0]
    for image in range(len(hashes)):
        least = min(least, hashes[image])
    return mix(least, header)


@inline
def _hashes(work: Workspace, state: Ints) -> tuple[int, int]:
    """Return hashes of the observation and of the state whose key was the last to be taken."""
    observed = work.hashes[0] if len(work.hashes) else 0
    return observed & 0xFFFFFFFF, state_hash(state, 0) & 0xFFFFFFFF


@inline
def _slot(table: Table, key: int) -> int:
    """Return the slot where the key is or would go, by linear probing."""
    slot = key & len(table.slots) - 1
    while table.slots[slot] != NONE and table.entries[table.slots[slot]].key != key:
        slot = slot + 1 & len(table.slots) - 1
    return slot


@inline
def _add(table: Table, key: int, hashes: tuple[int, int], parent: int, action: int) -> int:
    index = table.slots[_slot(table, key)] = table.size[0]
    table.size[0] += 1
    entry = table.entries[index]
    entry.key, entry.parent, entry.action = key, parent, action
    entry.observation_hash, entry.state_hash = hashes
    return int(index)


@compiled
def _rehash(table: Table) -> None:
    for index in range(table.size[0]):
        table.slots[_slot(table, table.entries[index].key)] = index


@inline
def _back_up(
    table: Table, index: int, sign: float, value: float, length: int, is_first: bool
) -> None:
    """Give the entry a move's value and length, if that is its best move so far."""
    entry = table.entries[index]
    gain = sign * (value - entry.value)
    is_equal = abs(gain) < 10.0**-DECIMALS
    entry.is_decisive |= not (is_first or is_equal)
    if is_first or (sign * value * (entry.length - length) > 0 if is_equal else gain > 0):
        entry.value, entry.length = value, length
