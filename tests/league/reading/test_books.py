"""Reading opening books. Their use in tournaments is tested with the tournaments."""

import hashlib

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.games.chess.game import Chess
from sparring.league.reading.books import read_book

ROOKS = "r3k2r/8/8/8/8/8/8/R3K2R"
SHUFFLE = "1. Nc3 Nc6 2. Nb1 Nb8 3. Nc3 Nc6 4. Nb1 Nb8 5. d4 d5 *"


@pytest.fixture
def book(tmp_path):
    def book(content, name="book.pgn", plies=None, saved_as="utf-8", encoding=None, **options):
        (tmp_path / name).write_text(content, saved_as)
        return read_book(tmp_path / name, Chess(**options), 10, plies, 0, encoding)

    return book


def lines(book):
    return sorted(" ".join(opening.moves) for opening in book.openings)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("1. b3 e6\n\n1. g3 d6\n\n1. f4", "book.pgn"),
        ("1. b3 e6 1-0 *\n1. g3 d6 * *\n1. f4", "book.pgn"),
        ("1.b3 e6\n1.g3 d6\n1.f4\n", "book.txt"),
        ("Flank openings\n1. b3 e6 1. g3 d6 * 1. f4", "book.pgn"),
        ("1. b3 (1. a3) {or\n1. h3} 1... e6\n1. g3 1. ... d6 ; 1. c3\n1. f4", "book.pgn"),
        ('[Event "?"]\n\n$10 1. b3 e6\n\n1. g3 d6\n\n[Event "?"]\n\n1. f4', "book.pgn"),
        ('[Round "1"]\n[Round "1"]\n\n1. b3 e6 *\n1. g3 d6 *\n1. f4 *', "book.pgn"),
    ],
)
def test_lines_need_no_tags_or_results_between_them(book, content, name):
    assert lines(book(content, name)) == ["b2b3 e7e6", "f2f4", "g2g3 d7d6"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHUFFLE, "this game is over after 8 plies"),
        (f'[FEN "{ROOKS} w - - 98 70"]\n70. Rb1 Rb8 71. Rxb8+ *', "this game is over after 2"),
        ("d4 d5\nc4 c5", "number the moves"),
        ("1. d4 (1. c4 d5 2. c4 *", "a variation in this game never ends"),
        ("1. 5254 5755 *", "cannot read '5254'"),
        ("1. d4 {oops *", "this comment never ends"),
    ],
)
def test_a_line_that_would_be_misplayed_is_refused(book, content, message):
    with pytest.raises(InputError, match=f"line 2: {message}"):
        book(f"1. e4 *\n{content}")


def test_a_line_must_end_before_its_game_does(book):
    assert len(book(SHUFFLE, plies=7).openings[0].moves) == 7
    with pytest.raises(InputError, match="line 1: this line reaches the game's max_plies of 7"):
        book(SHUFFLE, plies=7, max_plies=7)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("b HAha - 4 9", "b KQkq - 4 9"),
        ("b Ah - 4 9", "b Qk - 4 9"),
        ("b kqKQ - 4", "b KQkq - 4 1"),
        ("b KQkq - hmvc\xa04; fmvn 9;", "b KQkq - 4 9"),
        ("b KQkq", "b KQkq - 0 1"),
        ("b", "b - - 0 1"),
    ],
)
def test_a_fen_is_read_alike_in_epd_and_pgn(book, written, read):
    fen = f"{ROOKS} {written}"
    for result in (book(fen, "book.epd"), book(f'[FEN "{fen}"]\n*'), book(f'[ fen "{fen}" ] *')):
        assert [opening.fen for opening in result.openings] == [f"{ROOKS} {read}"]


def test_the_game_takes_shredder_fen_too():
    game = Chess(fen=f"{ROOKS} w Ha -")
    assert game.fen_of(game.batch(np.zeros(1, np.int64)).states[0]) == f"{ROOKS} w Kq - 0 1"


def test_the_checksum_does_not_depend_on_the_code_page_that_is_given(book):
    content = "1. e4 {Таль} *\n"
    assert book(content).checksum == hashlib.sha256(content.encode()).hexdigest()
    western = hashlib.sha256("1. e4 {Òàëü} *\n".encode()).hexdigest()
    for encoding in (None, "cp1251"):
        assert book(content, saved_as="cp1251", encoding=encoding).checksum == western
