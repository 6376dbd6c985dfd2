"""Tests of the standard rules of chess, the plane encoding, and FEN."""

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.games.chess.fen import START
from sparring.envs.games.chess.perft import perft
from support.positions import from_fen, legal_moves, random_positions, shared_file

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
PROMOTIONS = "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1"
SHUFFLE = ["g1f3", "g8f6", "f3g1", "f6g8"]


def flipped(fen):
    board, turn, rights, en_passant, *counters = fen.split()
    board = "/".join(reversed(board.swapcase().split("/")))
    en_passant = en_passant.translate(str.maketrans("36", "63"))
    return " ".join([board, "wb"[turn == "w"], rights.swapcase(), en_passant, *counters])


@pytest.mark.parametrize(
    ("fen", "counts"),
    [
        (START, [20, 400, 8_902, 197_281, 4_865_609]),
        (KIWIPETE, [48, 2_039, 97_862, 4_085_603]),
        ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", [14, 191, 2_812, 43_238, 674_624]),
        (PROMOTIONS, [6, 264, 9_467, 422_333]),
    ],
)
def test_well_known_perft_counts(fen, counts):
    for position in (fen, flipped(fen)):
        assert [perft(position, depth) for depth in range(len(counts) + 1)] == [1, *counts]


@pytest.mark.parametrize("name", ["perftsuite.epd", "tricky-standard.epd"])
def test_public_perft_suites(name):
    lines = shared_file(f"perft/{name}").read_text().splitlines()
    assert lines
    for fen, *entries in (line.split(";D") for line in lines):
        for depth, count in (map(int, entry.split()) for entry in entries):
            assert count > 10**7 or perft(fen, depth) == count, (fen, depth)


@pytest.mark.parametrize(
    ("fen", "moves", "ending", "result"),
    [
        (START, ["f2f3", "e7e5", "g2g4", "d8h4"], "checkmate", -1),
        ("7k/8/6K1/8/8/8/8/R7 w - - 99 80", ["a1a8"], "checkmate", 1),
        ("7k/8/6K1/8/8/8/8/5Q2 w - -", ["f1f7"], "stalemate", 0),
        (START, SHUFFLE * 2, "threefold repetition", 0),
        ("7k/8/8/8/8/8/8/KR6 w - - 98 80", ["b1b2", "h8h7"], "fifty moves", 0),
        ("7k/8/8/8/8/8/r7/K7 w - -", ["a1a2"], "insufficient material", 0),
        ("7k/8/8/8/8/8/r7/K6N w - -", ["a1a2"], "insufficient material", 0),
        ("5b1k/8/8/8/8/8/r7/K1B5 w - -", ["a1a2"], "insufficient material", 0),
    ],
)
def test_each_ending_comes_with_its_reason(fen, moves, ending, result):
    assert not any(from_fen(fen, *moves[:-1]).terminations.values())
    env = from_fen(fen, *moves)
    assert all(env.terminations.values())
    assert not any(env.truncations.values())
    assert env.infos["player_0"] == {"ending": ending, "result": result}
    assert list(env.rewards.values()) == [result, -result]


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        pytest.param("4b2k/8/8/8/8/8/8/K1B5 w - -", [], id="bishops of both colours"),
        pytest.param("7k/8/8/8/8/8/8/KNN5 w - -", [], id="two knights"),
        pytest.param("7k/8/8/8/8/8/7P/K7 w - - 99 80", ["h2h3"], id="a pawn resets the clock"),
        pytest.param(
            "4k3/8/8/8/8/8/8/4K2R w K -",
            ["h1h2", "e8d8", "h2h1", "d8e8"] * 2,
            id="a lost castling right makes a new position",
        ),
        pytest.param(
            "4k1n1/8/8/3pP3/8/8/8/4K1N1 w - d6", SHUFFLE * 2, id="so does a lost en passant"
        ),
    ],
)
def test_what_is_not_yet_a_draw(fen, moves):
    assert not any(from_fen(fen, *moves).terminations.values())


def test_the_move_limit_is_a_truncation_and_a_draw():
    env = from_fen(START, "e2e4", "e7e5", max_plies=2)
    assert (any(env.terminations.values()), all(env.truncations.values())) == (False, True)
    assert env.infos["player_1"] == {"ending": "move limit", "result": 0}


@pytest.mark.parametrize(("moves", "rewards"), [([], [-1, 1]), (["e2e4"], [1, -1])])
def test_a_masked_action_loses(moves, rewards):
    env = from_fen(START, *moves)
    assert env.action_name(0) == "0000"
    env.step(0)
    assert list(env.rewards.values()) == rewards
    assert env.infos["player_0"]["ending"] == "illegal move"


def test_a_finished_position_is_over_at_reset():
    env = from_fen("R6k/8/6K1/8/8/8/8/8 b - -")
    assert env.infos["player_0"] == {"ending": "checkmate", "result": 1}
    assert all(env.terminations.values())


def test_a_colour_flipped_position_has_the_same_observation():
    batch = random_positions("chess", 31, count=40)
    played = [batch.game.fen_of(state) for state in batch.states]
    for fen in [*played, PROMOTIONS, "r3k2r/8/8/3pP3/8/8/8/R3K2R w Kq d6 0 9"]:
        one, other = from_fen(fen), from_fen(flipped(fen))
        for agent, other_agent in zip(one.agents, reversed(one.agents), strict=True):
            for key, observation in one.observe(agent).items():
                assert (observation == other.observe(other_agent)[key]).all()


def test_the_planes():
    planes = from_fen("r3k3/8/8/3pP3/8/8/8/4K2R w Kq d6 7 9").observe("player_0")["observation"]
    squares = {0: [3, 4], 3: [7, 7], 5: [7, 4], 6: [3, 3], 9: [0, 0], 11: [0, 4], 16: [2, 3]}
    filled = {12: 1, 15: 1, 18: 7}
    for plane in range(19):
        expected = np.full((8, 8), filled.get(plane, 0))
        if plane in squares:
            expected[tuple(squares[plane])] = 1
        assert (planes[..., plane] == expected).all()
    assert from_fen(START, *SHUFFLE).observe("player_0")["observation"][..., 17].all()


def test_special_moves_of_both_colours_survive_the_action_encoding():
    fen = "1n2k3/P7/8/3pP3/8/8/8/R3K2R w KQ d6 0 1"
    special = ["e1g1", "e1c1", "e5d6", *(f"a7{file}8{kind}" for file in "ab" for kind in "nbrq")]
    white, black = legal_moves(from_fen(fen)), legal_moves(from_fen(flipped(fen)))
    for move in special:
        mirrored = move.translate(str.maketrans("12345678", "87654321"))
        assert white[move] == black[mirrored]
        boards = flipped(from_fen(fen, move).fen()), from_fen(flipped(fen), mirrored).fen()
        assert boards[0].split()[0] == boards[1].split()[0]
    assert from_fen(fen, "a7b8n").fen() == "1N2k3/8/8/3pP3/8/8/8/R3K2R b KQ - 0 1"
    assert from_fen(fen, "e1c1").fen() == "1n2k3/P7/8/3pP3/8/8/8/2KR3R b - - 1 1"
    assert from_fen(fen, "e5d6").fen() == "1n2k3/P7/3P4/8/8/8/8/R3K2R b KQ - 0 1"


@pytest.mark.parametrize(
    ("given", "written"),
    [
        (KIWIPETE, KIWIPETE),
        ("4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 31", "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 31"),
        ("4k3/8/8/8/8/8/8/4K2R b K -", "4k3/8/8/8/8/8/8/4K2R b K - 0 1"),
        ("4k3/8/8/8/8/8/8/4K2R w K - 3 0", "4k3/8/8/8/8/8/8/4K2R w K - 3 1"),
        ("4k3/8/8/8/8/8/8/4K2R w KQkq e6", "4k3/8/8/8/8/8/8/4K2R w K - 0 1"),
        ("4k3/8/8/K2pP2r/8/8/8/8 w - d6", "4k3/8/8/K2pP2r/8/8/8/8 w - - 0 1"),
    ],
)
def test_fen_in_and_out(given, written):
    assert from_fen(given).fen() == written


@pytest.mark.parametrize(
    ("fen", "reason"),
    [
        ("", "4 to 6 fields"),
        ("4k3/8/8/8/8/8/8/4K3 w", "4 to 6 fields"),
        ("4k3/8/8/8/8/8/4K3 w - -", "8 ranks of 8"),
        ("4k4/8/8/8/8/8/8/4K3 w - -", "8 ranks of 8"),
        ("4k3/8/8/8/8/8/8/4K2X w - -", "may hold only"),
        ("8/8/8/8/8/8/8/4K3 w - -", "one king"),
        ("4k3/8/8/8/8/8/8/3KK3 w - -", "one king"),
        ("P3k3/8/8/8/8/8/8/4K3 w - -", "first or last rank"),
        ("4k3/8/8/8/8/8/4R3/4K3 w - -", "not to move is in check"),
        ("4k3/8/8/8/8/8/8/4K3 x - -", "w or b"),
        ("4k3/8/8/8/8/8/8/4K1R1 w G -", "Chess960"),
        ("4k3/8/8/8/8/8/8/5K1R w H -", "Chess960"),
        ("4k3/8/8/8/8/8/8/4K3 w - e4", "rank 3 or 6"),
        ("4k3/8/8/8/8/8/8/4K3 w - - -1 1", "whole number"),
    ],
)
def test_an_unusable_fen_is_refused_with_the_reason(fen, reason):
    with pytest.raises(InputError, match=reason):
        from_fen(fen)


def test_the_position_with_the_most_moves():
    assert len(legal_moves(from_fen("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - -"))) == 218


def test_public_mate_puzzles_are_read_and_have_their_mate():
    fens = shared_file("mates/mate1.fen").read_text().splitlines()
    assert fens
    for fen in fens[:20]:
        infos = [from_fen(fen, move).infos["player_0"] for move in legal_moves(from_fen(fen))]
        assert "checkmate" in [info.get("ending") for info in infos]
