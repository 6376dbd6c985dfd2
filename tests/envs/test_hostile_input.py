"""No action, FEN or option may crash the interpreter or corrupt a state."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.envs import InputError, make
from sparring.envs.games.chess.fen import START
from sparring.envs.games.chess.position import PIECE_TYPES, SIDES
from sparring.envs.registry import GAMES, find_game
from support.positions import VARIANTS, batch_after

SCALARS = st.one_of(
    st.integers(-2, 12),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.sampled_from([None, True, 256, 2**63, "standard", "king-capture", "pieces", "penalise"]),
)
ANYTHING = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(max_size=3), SCALARS)


def play_on(batch, steps, seed=0, unmasked=0.0):
    """Step at random and check each state. A share `unmasked` of the actions ignores the mask."""
    game, generator = batch.game, np.random.default_rng(seed)
    space, rows = game.observation_space, np.arange(len(batch))
    for _ in range(steps):
        shape = batch.legal_counts.shape
        indices = generator.integers(batch.legal_counts.clip(1))
        legal = np.take_along_axis(batch.legal, indices[..., None], axis=2)[..., 0]
        anything = generator.integers(game.action_count, size=shape)
        assert np.isfinite(
            batch.step(np.where(generator.random(shape) < unmasked, anything, legal))
        ).all()
        assert (batch.legal_counts.any(axis=1) == ~batch.over).all()
        assert (batch.legal_counts <= game.most_legal).all()
        for seat in range(game.seats):
            observations = batch.observe(rows, np.full_like(rows, seat))
            assert ((space.low <= observations) & (observations <= space.high)).all()
    if game.name == "chess":
        boards = batch.states[:, PIECE_TYPES : SIDES + 2].view(np.uint64)
        occupied = np.bitwise_count(np.bitwise_or.reduce(boards, axis=1))
        assert (np.bitwise_count(boards[:, :6]).sum(axis=1) == occupied).all()
        assert (np.bitwise_count(boards[:, 6:]).sum(axis=1) == occupied).all()
    assert game.text(batch.states[0])


@pytest.mark.parametrize("spec", VARIANTS)
def test_any_actions_in_the_space(spec):
    batch = batch_after(spec, copies=100)
    play_on(batch, steps=100, unmasked=0.03)
    state = batch.states[0]
    assert all(batch.game.action_name(state, action) for action in range(batch.game.action_count))


@pytest.mark.parametrize("name", GAMES)
@settings(max_examples=50)
@given(action=ANYTHING)
def test_any_object_as_an_action(name, action):
    env = make(name)
    env.reset(seed=0)
    before = env.batch.states.copy()
    try:
        env.step(dict.fromkeys(env.agents, action) if env.game.simultaneous else action)
    except ValueError:
        assert (env.batch.states == before).all()
    else:
        assert env.batch.steps[0] == 1


@pytest.mark.parametrize("name", [name for name in GAMES if name != "forest"])
@given(data=st.data())
def test_any_options(name, data):
    keys = st.sampled_from(list(find_game(name).dotted_keys()))
    options = data.draw(st.dictionaries(keys, ANYTHING, min_size=1, max_size=2))
    with contextlib.suppress(InputError):
        play_on(batch_after(find_game(name, **options), copies=2), steps=5)


@st.composite
def odd_fens(draw):
    """Generate FENs of boards that no game could reach, with any castling rights."""
    letters = draw(st.sampled_from(["PpPpRrNnBbQq", "Q", "Pp", "Rr"]))
    board = ["1"] * 64
    for square, letter in draw(
        st.dictionaries(st.integers(0, 63), st.sampled_from(letters))
    ).items():
        board[square] = letter if letter not in "Pp" or 8 <= square < 56 else "1"
    board[draw(st.just(4) | st.integers(0, 63))] = "k"
    board[draw(st.just(60) | st.integers(0, 63))] = "K"
    ranks = "/".join("".join(board[start : start + 8]) for start in range(0, 64, 8))
    fields = ["w", "b"], ["KQkq", "-"], ["-", "a3", "h6", "d6"], ["0", "99", "100", "999999999"]
    return " ".join([ranks, *(draw(st.sampled_from(field)) for field in fields)])


DAMAGED_FENS = st.builds(
    lambda at, cut, patch: START[:at] + patch + START[at + cut :],
    st.integers(0, len(START)),
    st.integers(0, 3),
    st.text("kKpPqQ189/ -wb\n\0٣", max_size=3),
)


@settings(max_examples=400)
@given(
    odd_fens() | DAMAGED_FENS | st.text(),
    st.sampled_from(["", "rules=king-capture", "rules=king-capture,encoding=pieces"]),
)
def test_any_fen(fen, options):
    try:
        game = find_game(f"chess:{options}", fen=fen)
    except InputError:
        return
    batch = game.batch(np.arange(8))
    written = game.fen_of(batch.states[0])
    assert (
        batch_after(find_game(game, fen=written)).states[0, PIECE_TYPES:]
        == batch.states[0, PIECE_TYPES:]
    ).all()
    play_on(batch, steps=12)
