"""Games that cannot be rated are skipped and counted, and the rest are rated."""

import json
import re

import pytest

from sparring.cli import main
from sparring.envs import InputError
from sparring.league import rate

GAMES = [("Ida", "Jon", 1), ("Jon", "Kai", 0.5), ("Kai", "Ida", 0)]
HEADER = "white,black,result\n"
ROWS = "Ida,Jon,1-0\nJon,Kai,1/2-1/2\nKai,Ida,0-1\n"


def game(white, black, result, moves="1. d4 d5", tags=""):
    head = f'[Event "Cup"]\n[White "{white}"]\n[Black "{black}"]\n{tags}[Result "{result}"]\n'
    return f"{head}\n{moves} {result}\n\n"


FIRST, REST = game("Ida", "Jon", "1-0"), game("Jon", "Kai", "1/2-1/2") + game("Kai", "Ida", "0-1")
ODD = [
    ("Lea", "BYE", "1-0", "bye"),
    ("Ida", "(bye)", "0-1", "bye"),
    ("Ida", "Bye", "1", "bye"),
    ("Ida", "spielfrei", "½-0", "bye"),
    ("Ida", "", "1 bye", "bye"),
    *(("Lea", "Ida", r, "forfeit") for r in ("+/-", "- : +", "+-", "1-0 (ff)", "0F-1F", "w/o")),
    *(("Jon", "Ida", r, "double forfeit") for r in ("0-0", "-/-", "- - -", "0F-0F")),
    *(("Jon", "Ida", r, "game with an adjusted score") for r in ("½-0", "0 - 0.5", "1-1")),
    *((name, "Lea", "1-0", "game with an unknown player") for name in ("?", "", "N.N.", "-")),
    ("Lea", " Lea", "1-0", "game of a player against itself"),
    *(("Jon", "Ida", r, "game with an unreadable result") for r in ("2-0", "01-Jan", "0")),
    ("\x1b[31m", "Ida", "1-0", "malformed game"),
    ("Lea", "?", "*", "unfinished game"),
]


def check_skipped(rated, content, kind, line, problem=""):
    standings = rated(content)
    assert (standings.players, standings.unfinished) == (rate(GAMES).players, "unfinished" in kind)
    (note,) = (note for note in standings.notes if "skipped" in note)
    assert re.match(rf"1 {kind} was skipped, at .*results.txt, line {line}: .*{problem}", note)
    with pytest.raises(InputError, match=f"line {line}: .*{problem}.* Without --strict"):
        rated(content, strict=True)


@pytest.mark.parametrize(("white", "black", "result", "kind"), ODD)
def test_an_odd_game_is_skipped_alike_in_csv_and_pgn(rated, white, black, result, kind):
    check_skipped(rated, f"{HEADER}{ROWS}{white},{black},{result}\n", kind, 5)
    odd = f'[White "{white}"]\n[Black "{black}"]\n[Result "{result}"]\n\n'
    check_skipped(rated, FIRST + odd + REST, kind, 8)


@pytest.mark.parametrize(("row", "cells"), [("Ida,Jon", 2), ("Tal, Misha,Ida,1-0", 4)])
def test_a_row_of_the_wrong_width_is_skipped(rated, row, cells):
    check_skipped(rated, f"{HEADER}{row}\n{ROWS}", "malformed game", 2, f"and this row {cells}")


@pytest.mark.parametrize(
    ("odd", "kind", "line", "problem"),
    [
        (FIRST.replace("d5 1-0", "d5 0-1"), "game with two results", 8, "moves end in '0-1'"),
        (FIRST.replace("d5 1-0", "d5 0.5-0.5"), "game with two results", 8, "tag is '1-0'"),
        (game("Ida", "Jon", "1-0", "", '[Termination "Forfeit"]\n'), "forfeit", 8, ""),
        (game("Ida", "Jon", "1-0", "1. d4 {oops"), "malformed game", 13, "comment never ends"),
        (FIRST.replace('"Cup"', "Cup"), "malformed game", 8, "cannot read this tag"),
        (FIRST.replace('"Jon"', '"Jon'), "malformed game", 10, "cannot read this tag"),
        (game("Ida", "Jon", "1-0", tags='[Result "0-1"]\n'), "malformed game", 8, "two Result"),
        (game("Ida", "Jon", "1-0", tags='[White "Kai"]\n'), "malformed game", 8, "two White"),
        ("1. e4 1-0\n\n", "game with an unknown player", 8, "lacks the name"),
    ],
)
def test_a_damaged_pgn_game_is_skipped_alone(rated, odd, kind, line, problem):
    check_skipped(rated, FIRST + odd + REST, kind, line, problem)


def test_damage_that_reaches_into_other_games_refuses_the_file(rated):
    content = '[White "a"][Black b][Result "1-0"]\n[White "a"][Black "b"][Result "1-0"]\n\n1-0\n'
    with pytest.raises(InputError, match="line 1: cannot read this tag"):
        rated(content + FIRST + REST)


@pytest.mark.parametrize(
    "tags",
    [
        '[Result "1-0"]\n',
        '[White "Ida"]\n',
        '[Round "1"]\n[Round "1"]\n[Black "Jon"]\n',
        '[Termination "time forfeit"]\n',
        '[Termination "forfeit"]\n',
    ],
)
def test_a_played_game_is_rated_once_despite_such_tags(rated, tags):
    standings = rated(game("Ida", "Jon", "1-0", tags=tags) + REST, strict=True)
    assert standings.players == rate(GAMES).players


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (HEADER + "Ida,Bye,1-0\nBye,Ida,1-0", "Bye"),
        (HEADER + "Ida,Bye,1-0\nIda,Bye,0-1", "Bye"),
        (game("Ida", "bye", "1-0") + game("Ida", "bye", "1-0", ""), "bye"),
        (HEADER + 'Ida,"Bye, Erik",1-0\n' * 2, "Bye, Erik"),
    ],
)
def test_a_person_may_be_called_bye(rated, content, name):
    standings = rated(content, strict=True)
    assert standings[name].games == 2
    assert any("is rated as a player" in note for note in standings.notes) == ("Erik" not in name)


def test_a_file_of_mostly_odd_games_is_refused(rated):
    assert rated(HEADER + ROWS + "Ida,Jon,+/-\n" * 3 + "Ida,Jon,*\n" * 50).games == 3
    with pytest.raises(InputError, match=r"line 6: '\+/-' is not .* skipped: 4 of 7"):
        rated(HEADER + ROWS + "Ida,Ida,1-0\n" + "Ida,Jon,+/-\n" * 3)


def test_a_result_that_is_often_unreadable_is_refused_as_it_would_bias_the_rest(rated):
    assert rated(HEADER + ROWS * 6 + "Ida,Jon,Jan-00\n" * 2).games == 18
    with pytest.raises(InputError, match=r"line 20: cannot read the result 'Jan-00'.* 3 of 21"):
        rated(HEADER + ROWS * 6 + "Ida,Jon,Jan-00\n" * 3)
    with pytest.raises(InputError, match="line 2: the result '1' is ambiguous"):
        rated(HEADER + "Ida,Jon,1\nJon,Ida,0\n")


def test_the_command_counts_across_files_and_takes_strict_and_encoding(tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(["rate", *map(str, files), "--encoding", "cp1250", *words])
        return stop.value.code or 0, "".join(capsys.readouterr())

    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file in files:
        file.write_text(HEADER + ROWS.replace("Kai", "Jiří") + "Ida,bye,1-0\n", "cp1250")
    standings, note = json.loads(run("--json")[1]), f"2 byes were skipped, the first at {files[0]}"
    assert {player["name"] for player in standings["players"]} == {"Ida", "Jon", "Jiří"}
    assert standings["notes"][-1].startswith(f"{note}, line 5")
    assert note in run()[1]
    assert run("--strict")[0] == 2
