"""UCT for a user's environment, which it copies for every simulation. See mcts.py for the method.

A node stands for a sequence of actions, whatever chance did along it. The copy gets fresh random
generators, but keeps whatever else the environment hides, such as cards that are already dealt.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from sparring.envs.arrays import Floats, Ints
from sparring.envs.errors import InputError
from sparring.envs.foreign.batch import ForeignBatch
from sparring.envs.foreign.drivers import Driver
from sparring.envs.foreign.game import ForeignGame
from sparring.players.mcts import EXPLORATION, choice_from
from sparring.players.player import PolicyPlayer, Turns

HORIZON = 500  # steps, after which a simulation is scored as it stands
TRIAL_GAMES, TRIAL_STEPS = 8, 4


@dataclass
class Node:
    tries: Floats
    """(seats, actions)."""
    totals: Floats
    children: dict[tuple[tuple[int, int], ...], "Node"] = field(default_factory=dict)


class CopyingMctsPlayer(PolicyPlayer):
    game: ForeignGame
    block_games = 2

    def __init__(self, game: ForeignGame, simulations: int) -> None:
        super().__init__(game)
        self.simulations = simulations
        if not _can_be_copied(game):
            raise InputError(f"mcts cannot play {game.spec}: a deep copy does not play on alike.")

    def policy(self, turns: Turns) -> Floats:
        batch = turns.batch
        assert isinstance(batch, ForeignBatch)
        with batch.game.running():
            visits = [
                self._search(batch.drivers[row], seat, np.random.default_rng(seed))
                for row, seat, seed in zip(turns.rows, turns.seats, turns.move_seeds, strict=True)
            ]
        return choice_from(np.array(visits), self.game)

    def _search(self, position: Driver, seat: int, random: np.random.Generator) -> Floats:
        """The seat's visits for each action. Their fractions rank equals by mean score."""
        root = self._node()
        lowest, highest = (-1.0, 1.0) if self.game.seats == 2 else (math.inf, -math.inf)
        for _ in range(self.simulations):
            driver, path = position.branch(random), []
            node: Node | None = root
            for _ in range(HORIZON):
                if not driver.sights:
                    break
                spread = max(highest - lowest, 1e-9)
                actions = {
                    mover: _select(node, mover, sight.legal, spread, random)
                    for mover, sight in driver.sights.items()
                }
                driver.step(actions)
                if node is not None:
                    path += [(node, mover, action) for mover, action in actions.items()]
                    children, key = node.children, tuple(actions.items())
                    if (node := children.get(key)) is None:
                        children[key] = self._node()
            lowest, highest = min(lowest, driver.score), max(highest, driver.score)
            for visited, mover, action in path:
                visited.tries[mover, action] += 1
                visited.totals[mover, action] += -driver.score if mover else driver.score
        tries = root.tries[seat]
        merits = (root.totals[seat] / tries.clip(1) - lowest) / (highest - lowest + 1)
        return np.where(tries > 0, tries + merits, 0.0)

    def _node(self) -> Node:
        return Node(*np.zeros((2, self.game.seats, self.game.action_count)))


def _select(
    node: Node | None, seat: int, legal: Ints, spread: float, random: np.random.Generator
) -> int:
    """By the upper confidence bound. Below the tree, and among untried actions, at random."""
    untried = legal if node is None else legal[node.tries[seat, legal] == 0]
    if node is None or len(untried):
        return int(untried[random.integers(len(untried))])
    tries = node.tries[seat, legal]
    curiosity = EXPLORATION * spread / 2 * np.sqrt(math.log(tries.sum()) / tries)
    return int(legal[np.argmax(node.totals[seat, legal] / tries + curiosity)])


def _can_be_copied(game: ForeignGame) -> bool:
    """Whether a game goes as it would have gone, while copies are made of it and played."""
    *plain, copied = game.batch(np.zeros(TRIAL_GAMES, np.int64)).drivers
    with game.running():
        expected, *others = (_course(driver, copying=False) for driver in plain)
    try:
        course = _course(copied, copying=True)
    except Exception:  # whatever copying the user's objects raises
        return False
    # Nothing can be told of a game that does not follow its seed.
    return course == expected or any(other != expected for other in others)


def _course(driver: Driver, copying: bool) -> list[object]:
    """What the first few steps show. With `copying`, each is played in a copy, too."""
    seen: list[object] = []
    while driver.sights and len(seen) < 2 * TRIAL_STEPS:
        actions = {seat: int(sight.legal[0]) for seat, sight in driver.sights.items()}
        twin = driver.branch() if copying else driver
        twin.step(actions)
        if copying:
            driver.step(actions)
        for each in (twin, driver):
            seen.append((each.returns, [s.observation.tobytes() for s in each.sights.values()]))
    return seen
