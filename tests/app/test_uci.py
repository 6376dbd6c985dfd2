"""Tests of `sparring uci`, with python-chess as the GUI, and line by line."""

import time

import chess
import chess.engine
import pytest

from sparring.players import load
from sparring.players.engines.nnue.player import MATE_MARGIN
from sparring.uci.commands import GoCommand
from sparring.uci.session import UciSession
from support.runs import SPARRING


@pytest.fixture(scope="module")
def engine():
    with chess.engine.SimpleEngine.popen_uci(
        [*SPARRING, "uci", "champion"], timeout=300
    ) as process:
        process.ping()
        yield process


def replies(spec, *commands):
    UciSession(load(spec, "chess"), (lines := []).append).run(commands)
    return lines


def test_a_whole_game_on_the_clock(engine):
    board, clocks, increment = chess.Board(), {chess.WHITE: 3.0, chess.BLACK: 3.0}, 0.02
    engine.configure({"Move Overhead": 80})
    while not board.is_game_over(claim_draw=True):
        limit = chess.engine.Limit(
            white_clock=clocks[chess.WHITE],
            black_clock=clocks[chess.BLACK],
            white_inc=increment,
            black_inc=increment,
        )
        result = engine.play(board, limit, info=chess.engine.INFO_ALL)
        assert result.info["pv"][0] == result.move
        clocks[board.turn] += increment - result.info["time"]  # a busy machine may overrun it
        board.push(result.move)
    assert len(board.move_stack) > 20


def test_analysis_reports_each_depth_until_it_is_stopped(engine):
    with engine.analysis(chess.Board()) as analysis:
        infos = [next(analysis) for _ in range(6)]
        analysis.stop()
        assert analysis.wait().move in chess.Board().legal_moves
    assert [info["depth"] for info in infos] == [1, 2, 3, 4, 5, 6]
    assert {"score", "nodes", "nps", "time", "pv"} <= infos[-1].keys()


def test_mates_are_counted_in_moves_for_either_side(engine):
    board, limit = chess.Board("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"), chess.engine.Limit(depth=6)
    game = object()  # a new one, since the histories of a timed game change what is reduced
    assert engine.analyse(board, limit, game=game)["score"].relative == chess.engine.Mate(2)
    board.push_uci("a1a6")
    assert engine.analyse(board, limit, game=game)["score"].relative == chess.engine.Mate(-1)
    only = [chess.Move.from_uci("b8h2")]
    assert engine.play(board, limit, root_moves=only).move in only


@pytest.mark.parametrize("spec", ["champion", "mcts:200"])
def test_an_infinite_search_answers_only_when_told_to_and_is_ready_meanwhile(spec):
    def commands():
        yield from ("position fen 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "go infinite")
        while not lines:
            time.sleep(0.01)
        time.sleep(0.1)
        yield from ("isready", "stop")

    UciSession(load(spec, "chess"), (lines := []).append).run(commands())
    assert [line for line in lines if not line.startswith("info")] == ["readyok", "bestmove a1a8"]


@pytest.mark.parametrize("spec", ["champion", "random"])
def test_it_plays_on_past_a_draw_that_nobody_claimed(spec):
    moves = "g1f3 g8f6 f3g1 f6g8 " * 30
    *_, answer = replies(spec, f"position startpos moves {moves}", "go nodes 100")
    assert chess.Move.from_uci(answer.removeprefix("bestmove ")) in chess.Board().legal_moves


@pytest.mark.parametrize(
    "command",
    [
        "position",
        "position fen 8/8 w - -",
        "position startpos moves e2e5",
        "position startpos moves 0000",
    ],
)
def test_a_bad_position_is_explained_and_no_move_is_made_for_it(command):
    info, answer, ready = replies("champion", command, "go depth 1", "isready")
    assert (info[:12], answer, ready) == ("info string ", "bestmove 0000", "readyok")


@pytest.mark.parametrize(
    ("fen", "moves", "best"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", 1, "a1a8"),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", 40, "a1a8"),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", 2, "a1a6"),
        ("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - - 0 1", 3, "f6a6"),
    ],
)
def test_go_mate_ends_as_soon_as_it_has_the_mate(fen, moves, best):
    *earlier, found, answer = replies("champion", f"position fen {fen}", f"go mate {moves}")
    assert answer == f"bestmove {best}"
    assert 0 < int(found.partition("score mate ")[2].split()[0]) <= moves
    assert not any("score mate" in line for line in earlier)


def test_go_mate_ends_by_itself_where_there_is_none():
    *_, last, answer = replies("champion", "position startpos", "go mate 1")
    assert last.startswith(f"info depth {2 + MATE_MARGIN} score cp")
    assert chess.Move.from_uci(answer.removeprefix("bestmove ")) in chess.Board().legal_moves


def test_a_line_is_read_from_its_first_known_command():
    mate = "so position fen 6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"
    lines = replies("champion", "joho isready", mate, "and\tnow go depth 2")
    assert (lines[0], lines[-1]) == ("readyok", "bestmove a1a8")
    assert replies("champion", "debug quit", "isready", "please quit", "isready") == ["readyok"]


def test_other_nonsense_is_skipped():
    commands = ["", "hello", "setoption name Hash value 1", "stop", "go depth x nodes -5 movetime"]
    lines = replies("champion", *commands, "position startpos moves f2f3 e7e5 g2g4 d8h4", "go")
    kinds = [" ".join(line.split()[:2]) for line in lines]
    assert (kinds[:3], kinds[-1]) == (["info string"] * 2 + ["info depth"], "bestmove 0000")


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("movetime 250", 0.25),
        ("wtime 1 btime 25030 winc 9 binc 500", 1.47),
        ("btime 10030 movestogo 1", 5),
        ("btime 130 binc 5000", 0.05),
        ("btime -40", 0),
    ],
)
def test_a_move_gets_a_share_of_its_own_clock_and_never_most_of_it(words, seconds):
    assert GoCommand.read(words.split(), chess.Board()).seconds(chess.BLACK, 30) == pytest.approx(
        seconds
    )
