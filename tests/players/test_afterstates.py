"""Tests of n-tuple tables, their sparse storage and expectimax, against plain implementations."""

import dataclasses
import pickle

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.registry import find_game
from sparring.envs.state import MOVERS
from sparring.league.matches.blocks import Block, play_block
from sparring.players import load
from sparring.players.afterstates import expectimax
from sparring.players.afterstates.moves import moves_from
from sparring.players.afterstates.sparse import pack, unpack
from sparring.players.afterstates.tuples import (
    Lookups,
    Tables,
    count_entries,
    fill_first_table,
    table_values,
)
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.snapshot import Kind, Snapshot

GAME = find_game("2048:rules=standard")
TUPLES = (0, 1, 2, 3), (4, 5, 6), (0, 1, 4, 5), (5,), (1, 2, 5)  # 40 lookups: over one group


def tables(game=GAME, tuples=TUPLES):
    weights = np.random.default_rng(0).normal(size=count_entries(tuples, game)).astype(np.float32)
    return Tables(Lookups.of(tuples, game.afterstates), weights, 5.0)


@pytest.fixture
def stored(tmp_path):
    weights = pack(tables().weights) | {"offset": np.array(5, np.float32)}
    network = Architecture(kind="tuples", tuples=TUPLES)
    Snapshot(GAME, network, 0, 0, False, weights, kind=Kind.AFTERSTATE, depth=1).write(
        tmp_path / "t.safetensors"
    )
    return tmp_path / "t.safetensors"


def test_every_combination_of_a_tuple_has_an_entry_of_its_own():
    game, tuples = find_game("tetris"), ((0, 1), (45, 12, 3))  # of 11, 11 and of 2, 4, 11 levels
    network = tables(game, tuples)._replace(offset=0.0)
    network.weights[:] = np.arange(len(network.weights))
    for index, cells in enumerate(tuples):
        combinations = np.array(list(np.ndindex(*game.afterstates.levels[list(cells)])))
        features = np.zeros((len(combinations), len(game.afterstates.levels)), np.uint8)
        features[:, list(cells)] = combinations
        entries = table_values(network, features) - (0 if index else 12 * 12)
        assert len(set(entries)) == len(combinations)
        assert (entries.min(), entries.max() < (144, 144 + 192)[index]) == (144 * index, True)


def test_the_first_table_is_filled_by_the_level_of_its_first_feature():
    game, tuples = find_game("tetris"), ((3, 45, 12), (0, 1))  # of 11, 2 and 4 levels
    network = tables(game, tuples)._replace(offset=0.0)
    network.weights[:] = 0
    fill_first_table(network.weights, tuples[0], game.afterstates, range(100, 111))
    levels = game.afterstates.levels
    features = np.random.default_rng(0).integers(levels, size=(200, len(levels))).astype(np.uint8)
    assert table_values(network, features).tolist() == (100 + features[:, 3]).tolist()


def test_a_value_is_the_same_under_every_symmetry_and_depends_on_every_cell():
    board = np.random.default_rng(1).integers(15, size=16).astype(np.uint8)
    turned = np.ascontiguousarray(board[GAME.afterstates.images])
    assert np.ptp(table_values(tables(), turned)) < 1e-4
    others = table_values(tables(), board + np.eye(16, dtype=np.uint8))
    assert np.abs(others - table_values(tables(), turned)[0]).min() > 1e-3


@pytest.mark.parametrize("size", [4, 8, 1_004])
def test_packing_keeps_every_entry_and_stores_no_zero(size):
    entries = (np.arange(size) % 3 * 1.5).astype(np.float32)
    unpack(packed := pack(entries), again := np.zeros(size, np.float32))
    assert (again.tolist(), packed["values"].all()) == (entries.tolist(), True)


def plain_expectimax(game, values, state, depth):
    halves, levels, most_outcomes, _ = game.afterstates
    moves = moves_from(halves, state[None], game.most_legal, len(levels))
    if depth == 1:
        return moves.points + values(moves.features)
    q_values = moves.points.copy()
    for index, action in enumerate(moves.actions):
        for outcome in range(most_outcomes):
            prob = halves.reveal(after := state.copy(), action, outcome)
            if prob and after[MOVERS]:
                q_values[index] += (
                    0.9 * prob * plain_expectimax(game, values, after, depth - 1).max()
                )
    return q_values


@pytest.mark.parametrize(
    ("spec", "depth"), [("2048:rules=standard", 3), ("2048", 2), ("tetris", 2)]
)
def test_expectimax_is_exact_for_the_moves_that_it_expands(spec, depth, monkeypatch):
    game = find_game(spec)
    batch = game.batch(np.arange(3))
    batch.play_random_moves(
        np.arange(3), np.array([60, 90, 400]), np.arange(3)
    )  # the last is about to end

    def values(features):
        return np.sin(features @ np.arange(features.shape[1])) * 50

    monkeypatch.setattr(expectimax, "WIDTH", 4)
    monkeypatch.setattr(expectimax, "MAX_BATCH_MOVES", 100)
    search = expectimax.Expectimax(game, values, 0.9)
    moves, q_values = search.q_values(batch.states, depth)
    exact = np.concatenate([plain_expectimax(game, values, s, depth) for s in batch.states])
    one_step = search.q_values(batch.states, 1)[1]
    for span in map(slice, moves.starts, moves.starts[1:]):
        expanded = np.isfinite(q_values[span])
        assert expanded.sum() == min(len(expanded), expectimax.WIDTH_AT_ROOT)
        assert one_step[span][expanded].min() >= one_step[span][~expanded].max(initial=-99)
        assert q_values[span][expanded] == pytest.approx(exact[span][expanded])


def test_games_do_not_depend_on_their_batch_or_process(stored):
    player = load(f"{stored},depth=2", GAME)
    together = play_block(Block(3, 0, 4), player)
    apart = [
        play_block(Block(3, n, n + 1), pickle.loads(pickle.dumps(player)))[0] for n in range(4)
    ]
    assert together == apart


def test_tables_play_both_rules_of_2048(stored):
    env = make("2048")
    _, info = env.reset(seed=0)
    assert info["action_mask"][load(stored, "2048").act(env)]


@pytest.mark.parametrize(
    ("options", "game", "message"),
    [
        (",depth=0", "2048", "depth"),
        (",depth=6", "2048", "depth"),
        (",sims=8", "2048", "depth=N"),
        (",sample=true", "2048", "does not take sample"),
        ("", "tetris", "cannot play tetris"),
    ],
)
def test_a_bad_spec_is_explained(stored, options, game, message):
    with pytest.raises(InputError, match=message):
        load(f"{stored}{options}", game)


def test_a_policy_has_no_depth():
    with pytest.raises(InputError, match="with sims=N"):
        load("champion,depth=2", "forest")


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w | {"values": w["values"][:-1]},
        lambda w: w | {"marks": np.append(w["marks"], np.uint8(0))},
        lambda w: w | {"values": w["values"].astype(np.int32)},
        lambda w: {"marks": w["marks"], "values": w["values"]},
    ],
)
def test_tables_that_do_not_fit_never_reach_compiled_code(stored, change):
    snapshot = Snapshot.read(stored)
    dataclasses.replace(snapshot, weights=change(snapshot.weights)).write(stored)
    with pytest.raises(InputError, match="do not fit"):
        load(stored, GAME)


def test_levels_of_any_integer_type_give_the_same_entries():
    narrow = GAME.afterstates._replace(levels=GAME.afterstates.levels.astype(np.uint8))
    np.testing.assert_equal(Lookups.of(TUPLES, narrow), Lookups.of(TUPLES, GAME.afterstates))
