"""Reading results from PGN and CSV files."""

import re

import pytest

from sparring.core import text
from sparring.envs import InputError
from sparring.league import rate
from support.positions import shared_file

CSV = "white,black,result\nMüller,José,1-0\nJosé,Müller,1/2-1/2\nBo,José,0-1\nBo,Müller,*\n"
GAMES = [("Müller", "José", 1), ("José", "Müller", 0.5), ("Bo", "José", 0)]
PGN = """[Event "one"]
[White "Müller"]
[Black "José"]
[Result "1-0"]

1. e4 {a comment with 0-1 and
[%clk 1:00]} e5 (1... c5 $1) ; 1/2-1/2 to the end of the line
10. 0-0 1-0

[White "José"] [Black "Müller"] 1. d4 1/2-1/2
%an escaped line 0-1
[Event "a "quoted" name"]

[Result "0-1"]
[Black "José"]
[White "Bo"]

[Event "no moves above"]
[Result "*"]
[White "?"]
[Black "?"]

*
"""


@pytest.mark.parametrize("content", [CSV, PGN])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(rated, content, encoding, line_end):
    standings = rated(content.replace("\n", line_end), encoding)
    assert (standings.players, standings.unfinished) == (rate(GAMES).players, 1)
    assert standings.notes[-1].startswith("1 unfinished game was skipped")
    assert any("was read as" in note for note in standings.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        CSV.replace("white,black,result", "WHITE,Black, Result "),
        "Club night, 2026\n\n,,\n" + CSV.replace("\nBo", "\n\n,,\nBo"),
        "sep=;\n" + CSV.replace(",", ";").replace("1/2-1/2", "0,5 - 0,5"),
        CSV.replace("1-0", "1\N{EN DASH}0").replace("1/2-1/2", "½:½").replace("*", ""),
        CSV.replace("1-0", "1.0").replace("1/2-1/2", "0.50").replace("0-1", "0"),
        CSV.replace("1-0", "\uff11\uff0d\uff10"),
        CSV.replace("1-0", "White").replace("1/2-1/2", "Draw").replace("0-1", "Black"),
        CSV.replace("\nBo,José", "\nwhite,black,result\nBo,Jose\N{COMBINING ACUTE ACCENT}"),
        CSV.replace("result\n", "result,note\n").replace("1-0", '1-0,"two\nlines, too"'),
        re.sub(r"([^,\n]+)", r'"\1"', CSV).strip(),
    ],
)
def test_csv_as_people_have_it(rated, content):
    assert rated(content).players == rate(GAMES).players


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('white,black,result,note\na,b,1-0,"x\nb,a,1-0,y\n', "line 2: a quote"),
        ('white,black,result,note\na,b,1-0,"x\nb,a,1-0,y\na,b,1-0,"z"\n', "line 2: a quote"),
        (CSV.replace("\nJosé", '\n"José').replace("\nBo,M", '\n"Bo",M'), "line 3: a quote"),
        ('white,black,note,result\na,b,"x,1-0\nb,a,"y",1-0\n', "line 2: a quote"),
        (CSV + "Black,White,Result\nBo,José,1-0", "line 6: the columns change order"),
        ("white,black,result,Result\n", "line 1: there are two result columns"),
        ("player,opponent,score\na,b,1", "header that has the columns white, black, result"),
        ("", "neither PGN"),
        ("PK\x03\x04\0\0\0", "not text"),
        ("white,black,result\na,b,*", "no games to rate. 1 unfinished"),
    ],
)
def test_a_file_whose_layout_is_in_doubt_is_refused(rated, content, message):
    with pytest.raises(InputError, match=message):
        rated(content)


def test_games_of_one_round_or_one_position_count_as_a_pair(rated):
    """White wins all but two, so the pairs say far more than the games do singly."""
    games = [
        (n // 2, *("ab" if n % 2 else "ba"), "1-0" if n > 1 else "1/2-1/2") for n in range(100)
    ]

    def margin(header, form):
        rating = rated(header + "\n".join(form.format(*game) for game in games))["a"]
        return rating.high - rating.elo

    pgn = '[White "{1}"][Black "{2}"] {3}'
    singly = margin("game,white,black,result\n", "{},{},{},{}")
    paired = margin("round,white,black,result\n", "{},{},{},{}")
    assert paired < singly / 5
    assert margin("", '[Round "?"]' + pgn) == pytest.approx(singly)
    assert margin("", '[Round "{0}"]' + pgn) == pytest.approx(paired)
    assert margin("", '[Round "{0}.{1}"]' + pgn) == pytest.approx(paired)
    assert margin("", '[FEN "the same"]' + pgn) == pytest.approx(paired)


def test_files_add_up_but_none_counts_twice(tmp_path):
    (tmp_path / "a.csv").write_text(CSV.replace("Bo,José", "Bo,JOSÉ"))
    (tmp_path / "b.pgn").write_text(PGN)
    standings = rate([tmp_path / "a.csv", str(tmp_path / "b.pgn")])
    assert (standings.games, standings.unfinished) == (6, 2)
    assert standings.notes[-1].startswith("José and JOSÉ differ only in case")
    with pytest.raises(InputError, match="given twice"):
        rate([tmp_path / "a.csv", tmp_path / ".." / tmp_path.name / "a.csv"])


def test_a_result_is_not_seen_inside_a_move(rated):
    names = '[White "a"][Black "b"]'
    standings = rated(f"{names} 1. 20-14 P*5e\n{names} 1. 10-15 h10-10 1\N{EN DASH}0")
    assert (standings.unfinished, standings["a"].wins, standings.games) == (1, 1, 1)


def test_a_word_processor_does_not_split_a_player_in_two(rated):
    standings = rated("white,black,result\nO\u2019Hara,Bo,1-0\nBo,O'Hara,0-1\nBo\u200b,O'Hara,0-1")
    assert [(p.name, p.wins) for p in standings.players] == [("O\u2019Hara", 3), ("Bo", 0)]


@pytest.mark.parametrize(
    ("written", "record"),
    [
        *((win, (1, 1, 0)) for win in ("1 - 0", "1\N{EM DASH}0", "1.0-0.0", "White wins")),
        *((draw, (0, 2, 0)) for draw in ("0.5-0.5", "0,5 : 0,5", "1/2", "½", "=-=", "Draw")),
        *((loss, (0, 1, 1)) for loss in ("0 - 1", "0:1", "black wins")),
    ],
)
def test_a_result_is_read_alike_in_a_cell_in_a_tag_and_after_the_moves(rated, written, record):
    names = '[White "a"][Black "b"]'
    for content in (
        f"white|black|result\na|b|{written}\na|b|1/2-1/2",
        f'{names}[Result "{written}"] 1. e4\n\n{names} 1/2-1/2',
        f"{names} 1. e4 {written} {{at last}}\n\n{names} 1/2-1/2",
    ):
        player = rated(content, strict=True)["a"]
        assert (player.wins, player.draws, player.losses) == record


def test_a_tag_may_hold_a_bare_score_as_a_cell_may(rated):
    standings = rated("".join(f'[White "a"][Black "b"][Result "{s}"]\n' for s in (1, 1, 0, 0.5)))
    assert (standings["a"].wins, standings["a"].draws, standings["a"].losses) == (2, 1, 1)


@pytest.mark.parametrize("last", ["0-0", "1.0-0", "+/-", "=", "1", "; draw", "{draw}"])
def test_castling_an_evaluation_or_a_comment_is_no_result(rated, last):
    names = '[White "a"][Black "b"]'
    standings = rated(f'{names} 1. e4 {last}\n{names}[Result "0-1"] 1. e4 {last}')
    assert (standings.unfinished, standings.games, standings["b"].wins) == (1, 1, 1)


def test_input_past_a_limit_is_refused(rated, tmp_path):
    with pytest.raises(InputError, match="line 5001: this is past the limit of 5,000 players"):
        rated("white,black,result\n" + "".join(f"a,{n},1-0\n" for n in range(6_000)))
    with (tmp_path / "huge.pgn").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1 GB"):
        rate(tmp_path / "huge.pgn")


def test_ratings_agree_with_ordo():
    standings = rate(
        shared_file("ratings/connected-results.csv"), anchors={"Vice-1.2": 1850}, prior=0
    )
    ordo = re.findall(r"\d (\S+) +: +(\S+)", shared_file("ratings/connected-ordo.txt").read_text())
    assert {player.name: player.elo for player in standings.players} == pytest.approx(
        {name: float(elo) for name, elo in ordo}, abs=5
    )
    assert (standings.connected, standings.notes) == (True, [])


def test_what_ordo_runs_off_with_is_flagged():
    standings = rate(shared_file("ratings/illconnected-results.csv"), prior=0)
    assert not standings.connected
    assert "ill-connected" in standings.notes[0]
    assert standings.players[0].elo - standings.players[-1].elo < 2000


@pytest.mark.parametrize(
    ("name", "games", "unfinished"),
    [
        ("tcec-tournament-4", 30, 0),
        ("kasparov-deep-blue-1997", 6, 0),
        ("chessbase-empty-line", 1, 0),
        ("cutechess-fischerrandom", 4, 0),
        ("mixed-unfinished", 1, 1),
        ("variations", 1, 0),
    ],
)
def test_other_peoples_pgn(name, games, unfinished):
    standings = rate(shared_file(f"pgn/{name}.pgn"))
    assert (standings.games, standings.unfinished) == (games, unfinished)
