"""Tests of the chess options: king capture, piece lists, attempts, shaping and starts."""

import collections

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.games.chess.fen import START
from sparring.envs.games.chess.piece_square_tables import PIECE_SQUARE_TABLES
from sparring.envs.registry import find_game
from support.positions import batch_after, from_fen, legal_moves, random_positions, shared_file

CAPTURE = {"rules": "king-capture"}
PIECES = {**CAPTURE, "encoding": "pieces"}
VALID = 1e-5
either_encoding = pytest.mark.parametrize("options", [CAPTURE, PIECES], ids=["planes", "pieces"])


def piece_lists(env, agent="player_0"):
    """Return the observed piece lists: (observer and opponent, slots, file and rank)."""
    return env.observe(agent)["observation"][1:].reshape(2, -1, 2).tolist()


@either_encoding
def test_check_may_be_ignored_and_taking_the_king_wins(options):
    env = from_fen(START, "f2f3", "e7e5", "g2g4", "d8h4", "a2a3", "h4e1", **options)
    assert env.infos["player_1"] == {"ending": "king captured", "result": 1}
    assert list(env.rewards.values()) == [-1, 1]


@either_encoding
@pytest.mark.parametrize(("rook", "allowed"), [("4r3", False), ("5r2", True), ("6r1", True)])
def test_only_castling_out_of_check_is_barred(options, rook, allowed):
    env = from_fen(f"k7/{rook}/8/8/8/8/8/4K2R w K -", **options)
    assert ("e1g1" in legal_moves(env)) == allowed


@either_encoding
def test_pawns_promote_only_to_a_queen(options):
    moves = legal_moves(from_fen("7k/P7/8/8/8/8/8/K7 w - -", **options))
    assert [move for move in moves if move.startswith("a7")] == ["a7a8q"]


@pytest.mark.parametrize(
    ("fen", "moves", "ending"),
    [
        (START, ["g1f3", "g8f6", "f3g1", "f6g8"] * 2, "threefold repetition"),
        ("7k/8/8/8/8/8/8/K7 w - - 99 80", ["a1a2"], "fifty moves"),
        ("KRRRRRRR/PPPPPPPP/8/8/8/8/8/7k b - -", ["h1h2"], "stalemate"),
        ("7k/8/8/8/8/8/8/K7 w - -", ["a1a2"], None),
    ],
)
def test_the_draws_of_king_capture(fen, moves, ending):
    assert from_fen(fen, *moves, **CAPTURE).infos["player_0"].get("ending") == ending


@pytest.mark.parametrize(("extra_queens", "size", "actions"), [(3, 77, 394), (8, 97, 674)])
def test_the_sizes_of_the_piece_encoding(extra_queens, size, actions):
    env = make("chess", **PIECES, extra_queens=extra_queens)
    assert env.observation_space("player_0")["observation"].shape == (size,)
    assert env.action_space("player_0").n == actions


def test_the_piece_list_has_the_observer_first():
    env = from_fen(START, **PIECES)
    white, black = (
        [[file, back] for file in (4, 0, 7, 1, 6, 2, 5, 3)]
        + [[-1, -1]] * 3
        + [[file, front] for file in range(8)]
        for back, front in ((0, 1), (7, 6))
    )
    assert (piece_lists(env), piece_lists(env, "player_1")) == ([white, black], [black, white])
    assert [env.observe(agent)["observation"][0] for agent in env.agents] == [1, 0]


def test_each_piece_has_its_block_of_actions():
    moves = legal_moves(from_fen("4k3/8/8/3Q1Q2/2B2B2/1N4N1/P6P/R3K2R w KQ -", **PIECES))
    blocks = {"e1": (0, 9), "a1": (10, 37), "h1": (38, 65), "b3": (66, 73), "g3": (74, 81)}
    blocks |= {"c4": (82, 109), "f4": (110, 137), "d5": (138, 193), "f5": (226, 281)}
    blocks |= {"a2": (194, 197), "h2": (198, 201)}
    assert {move[:2] for move in moves} == set(blocks)
    assert all(blocks[move[:2]][0] <= n <= blocks[move[:2]][1] for move, n in moves.items())
    assert [moves[move] for move in ("e1c1", "e1g1", "a2a3", "a2a4")] == [8, 9, 194, 195]


@pytest.mark.parametrize("start", ["standard", "kings-and-rooks", "kings-and-pawns"])
def test_both_encodings_play_the_same_game(start):
    generator = np.random.default_rng(0)
    planes, pieces = (
        make("chess", starts=start, extra_queens=8, **options) for options in (CAPTURE, PIECES)
    )
    letters = "KRRNNBBQ" + "Q" * 8 + "P" * 8
    for seed in range(3):
        planes.reset(seed=seed)
        pieces.reset(seed=seed)
        while not planes.batch.over[0]:
            ours, theirs = legal_moves(pieces), legal_moves(planes)
            assert sorted(ours) == sorted(theirs)
            move = generator.choice(list(ours))
            pieces.step(ours[move])
            planes.step(theirs[move])
            assert pieces.fen() == planes.fen()
            board = np.full((8, 8), ".")
            for names, slots in zip((letters, letters.lower()), piece_lists(pieces), strict=True):
                for name, (file, rank) in zip(names, slots, strict=True):
                    if file >= 0:
                        board[7 - rank, file] = name
            ranks = pieces.game.text(pieces.batch.states[0]).splitlines()[:8]
            assert board.tolist() == [rank.split()[1:] for rank in ranks]


def test_promotions_fill_the_extra_slots_then_the_first_queens_then_are_masked():
    fen, options = "8/PPP5/8/7k/8/8/8/K7 w - -", {**PIECES, "extra_queens": 1}
    assert piece_lists(from_fen(fen, "a7a8q", **options))[0][7:10] == [[-1, -1], [0, 7], [-1, -1]]
    env = from_fen(fen, "a7a8q", "h5h4", "b7b8q", "h4h5", **options)
    assert piece_lists(env)[0][7:9] == [[1, 7], [0, 7]]
    assert "c7c8q" not in legal_moves(env)


def test_a_fen_with_too_many_pieces_for_the_list_is_refused():
    with pytest.raises(InputError, match="only 2 knights"):
        from_fen("7k/8/8/8/8/8/8/KNNN4 w - -", **PIECES)


def test_an_invalid_action_costs_and_the_same_side_tries_again_until_it_runs_out():
    env = from_fen(START, invalid="penalise", max_attempts=3, max_plies=3)
    for agent, move in (("player_0", "e2e4"), ("player_1", "e7e5")):
        before = env.fen()
        for _ in range(2):
            env.step(0)
            assert (env.agent_selection, env.fen()) == (agent, before)
            assert env.rewards[agent] == sum(env.rewards.values()) == -5e-5
        env.step(legal_moves(env)[move])
    env.step(0)
    assert env.infos["player_0"] == {"ending": "out of attempts", "result": -1}
    assert list(env.rewards.values()) == pytest.approx([-1 - 5e-5, 1])


def test_a_side_has_5000_attempts():
    batch = batch_after("chess:invalid=penalise", [0] * 4_999)
    assert not batch.over[0]
    batch.step(np.zeros((1, 2), np.int64))
    assert batch.scores[0] == -1


@pytest.mark.parametrize(
    ("fen", "move", "reward"),
    [
        ("7k/8/8/8/8/8/7P/2K5 w - -", "c1b1", 3.0 * 5e-5),
        ("2k5/7p/8/8/8/8/8/7K b - -", "c8b8", 3.0 * 5e-5),
        (START, "e2e4", 2 * 1e-6),
        (START, "g1f3", 1 * 3e-6),
        ("7k/8/8/8/8/8/7P/K1B5 w - -", "c1e3", 1 * 3e-6),
        ("7k/8/8/8/8/8/8/KR6 w - -", "b1b7", 1 * 5e-6),
        ("7k/8/8/8/8/8/8/KQ6 w - -", "b1d3", 0.5 * 9e-6),
        ("7k/8/8/8/8/8/8/4K2R w K -", "e1g1", 1e-3 + 3.0 * 5e-5),
        ("8/P7/7k/8/8/8/8/K7 w - -", "a7a8q", 1e-4),
        ("7k/8/8/3pP3/8/8/8/K7 w - d6", "e5d6", 10 * 1e-6 + 3 * 1e-6),
        *(
            (f"7k/8/8/8/3{victim}4/8/7K/3R4 w - -", "d1d4", 10 * strength * 1e-6)
            for victim, strength in zip("pnbrq", (1, 3, 3, 5, 9), strict=True)
        ),
        ("8/8/8/8/3k4/8/7K/3R4 w - -", "d1d4", 1 + 10 * 50e-6),
    ],
)
def test_the_shaped_reward_of_a_move(fen, move, reward):
    rewards = list(from_fen(fen, move, shaping=True, **CAPTURE).rewards.values())
    mover = " b " in fen
    assert rewards[mover] == pytest.approx(VALID + reward, rel=1e-9)
    assert rewards[not mover] == -(reward > 1)


def test_each_reward_is_a_setting():
    env = make("chess:shaping.win=7,shaping.loss=-2,shaping.valid_action=0.5,shaping.rook=0")
    assert env.game.shaping.castling == 1e-3
    env = from_fen("7k/8/6K1/8/8/8/8/R7 w - -", "a1a8", shaping=env.game.options["shaping"])
    assert list(env.rewards.values()) == [7.5, -2]


def test_the_piece_square_tables_are_the_published_ones():
    _, *tables = shared_file("piece-square-values.txt").read_text().strip().split("\n\n")
    values = {name: list(map(float, numbers)) for name, *numbers in map(str.split, tables)}
    kinds = ["Pawn", "Knight", "Bishop", "Rook", "Queen", "King"]
    assert PIECE_SQUARE_TABLES.tolist() == [values[kind] for kind in kinds]


def test_shaping_cannot_change_a_result():
    plain, upside_down = (
        random_positions(f"chess:rules=king-capture{shaping}", 150, count=50)
        for shaping in ("", ",shaping.win=-5,shaping.loss=5,shaping.valid_action=1")
    )
    assert set(plain.scores) == {-1, 0, 1}
    assert (plain.scores == upside_down.scores).all()


def test_starts_follow_their_weights():
    fen = "7k/8/8/8/8/8/8/KR6 b - - 0 1"
    game = find_game(
        "chess", starts={"standard": 4, "kings-and-rooks": 3, "kings-and-pawns": 2, fen: 1}
    )
    counts = collections.Counter(map(game.fen_of, batch_after(game, copies=1_000).states))
    assert counts == {
        START: pytest.approx(400, abs=45),
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1": pytest.approx(300, abs=45),
        "4k3/pppppppp/8/8/8/8/PPPPPPPP/4K3 w - - 0 1": pytest.approx(200, abs=45),
        fen: pytest.approx(100, abs=45),
    }


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("chess:shaping=true", {"shaping": {}}),
        ("chess:shaping=false,max_plies=null", {"max_plies": None}),
        ("chess:starts=standard+kings-and-pawns", {"starts": ["kings-and-pawns", "standard"]}),
        ("chess:starts.standard=3", {"starts": {"standard": 3}}),
    ],
)
def test_the_forms_of_a_spec(spec, options):
    assert find_game(spec) == find_game("chess", **options)
