"""Forest solved by minimax, with one entry for each class of symmetric positions.

An entry is a merit for the side to move: 0 for a draw, and otherwise plus or minus one more than
the cells left empty when the game ends. So the best merit is the quickest win or the slowest loss.
"""

import functools

import numpy as np

from sparring.envs.arrays import Bools, Floats, Ints
from sparring.envs.bits import count_bits
from sparring.envs.compiled import allocating, compiled
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.forest.rules import CELLS, FULL, MARKS, STATE_SIZE, completes_line
from sparring.envs.forest.symmetry import SYMMETRIES, canonical, transform
from sparring.envs.seeds import below, derive, mix
from sparring.envs.state import FIRST, MOVERS, STEPS
from sparring.players.player import Player, Turns, normalised
from sparring.players.solved.solution import Measure, MoveGrader

SLOTS = 2**18  # of the hash table, which the 77,763 classes fill to under a third
KEY, MERIT, OVER = range(3)  # a slot's fields
VACANT = -1
TAKEN = -100  # the merit of a move to a cell that is not empty
GRADING_SEED = 0


class ForestSolution(MoveGrader):
    game: CompiledGame
    measure = Measure(
        key="optimal_move_rate",
        title="Optimal-move rate",
        meaning="The chance of a move that keeps the value of the position, averaged over every "
        "class of positions in which some move is a mistake.",
        perfect=1.0,
    )

    def __init__(self, game: CompiledGame) -> None:
        super().__init__(game)
        self._table = _build()
        self.classes: Ints = self._table[self._table[:, KEY] != VACANT]
        """(classes, 3): each one's KEY, MERIT and OVER."""
        self.states = len(self.classes)
        self.value = float(np.sign(self._table[_slot(self._table, 0), MERIT]))

    @classmethod
    def compile(cls) -> None:
        _build()

    def __reduce__(self) -> tuple[type["ForestSolution"], tuple[CompiledGame]]:
        return type(self), (self.game,)  # solving again is quicker than sending the table

    def merits(self, states: Ints) -> Ints:
        """The merit of each move for the side that makes it, or TAKEN: (n, cells)."""
        return _move_merits(self._table, states)

    def results(self, states: Ints) -> Ints:
        return np.sign(self.merits(states))

    def policy(self, turns: Turns) -> Floats:
        merits = self.merits(turns.states)
        return normalised(merits == merits.max(axis=1, keepdims=True))

    def worth(self, turns: Turns) -> Floats:
        best: Floats = self.results(turns.states).max(axis=1).astype(float)
        return best

    def grade(self, player: Player) -> float:
        turns, keeps_value = self.decisive
        return float((player.policy(turns) * keeps_value).sum(axis=1).mean())

    @functools.cached_property
    def decisive(self) -> tuple[Turns, Bools]:
        """A position of each class that allows a mistake, and the moves that keep its value.

        Each is turned by a seeded symmetry: the canonical images all crowd into one corner, which
        would flatter a player that knows only that corner.
        """
        states = _oriented(np.sort(self.classes[self.classes[:, OVER] == 0, KEY]), GRADING_SEED)
        merits = self.merits(states)
        legal = merits != TAKEN
        keeps_value = legal & (np.sign(merits) == np.sign(merits.max(axis=1, keepdims=True)))
        decisive = (legal & ~keeps_value).any(axis=1)
        batch = CompiledBatch(self.game, states[decisive])
        rows, seats = batch.waiting()
        return Turns.of(batch, rows, seats, derive(GRADING_SEED, rows)), keeps_value[decisive]


@compiled
def _slot(table: Ints, key: int) -> int:
    """Where the key is, or would go."""
    slot = mix(key, 0) % SLOTS
    while table[slot, KEY] != key and table[slot, KEY] != VACANT:
        slot = (slot + 1) % SLOTS
    return slot


@allocating
def _build() -> Ints:
    table = np.full((SLOTS, 3), VACANT, np.int64)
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
            children[index, cell] = VACANT
            if over or (mine | theirs) >> cell & 1:
                continue
            marks = mine | 1 << cell
            child_key = canonical(theirs, marks)
            child = children[index, cell] = _slot(table, child_key)
            if table[child, KEY] == VACANT:
                empty = CELLS - count_bits(marks | theirs)
                lost = completes_line(marks, cell)
                table[child, KEY] = child_key
                table[child, MERIT] = -1 - empty if lost else 0
                table[child, OVER] = lost or empty == 0
                found[count] = child
                count += 1
        index += 1

    for index in range(count - 1, -1, -1):
        if not table[found[index], OVER]:
            best = TAKEN
            for child in children[index]:
                if child != VACANT:
                    best = max(best, -table[child, MERIT])
            table[found[index], MERIT] = best
    return table


@allocating
def _move_merits(table: Ints, states: Ints) -> Ints:
    merits = np.full((len(states), CELLS), TAKEN, np.int64)
    for row in range(len(states)):
        seat = states[row, STEPS] % 2
        mine, theirs = states[row, MARKS + seat], states[row, MARKS + 1 - seat]
        for cell in range(CELLS):
            if not (mine | theirs) >> cell & 1:
                merits[row, cell] = -table[_slot(table, canonical(theirs, mine | 1 << cell)), MERIT]
    return merits


@allocating
def _oriented(keys: Ints, seed: int) -> Ints:
    """A game state for each live class, under a random symmetry."""
    states = np.zeros((len(keys), STATE_SIZE), np.int64)
    for row, key in enumerate(keys):
        symmetry = below(mix(seed, key), SYMMETRIES)
        seat = count_bits(key) % 2
        states[row, MOVERS], states[row, STEPS] = FIRST << seat, count_bits(key)
        states[row, MARKS + seat] = transform(key >> CELLS, symmetry)
        states[row, MARKS + 1 - seat] = transform(key & FULL, symmetry)
    return states
