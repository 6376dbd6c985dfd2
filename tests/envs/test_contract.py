"""Tests of the `Game` and `Batch` contract, on every game and variant."""

import subprocess
import sys

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import GAMES, find_game
from sparring.players.baselines.uniform import RandomPlayer
from support.positions import VARIANTS, batch_after, random_positions, step_with

every_game = pytest.mark.parametrize("spec", VARIANTS)


@every_game
def test_random_games_satisfy_the_batch_invariants(spec):
    batch = batch_after(spec, copies=20)
    game, space, returns = batch.game, batch.game.observation_space, 0
    while not batch.over.all():
        rows, seats = batch.pending_decisions()
        assert set(rows) == set(np.flatnonzero(~batch.over))
        assert len(rows) == (~batch.over).sum() * (1 + game.simultaneous)
        observations = batch.observe(rows, seats)
        assert ((space.low <= observations) & (observations <= space.high)).all()
        assert (batch.masks(rows, seats).sum(axis=1) == batch.legal_counts[rows, seats]).all()
        over, before = batch.over, batch.states.copy()
        rewards = step_with(RandomPlayer(game), batch)
        assert (batch.states[over] == before[over]).all()
        assert not rewards[over].any()
        returns += rewards
    assert game.endings[0] not in {batch.ending(row) for row in range(20)}
    if game.seats == 2:
        assert (returns.round() == batch.scores[:, None] * [1, -1]).all()


@every_game
def test_a_spec_and_its_options_name_the_same_game_again(spec):
    game = find_game(spec)
    assert find_game(game.spec) == game == find_game(game.name, **game.options)


@every_game
def test_a_game_does_not_depend_on_its_batch(spec):
    assert (
        random_positions(spec, 12, count=3).states
        == random_positions(spec, 12, count=40).states[:3]
    ).all()


@pytest.mark.parametrize("spec", ["forest", "2048"])
def test_symmetries_preserve_the_legal_actions(spec):
    """The legal moves of each position, under every symmetry, are those of its image."""
    batch = random_positions(spec, 1, count=3_000)
    symmetries, (rows, seats) = batch.game.symmetries, batch.pending_decisions()
    observations, legal = batch.observe(rows, seats), batch.legal_actions(rows, seats)
    known = {
        observation.tobytes(): set(actions) - {-1}
        for observation, actions in zip(observations, legal, strict=True)
    }
    assert (
        len({entries.tobytes() for entries in symmetries.entries})
        == {"forest": 128, "2048": 8}[spec]
    )
    images = symmetries.turn(observations, legal, rows % len(symmetries.actions))
    pairs = [
        (known.get(observation.tobytes()), set(actions) - {-1})
        for observation, actions in zip(*images, strict=True)
    ]
    assert sum(expected is not None for expected, _ in pairs) > 1_000
    assert all(expected in (None, actions) for expected, actions in pairs)


@every_game
def test_a_reset_game_is_a_new_game(spec):
    batch = random_positions(spec, 5, count=4)
    others = batch.states[:3].copy()
    batch.reset(np.array([3]), np.array([77]))
    fresh = batch.game.batch(np.array([77]))
    assert (batch.states == [*others, *fresh.states]).all()
    assert (batch.legal_counts[3] == fresh.legal_counts[0]).all()


@every_game
@pytest.mark.parametrize("outside", [-1, 2**40])
def test_an_action_outside_the_space_changes_no_game(spec, outside):
    batch = batch_after(spec, copies=2)
    before, actions = batch.states.copy(), batch.legal[:, :, 0].copy()
    actions[1] = outside
    with pytest.raises(ValueError, match="must be from 0"):
        batch.step(actions)
    assert (batch.states == before).all()


@pytest.mark.parametrize(("row", "seat"), [(2, 0), (-1, 0), (0, 2)])
def test_rows_and_seats_are_checked_before_compiled_code_uses_them(row, seat):
    batch = batch_after("forest", copies=2)
    for read in (batch.observe, batch.masks):
        with pytest.raises(IndexError):
            read(np.array([row]), np.array([seat]))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("forrest", "Did you mean 'forest'"),
        ("forest:size=5", "no options"),
        ("forest:5", "key=value"),
        ("betting:chips=0", "chips"),
        ("2048:rules=classic", "'default' or 'standard'"),
        ("tetris:num_rows=3", "num_rows"),
        ("tetris:num_cols=257", "num_cols"),
        ("chess:encoding=pieces", "needs rules=king-capture"),
        ("chess:starts=kings-and-rook", "Did you mean 'kings-and-rooks'"),
        ("chess:starts.standard=0", "greater than 0"),
        ("chess:castling=1", "Did you mean 'shaping.castling'"),
        ("chess:starts=standard,fen=4k3/8/8/8/8/8/8/4K2R w - -", "not both"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        find_game(spec)


@pytest.mark.parametrize("name", GAMES)
def test_using_a_game_loads_no_other_and_neither_torch_nor_ray(name):
    code = f"import sys, sparring.envs as e; e.make({name!r}).reset(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert not {"torch", "ray"} & loaded
    assert [each for each, entry in GAMES.items() if _folder(entry) in loaded] == [name]


def _folder(entry):
    return entry.game.rpartition(".")[0]
