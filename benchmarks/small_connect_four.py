"""The example's Connect Four on a part of its board, and without its symmetry."""

from examples import connect_four
from examples.connect_four import DISCS, FULL_BOARD, HEIGHT
from sparring.core.arrays import Floats, Ints
from sparring.envs import kit

ROWS, COLUMNS = DISCS + 2, DISCS + 3


@kit.compiled
def legal(state: Ints, seat: int, out: Ints) -> int:
    taken, count = state[DISCS] | state[DISCS + 1], 0
    for column in range(state[COLUMNS]):
        out[count] = column
        count += not taken >> (column * HEIGHT + state[ROWS] - 1) & 1
    return count


@kit.compiled
def apply(state: Ints, actions: Ints, rewards: Floats) -> None:
    connect_four.apply(state, actions, rewards)
    if state[kit.MOVERS] and state[kit.STEPS] == state[ROWS] * state[COLUMNS]:
        kit.settle(state, rewards, FULL_BOARD, 0)


class ConnectFour(connect_four.ConnectFour):
    rows: int = 6
    columns: int = 4

    @property
    def logic(self) -> kit.Rules:
        return kit.Rules(legal, apply, connect_four.observe)

    @property
    def symmetries(self) -> None:
        return None

    def start(self, seeds: Ints) -> Ints:
        state = kit.blank_state(COLUMNS + 1)
        state[ROWS], state[COLUMNS] = self.rows, self.columns
        return state
