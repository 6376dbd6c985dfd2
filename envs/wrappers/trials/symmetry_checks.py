"""Testing the symmetries that a user's compiled game claims.

Random games are searched for symmetric pairs: two positions where the observation of one is the
image of the other's. Such a pair must go on alike. Chance and hidden state can make a true pair
diverge too, so pairs with equal observations serve as a control, and only a difference that never
shows between those is held against a symmetry.
"""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, Bytes, Floats, Ints
from sparring.core.errors import InputError
from sparring.core.jit import allocating
from sparring.envs.afterstates import Afterstates, Halves
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.state import MOVERS, RNG_STATE, STEPS
from sparring.envs.symmetries import Symmetries
from sparring.envs.wrappers.trials.compiled_trials import random_actions, trial_batch_size

GAMES, SAMPLED_STEPS, MAX_STEPS = 1024, 6, 200
CONTROL_RATIO = 4  # pairs in the control for each pair under a symmetry
MIN_EVIDENCE = 8  # positions that must differ. With a clean control, a 1 in 400,000 fluke

ALIKE, LEGAL, OUTCOME, POSITION = range(4)
DIFFERENCES = {
    LEGAL: "the legal actions of a position's image are not the images of its legal actions",
    OUTCOME: "the image of a game does not end or pay as the game does",
    POSITION: "the image of an action does not lead to the image of the next observation",
}


class _Sample(NamedTuple):
    """Positions from the first steps of random games, with the observation of each."""

    states: Ints
    games: Ints
    """The index of the game that each position is from."""
    observations: Array
    """The flat observations: (positions, entries)."""

    def find_pairs(self, images: Array, limit: int) -> tuple[Ints, Ints]:
        """Return pairs from different games, where the second shows the first's image."""
        rng, indices = np.random.default_rng(0), defaultdict(list)
        stages = [*map(tuple, self.states[:, [STEPS, MOVERS]].tolist())]
        for index, observation in enumerate(self.observations):
            indices[stages[index], observation.tobytes()].append(index)
        pairs: list[tuple[int, int]] = []
        for index in rng.permutation(len(images)).tolist():
            found = indices.get((stages[index], images[index].tobytes()))
            if found and len(pairs) < limit:
                partner = found[rng.integers(len(found))]
                pairs += [(index, partner)] * int(self.games[partner] != self.games[index])
        first, second = np.array(pairs, np.int64).reshape(-1, 2).T
        return first, second

    def count_distinct(self, indices: Ints) -> int:
        """Return how many different positions are at these indices."""
        return len(np.unique(np.delete(self.states[indices], RNG_STATE, axis=1), axis=0))


def check_symmetries(game: CompiledGame) -> None:
    """Refuse a game whose `symmetries`, or whose afterstates' `images`, are shown to be wrong."""
    symmetries, afterstates = game.symmetries, game.afterstates
    if symmetries and (positions := _sample_positions(game)):
        _check_observation_symmetries(game, symmetries, *positions)
    if afterstates and afterstates.images is not None and (positions := _sample_positions(game)):
        _check_afterstate_symmetries(game, afterstates, *positions)


def _sample_positions(game: CompiledGame) -> tuple[Ints, Ints] | None:
    """Return early states of random games, in order of step, and the game that each is from."""
    batch = game.batch(np.arange(trial_batch_size(game, GAMES)))
    states, games = [], []
    for actions in itertools.islice(random_actions(batch), SAMPLED_STEPS):
        games.append(np.flatnonzero(~batch.over))
        states.append(batch.states[games[-1]])
        batch.step(actions)
    return (np.concatenate(states), np.concatenate(games)) if states else None


def _check_observation_symmetries(
    game: CompiledGame, symmetries: Symmetries, states: Ints, games: Ints
) -> None:
    first_mover = 0 if states[0, MOVERS] & 1 else 1
    to_move = np.flatnonzero(states[:, MOVERS] >> first_mover & 1)
    batch, rows = CompiledBatch(game, states[to_move]), np.arange(len(to_move))
    observations = batch.observe(rows, np.full_like(rows, first_mover)).reshape(len(rows), -1)
    sample = _Sample(batch.states, games[to_move], observations)
    limit = trial_batch_size(game, GAMES)

    first, second = sample.find_pairs(observations, limit)
    identity = Symmetries(*(np.arange(n)[None] for n in (observations.shape[1], game.action_count)))
    control = _play_pairs(
        game, sample.states[first], sample.states[second], identity, [0] * game.seats
    )
    starts = np.flatnonzero(sample.states[:, STEPS] == sample.states[0, STEPS])
    certain = not game.chance and not control.any() and sample.count_distinct(starts) == 1
    legal = batch.masks(rows[:1], np.array([first_mover]))[0]

    for number, (entries, actions) in enumerate(
        zip(symmetries.entries, symmetries.actions, strict=True)
    ):
        images = observations[:, np.argsort(entries)]
        keeps_start = np.array_equal(images[0], observations[0]) and (legal[actions] == legal).all()
        if certain and keeps_start:  # the only start is its own image
            originals = partners = starts[: limit // CONTROL_RATIO]
            evidence = 1
        else:
            originals, partners = sample.find_pairs(images, len(first) // CONTROL_RATIO)
            evidence = MIN_EVIDENCE
        # If the other seat sees the board from its own side, another row may stand for this one.
        others = range(len(symmetries.entries)) if game.seats == 2 else []
        reason = None
        for other in dict.fromkeys([number, *others]):
            by_seat = [number if seat == first_mover else other for seat in range(game.seats)]
            found = _play_pairs(
                game, sample.states[originals], sample.states[partners], symmetries, by_seat
            )
            reasons = [
                text
                for kind, text in DIFFERENCES.items()
                if kind not in control
                and sample.count_distinct(originals[found == kind]) >= evidence
            ]
            if not reasons:
                break
            reason = reason or reasons[0]
        else:
            raise InputError(f"row {number} of its symmetries is wrong: {reason}")


def _play_pairs(
    game: CompiledGame,
    states: Ints,
    partners: Ints,
    symmetries: Symmetries,
    by_seat: list[int],
) -> Ints:
    """Play random actions from `states`, and the images of those actions from `partners`.

    Return the first kind of difference in each pair, or ALIKE. `by_seat` has the index of the
    symmetry that applies to each seat.
    """
    one, other = CompiledBatch(game, states), CompiledBatch(game, partners)
    found, which = np.full(len(states), ALIKE), np.array(by_seat)
    entries, moves = symmetries.entries[which], symmetries.actions[which]

    def mark(rows: Ints, kind: int) -> None:
        found[rows[found[rows] == ALIKE]] = kind

    for actions in itertools.islice(random_actions(one), MAX_STEPS):
        rows, seats = one.pending_decisions()
        for seat in range(game.seats):
            live = rows[(seats == seat) & (found[rows] == ALIKE)]
            where = live, np.full_like(live, seat)
            shape = len(live), entries.shape[1]
            observed, image = (batch.observe(*where).reshape(shape) for batch in (one, other))
            mark(live[~np.isclose(observed, image[:, entries[seat]], atol=1e-5).all(1)], POSITION)
            mark(live[(one.masks(*where) != other.masks(*where)[:, moves[seat]]).any(1)], LEGAL)
        if not (found[rows] == ALIKE).any():
            break
        images = moves[np.arange(game.seats), actions.clip(0)]
        same_rewards = np.isclose(one.step(actions), other.step(images)).all(1)
        alike = same_rewards & (one.states[:, MOVERS] == other.states[:, MOVERS])
        if game.seats == 2:
            alike &= ~one.over | (one.scores == other.scores)
        mark(np.flatnonzero(~alike), OUTCOME)
    return found


def _check_afterstate_symmetries(
    game: CompiledGame, afterstates: Afterstates, states: Ints, games: Ints
) -> None:
    halves, levels, most_outcomes, images = afterstates
    assert images is not None
    features, points = _look_ahead(halves, states, game.most_legal, len(levels), most_outcomes)
    sample = _Sample(states, games, features)
    first, second = sample.find_pairs(features, GAMES)
    if not np.allclose(points[first], points[second]):
        return  # the features leave out some of what decides the value
    for number, image in enumerate(images):
        originals, partners = sample.find_pairs(features[:, image], len(first) // CONTROL_RATIO)
        differing = originals[~np.isclose(points[originals], points[partners])]
        if sample.count_distinct(differing) >= MIN_EVIDENCE:
            raise InputError(
                f"row {number} of its afterstates' images is wrong: the next move can earn "
                "other points after an afterstate than after its image"
            )


@allocating
def _look_ahead(
    halves: Halves, states: Ints, most_legal: int, size: int, most_outcomes: int
) -> tuple[Bytes, Floats]:
    """Return one afterstate of each state, and the expected points of the best move after it."""
    chosen, expected = np.zeros((len(states), size), np.uint8), np.zeros(len(states))
    actions, points = np.zeros(most_legal, np.int64), np.zeros(most_legal)
    features = np.zeros((most_legal, size), np.uint8)
    for row in range(len(states)):
        choice = row % max(halves.moves(states[row], actions, points, features), 1)
        action = actions[choice]
        for feature in range(size):
            chosen[row, feature] = features[choice, feature]
        for outcome in range(most_outcomes):
            state = states[row].copy()
            probability = halves.reveal(state, action, outcome)
            if not probability:
                break
            count = halves.moves(state, actions, points, features) if state[MOVERS] else 0
            if count:
                expected[row] += probability * points[:count].max()
    return chosen, expected
