"""Tests of detecting a file's encoding, and of what the user is told about it."""

import pytest

from sparring.envs import InputError
from sparring.league import rate

CSV = "white,black,result\n{0},{1},1-0\n{1},{0},1/2-1/2\n"


@pytest.mark.parametrize(
    ("encoding", "names", "guessed"),
    [
        ("cp1250", ("Wałęsa", "Šťastný"), "Wa³êsa; Š\\x9dastný"),
        ("cp1251", ("Таль", "Ботвинник"), "Òàëü; Áîòâèííèê"),
    ],
)
def test_a_wrong_guess_is_shown_and_can_be_overridden(rated, encoding, names, guessed):
    standings = rated(CSV.format(*names), encoding)
    assert standings.games == 2
    assert f"read as cp1252, which gives: {guessed}. If that is wrong" in standings.notes[-1]
    standings = rated(CSV.format(*names), encoding, encoding=encoding)
    assert tuple(player.name for player in standings.players) == names


@pytest.mark.parametrize("name", ["Lékó", "Peña", "Søren", "Hélène", "Niccolò", "Þór"])
def test_western_names_need_no_option(rated, name):
    assert rated(CSV.format(name, "Bo"), "cp1252").players[0].name == name


@pytest.mark.parametrize("name", ["✅★1", "→½", "♞✅é"])
def test_utf_8_is_believed_however_odd_its_symbols(rated, name):
    assert rated(f"white,black,result\n{name},b,½-½\n")[name].draws == 1


def test_bytes_that_the_guess_lacks_do_not_merge_players(rated):
    assert len(rated(CSV.format("Ťak", "Źak"), "cp1250").players) == 2


def test_mixed_encodings_show_among_many_names(tmp_path):
    rows = "".join(f"Zoë {number},Bo,1-0\n" for number in range(100))
    content = f"white,black,result\n{rows}".encode("cp1252") + "Zoë 1,Bo,0-1".encode()
    (tmp_path / "mixed.csv").write_bytes(content)
    assert "which gives: Zoë 0; ZoÃ« 1." in rate(tmp_path / "mixed.csv").notes[-1]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", "line 2: this is not utf-8 text"),
        *((name, "Unknown encoding") for name in ("klingon", "hex", "", "undefined")),
    ],
)
def test_a_bad_encoding_is_explained(rated, encoding, message):
    with pytest.raises(InputError, match=message):
        rated(CSV.format("Zoë", "Bo"), "cp1252", encoding=encoding)
