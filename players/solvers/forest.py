"""Forest solved by minimax, with one entry for each class of symmetric positions.

An entry is a value for the side to move: 0 for a draw, and otherwise plus or minus one more than
the cells left empty when the game ends. So the best value is the quickest win or the slowest loss.
"""

import functools

import numpy as np
from scipy.special import ndtri

from sparring.core.arrays import Bools, Floats, Ints
from sparring.core.bits import popcount
from sparring.core.jit import allocating, compiled
from sparring.core.seeds import derive, mix, random_int
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.games.forest.rules import CELLS, FULL, MARKS, STATE_SIZE, completes_line
from sparring.envs.games.forest.symmetry import SYMMETRIES, canonical, transform
from sparring.envs.state import FIRST, MOVERS, STEPS
from sparring.players.player import Player, Turns, normalised
from sparring.players.solvers.solution import SAME_POLICY, Estimate, ExactMetric, MoveGrader

SLOTS = 2**18  # of the hash table, which the 77,763 classes fill to under a third
KEY, VALUE, OVER = range(3)  # a slot's fields
EMPTY_SLOT = -1
TAKEN = -100  # the Q-value of a move to a cell that is not empty
GRADING_SEED = 0
RESAMPLED = slice(None, None, 8)  # the positions that show how much a player's moves vary


class ForestSolution(MoveGrader):
    """The minimax value of every Forest position, in a hash table."""

    game: CompiledGame
    metric = ExactMetric(
        key="optimal_move_rate",
        title="Optimal-move rate",
        meaning="The probability of a move that keeps the value of the position, averaged over "
        "every class of positions in which some move is a mistake.",
        perfect=1.0,
    )

    def __init__(self, game: CompiledGame) -> None:
        super().__init__(game)
        self._table = _build()
        self.classes: Ints = self._table[self._table[:, KEY] != EMPTY_SLOT]
        """The KEY, VALUE and OVER of each class: (classes, 3)."""
        self.states = len(self.classes)
        self.value = float(np.sign(self._table[_slot(self._table, 0), VALUE]))

    @classmethod
    def compile(cls) -> None:
        _build()

    def __reduce__(self) -> tuple[type["ForestSolution"], tuple[CompiledGame]]:
        return type(self), (self.game,)  # solving again is quicker than sending the table

    def q_values(self, states: Ints) -> Ints:
        """Return each move's value for the side that makes it, or TAKEN: (n, cells)."""
        return _q_values(self._table, states)

    def results(self, states: Ints) -> Ints:
        return np.sign(self.q_values(states))

    def policy(self, turns: Turns) -> Floats:
        q_values = self.q_values(turns.states)
        return normalised(q_values == q_values.max(axis=1, keepdims=True))

    def state_values(self, turns: Turns) -> Floats:
        best: Floats = self.results(turns.states).max(axis=1).astype(float)
        return best

    def grade(self, player: Player) -> float:
        turns, keeps_value = self.decisive
        return float((player.policy(turns) * keeps_value).sum(axis=1).mean())

    def estimate(self, player: Player) -> Estimate:
        """Return the mean of one sample for each position. A second sample gives its variance."""
        turns, keeps_value = self.decisive
        policy, subset = player.policy(turns), turns[RESAMPLED]
        rate = float((policy * keeps_value).sum(axis=1).mean())
        reseeded = Turns.of(subset.batch, subset.rows, subset.seats, derive(subset.game_seeds, 1))
        changes = player.policy(reseeded) - policy[RESAMPLED]
        if np.allclose(changes, 0, atol=SAME_POLICY):
            return Estimate(rate)
        squares = (changes * keeps_value[RESAMPLED]).sum(axis=1) ** 2
        variance = (squares.sum() + 1) / (2 * len(subset))  # one more, for a change not yet seen
        margin = float(ndtri(0.975) * np.sqrt(variance / len(turns)))
        return Estimate(rate, (max(rate - margin, 0.0), min(rate + margin, 1.0)))

    @functools.cached_property
    def decisive(self) -> tuple[Turns, Bools]:
        """A position of each class that allows a mistake, and a mask of the optimal moves.

        Each is transformed by a seeded symmetry: the canonical images all crowd into one corner,
        which would flatter a player that knows only that corner.
        """
        states = _random_orientations(
            np.sort(self.classes[self.classes[:, OVER] == 0, KEY]), GRADING_SEED
        )
        q_values = self.q_values(states)
        legal = q_values != TAKEN
        keeps_value = legal & (np.sign(q_values) == np.sign(q_values.max(axis=1, keepdims=True)))
        decisive = (legal & ~keeps_value).any(axis=1)
        batch = CompiledBatch(self.game, states[decisive])
        rows, seats = batch.pending_decisions()
        return Turns.of(batch, rows, seats, derive(GRADING_SEED, rows)), keeps_value[decisive]


@compiled
def _slot(table: Ints, key: int) -> int:
    """Return the slot where the key is or would go, by linear probing."""
    slot = mix(key, 0) % SLOTS
    while table[slot, KEY] != key and table[slot, KEY] != EMPTY_SLOT:
        slot = (slot + 1) % SLOTS
    return slot


@allocating
def _build() -> Ints:
    """Enumerate every class of positions, and back their minimax values up from the end."""
    table = np.full((SLOTS, 3), EMPTY_SLOT, np.int64)
    # Breadth first from the empty board, so that a class comes before all that follow from it.
    found = np.empty(SLOTS, np.int64)
    children = np.empty((SLOTS, CELLS), np.int32)
    found[0] = _slot(table, 0)
    table[found[0], KEY], table[found[0], OVER] = 0, 0
    count, index = 1, 0
    while index < count:
        key, over = table[found[index], KEY], table[found[index], OVER]
        mine, theirs = key >> CELLS, key & FULL
        for cell in range(CELLS):
            children[index, cell] = EMPTY_SLOT
            if over or (mine | theirs) >> cell & 1:
                continue
            marks = mine | 1 << cell
            child_key = canonical(theirs, marks)
            child = children[index, cell] = _slot(table, child_key)
            if table[child, KEY] == EMPTY_SLOT:
                empty = CELLS - popcount(marks | theirs)
                lost = completes_line(marks, cell)
                table[child, KEY] = child_key
                table[child, VALUE] = -1 - empty if lost else 0
                table[child, OVER] = lost or empty == 0
                found[count] = child
                count += 1
        index += 1

    for index in range(count - 1, -1, -1):
        if not table[found[index], OVER]:
            best = TAKEN
            for child in children[index]:
                if child != EMPTY_SLOT:
                    best = max(best, -table[child, VALUE])
            table[found[index], VALUE] = best
    return table


@allocating
def _q_values(table: Ints, states: Ints) -> Ints:
    q_values = np.full((len(states), CELLS), TAKEN, np.int64)
    for row in range(len(states)):
        seat = states[row, STEPS] % 2
        mine, theirs = states[row, MARKS + seat], states[row, MARKS + 1 - seat]
        for cell in range(CELLS):
            if not (mine | theirs) >> cell & 1:
                q_values[row, cell] = -table[
                    _slot(table, canonical(theirs, mine | 1 << cell)), VALUE
                ]
    return q_values


@allocating
def _random_orientations(keys: Ints, seed: int) -> Ints:
    """Return a game state for each unfinished class, under a random symmetry."""
    states = np.zeros((len(keys), STATE_SIZE), np.int64)
    for row, key in enumerate(keys):
        symmetry = random_int(mix(seed, key), SYMMETRIES)
        seat = popcount(key) % 2
        states[row, MOVERS], states[row, STEPS] = FIRST << seat, popcount(key)
        states[row, MARKS + seat] = transform(key >> CELLS, symmetry)
        states[row, MARKS + 1 - seat] = transform(key & FULL, symmetry)
    return states
