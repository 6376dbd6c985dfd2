"""A user's compiled games, with options that make the mistakes that users make."""

import numpy as np
from gymnasium.spaces import Box

from sparring.envs import kit

WIDTH = 5
CELLS = kit.HEADER
STYLE, GOAL = CELLS + WIDTH, CELLS + WIDTH + 1
SETTLES, WRITES, ONLY_PAYS = range(3)
PLAIN, MIRROR, SHIFT = np.arange(WIDTH), np.arange(WIDTH)[::-1], np.roll(np.arange(WIDTH), 1)
PERMUTATIONS = {"plain": PLAIN, "mirror": MIRROR, "shift": SHIFT}


@kit.compiled
def legal(state, seat, out):
    count = 0
    for cell in range(WIDTH):
        out[count] = cell
        count += state[CELLS + cell] == 0
    return count


@kit.compiled
def apply(state, actions, rewards):
    seat = kit.sole_mover(state)
    state[CELLS + actions[seat]] = seat + 1
    won = False
    for cell in range(CELLS, CELLS + WIDTH - 1):
        won |= state[cell] == state[cell + 1] == seat + 1
    result = state[GOAL] * (1 - 2 * seat) * won
    if not won and state[kit.STEPS] < WIDTH:
        state[kit.MOVERS] ^= kit.BOTH
    elif state[STYLE] == SETTLES:
        kit.settle(state, rewards, 1, result)
    else:
        rewards[0], rewards[1] = result, -result
        state[kit.SCORE] = result * (state[STYLE] == WRITES)
        kit.end(state, 1)


@kit.compiled
def observe(state, seat, out):
    for cell in range(WIDTH):
        out[cell] = state[CELLS + cell]


class Pairs(kit.CompiledGame):
    """A game of marking a row of cells in turn, in which two marks side by side win the stake."""

    endings = ("illegal move", "over")
    stake: int = 1
    style: int = SETTLES
    board: str = "plain"
    moves: str = "plain"
    blocked: bool = False

    @property
    def logic(self):
        return kit.Rules(legal, apply, observe)

    @property
    def action_count(self):
        return WIDTH

    @property
    def observation_space(self):
        return Box(0, 3, (WIDTH,), np.int8)

    @property
    def symmetries(self):
        return kit.Symmetries(
            *(np.array([PLAIN, PERMUTATIONS[o]]) for o in (self.board, self.moves))
        )

    def start(self, seeds):
        state = kit.blank_state(GOAL + 1)
        state[STYLE], state[GOAL] = self.style, self.stake
        if self.blocked:  # the start is not its own mirror image
            state[CELLS], state[kit.STEPS] = 3, 1
        return state


@kit.compiled
def hide(state):
    state[GOAL] = 1 - 2 * kit.roll(state, 2)


class Hidden(Pairs):
    """A variant of `Pairs` in which hidden state decides whether a pair wins or loses."""

    chance = True

    @property
    def logic(self):
        return kit.Rules(legal, apply, observe, hide)
