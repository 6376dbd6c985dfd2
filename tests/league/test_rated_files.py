"""The report and the verdict of games that were played elsewhere."""

import html
import re

import pytest

from sparring.envs import InputError
from sparring.league import rate, tournament


def sections(report):
    return re.findall(r'<section id="([\w-]+)"', report.read_text())


def test_a_tournaments_export_gets_the_same_verdict_and_standings(tmp_path):
    players = ["mcts:50", "mcts:5", "random"]
    played = tournament("betting", players, games=60, workers=0, home=tmp_path)
    rated = rate(played.folder / "games.csv", out=tmp_path / "rated")
    assert rated.verdict == played.verdict != ""
    assert sections(rated.report) == ["standings", "cross-table", "cycles", "seats"]
    assert rated.verdict in html.unescape(rated.report.read_text()).replace("</strong>", "")
    assert (tmp_path / "rated/standings.csv").read_text().count("\n") == 4
    assert rate(played.folder / "games.csv").report is None
    with pytest.raises(InputError, match="has the report of a run or a tournament"):
        rate(played.folder / "games.csv", out=played.folder)


@pytest.mark.parametrize("column", ["place", "score"])
def test_tables_of_several_get_a_report_in_which_names_stay_text(tmp_path, column):
    names = ["<script>x</script>", "b", "c"]
    rows = [
        f"{g},{name},{(n + (g % 9 == 0)) % 3 + 1}"
        for g in range(40)
        for n, name in enumerate(names)
    ]
    (tmp_path / "games.csv").write_text("\n".join([f"game,player,{column}", *rows]))
    rated = rate(tmp_path / "games.csv", out=tmp_path)
    assert rated.verdict.startswith(f"{names[0 if column == 'place' else 2]} is the strongest")
    assert sections(rated.report) == ["standings", "cross-table"]
    assert names[0] not in rated.report.read_text()


def test_names_may_be_numbers_and_a_report_may_be_written_again(tmp_path):
    for _ in range(2):
        rated = rate([(1, 2, 1), (2, 1, 1), (1, 2, 0.5)], out=tmp_path)
        assert rated.verdict.startswith("It is too close to call between 1 and 2.")


@pytest.mark.parametrize("name", ["standings.csv", "report.html"])
def test_a_file_of_the_users_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=r"Name a.* --out"):
            rate([("a", "b", 1)], out=out)
    assert (tmp_path / name).read_text() == "mine"
