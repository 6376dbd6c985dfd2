import base64
import hashlib
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from sparring.league import tournament
from sparring.league.report.charts import Curve, chart
from sparring.league.report.cross_table import MOST_SHOWN
from support.runs import stored_games

HOSTILE = '<script>alert("x")</script> $\\frac$ & \'; DROP TABLE games'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]

    @property
    def games(self):
        return json.loads(*self.values("data-games"))


def verdict(result):
    found = re.search('id="verdict">(.*)</p>', result.report.read_text())
    return " ".join(Page(found[1]).texts)


def test_a_run_report_has_every_part_and_needs_no_other_file(trained):
    page = Page(trained.report.read_text())
    parts = "verdict elo-curve measure-curve standings cross-table cycles seats endings games"
    assert set(parts.split()) <= set(page.values("id"))
    assert [tag for tag, _ in page.tags].count("svg") == 4  # each for a wide and a narrow screen
    assert re.search("^Training .* The latest snapshot is rated .*below table", verdict(trained))
    assert f"short@{trained.steps}" in page.texts
    assert f"{trained.measures['optimal_move_rate']:.3f}" in page.texts
    assert not page.values("src") + page.values("href")
    assert all(link.startswith("#") for link in page.values("xlink:href"))


def test_the_page_shows_the_standings_and_names_stay_text(tmp_path):
    result = tournament("forest", ["random", f"table,name={HOSTILE}"], out=tmp_path, workers=0)
    page, best = Page(result.report.read_text()), result[HOSTILE]
    assert HOSTILE in page.texts
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert HOSTILE in page.games[0]["title"]
    assert verdict(result).startswith(f"{HOSTILE} is the strongest, ahead of random by")
    assert f"{best.low:.0f} to {best.high:.0f}" in page.texts
    record = f"won {best.wins}, drew {best.draws}, lost 0"
    assert f"{HOSTILE} against random: {record}" in page.values("title")


def test_names_stay_text_in_a_chart():
    name = "<b>$\\frac$</b>"
    assert Page(chart("Elo", [Curve([0], [5], name=name)], {name: 5})).texts.count(name) == 2


def test_equals_are_too_close_to_call(tmp_path):
    result = tournament("forest", ["table,name=a", "table,name=b"], out=tmp_path, workers=0)
    assert verdict(result).startswith("It is too close to call between a and b.")


def test_seats_endings_and_sample_games_agree_with_the_store(tmp_path):
    result = tournament("forest", ["mcts:5", "random"], out=tmp_path, workers=0)
    page, games = Page(result.report.read_text()), stored_games(tmp_path)
    wins, draws = (sum(game[4] == score for game in games) for score in (1, 0))
    assert f"it won {wins}, drew {draws}, lost {100 - wins - draws}." in " ".join(page.texts)
    assert page.texts[page.texts.index("Four in a line") + 2] == str(100 - draws)
    assert len(page.games) == 3  # a win, a draw and a loss
    for game in page.games:
        marks = [game["tiles"][tile][1] for ((_, tile),) in game["frames"][1:]]
        assert "".join(marks) == ("XO" * 8)[: len(game["moves"])]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_table_sorts_and_a_game_steps(tmp_path):
    field = ["random,name=b", "mcts:9,name=c", "mcts:2,name=a"]
    result = tournament("chess", field, games=2, max_plies=9, out=tmp_path / "out", workers=0)
    clicks = """for (const s of [".standings th.name button", "[data-step='-1']"])
        document.querySelector(s).click();"""
    digest = base64.b64encode(hashlib.sha256(clicks.encode()).digest()).decode()
    html = result.report.read_text().replace("script-src", f"script-src 'sha256-{digest}'")
    (tmp_path / "page.html").write_text(f"{html}<script>{clicks}</script>")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *offline]
    shown = subprocess.check_output([*command, "--dump-dom", tmp_path / "page.html"], text=True)
    assert re.findall(r'scope="row" title="(.)"', shown)[:3] == ["a", "b", "c"]
    assert f'"current">{Page(html).games[0]["moves"][7]}<' in shown
    assert shown.count("--length: ") - html.count("--length: ") == 64


def test_a_large_cross_table_is_thinned_and_says_so(tmp_path):
    players = [f"random,name=p{number}" for number in range(30)]
    html = tournament("forest", players, games=2, out=tmp_path, workers=0).report.read_text()
    assert f"Shown are {MOST_SHOWN} of the 30 players" in html
    assert html.count("--lean: ") == MOST_SHOWN * (MOST_SHOWN - 1)


def test_a_betting_report_has_exploitability_and_the_opening_mix(tmp_path):
    result = tournament("betting", ["table", "random"], games=2200, out=tmp_path, workers=0)
    page = Page(result.report.read_text())
    assert {"Exploitability", "0.877", "0.000", "bet 10"} <= set(page.texts)
    counts = [int(t.split()[0]) for t in page.values("title") if t.endswith("of 2200 games")]
    table, uniform = counts[:11], counts[11:]
    assert sum(table) == sum(uniform) == 2200
    assert table[10] == 0  # staking everything on the first match loses
    assert min(uniform) > 150


def test_a_single_player_report_has_scores_and_the_largest_tiles(tmp_path):
    result = tournament("2048", ["random", "mcts:8"], games=10, out=tmp_path, workers=0)
    page = Page(result.report.read_text())
    assert {"Mean score", "Largest tile", "128"} <= set(page.texts)
    assert f"{result['random'].mean_score:,.0f}" in page.texts
    assert "Elo" not in " ".join(page.texts)
    counts = [int(t.split()[0]) for t in page.values("title") if t.endswith("of 10 games")]
    assert sum(counts) == 20
