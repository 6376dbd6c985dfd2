"""The HTML report of a run or a tournament, as parsed and as shown in a browser."""

import json
import re
import shutil
from html.parser import HTMLParser

import pytest

from sparring.league import tournament
from sparring.league.report.charts import Curve, chart, loss_axes
from sparring.league.report.rendering import percent
from sparring.league.report.sections import viewer
from sparring.league.report.sections.cross_table import MAX_SHOWN
from sparring.league.report.sections.search_curves import LossRate
from sparring.league.store.database import Store
from support import small_games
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
    assert Page(chart("Elo", [Curve([0], [5], name=name)], {name: 5})).texts.count(name) == 3


def test_a_chart_tells_long_names_and_many_curves_apart():
    long = {f"{letter}/{'x' * 30}": level for level, letter in enumerate("ab")}
    page = Page(chart("Elo", [Curve([0], [5], name=str(n)) for n in range(20)], long))
    assert {"[1]", "[2]", f"[1] a/{'x' * 30}", f"[2] b/{'x' * 30}"} <= set(page.texts)
    assert len({style for style in page.values("style") if "--colour" in style}) == 20


@pytest.mark.parametrize(
    ("counts", "labels"),
    [((20, 70), ["20", "70"]), ((0, 1, 998, 999, 1000), ["none", "1k"])],
)
def test_the_simulations_axis_names_counts_that_were_played(counts, labels):
    axes = loss_axes((2, 2), {"search": [LossRate(count, 1, 10) for count in counts]})
    assert [label.get_text() for label in axes.get_xticklabels()] == labels


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [percent(share) for share in (0, 0.004, 0.5, 0.996, 1)]
    assert shares == ["0%", "<1%", "50%", ">99%", "100%"]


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


@pytest.fixture(scope="module")
def tab():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline).new_page()


def test_in_a_browser_the_table_sorts_and_a_game_steps(tab, tmp_path):
    field = ["random,name=b", "mcts:9,name=c", "mcts:2,name=a"]
    result = tournament("chess", field, games=2, max_plies=9, out=tmp_path, workers=0)
    tab.goto(result.report.as_uri())
    tab.click(".standings th.name button")
    tab.click("[data-step='-1']")
    assert tab.locator(".standings tbody .name").all_inner_texts() == ["a", "b", "c"]
    assert tab.inner_text(".current") == Page(result.report.read_text()).games[0]["moves"][7]
    assert tab.locator(".board div:not(.margin)").count() == 64


def test_in_a_browser_an_environments_images_step(tab, tmp_path):
    game = f"{small_games.__file__}:Walk,drawing=image"
    tab.goto(tournament(game, ["random"], games=30, out=tmp_path, workers=0).report.as_uri())
    last = tab.get_attribute(".picture img", "src")
    tab.click("[data-step='-1']")
    assert tab.get_attribute(".picture img", "src") != last
    assert tab.eval_on_selector(".picture img", "i => i.decode().then(() => i.naturalWidth)") == 320


def test_the_viewer_says_what_it_leaves_out_and_survives_back(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_MOVES", 20)
    result = tournament("2048", ["random"], games=3, out=tmp_path, workers=0)
    games = Page(result.report.read_text()).games
    tab.goto(result.report.as_uri())
    tab.select_option("select", index=2)
    with Store(tmp_path) as store:
        length = len(min(store.games(), key=lambda game: game.score).moves)
    assert f"Only the last 20 of its {length} moves" in tab.inner_text(".caption")
    tab.goto("about:blank")
    tab.go_back()
    chosen = games[tab.eval_on_selector("select", "choice => choice.selectedIndex")]
    assert tab.locator(".moves span").all_inner_texts() == chosen["moves"]
    assert tab.inner_text(".caption").startswith(chosen["title"])


@pytest.mark.parametrize("width", [320, 1200])
def test_no_number_or_name_is_cut_and_a_wide_table_says_that_it_scrolls(tab, tmp_path, width):
    names = [f"{'experiment' * 8}{number}" for number in range(7)]
    field = [f"random,name={name}" for name in names]
    result = tournament("forest", field, games=4, out=tmp_path, workers=0)
    tab.set_viewport_size({"width": width, "height": 700})
    tab.goto(result.report.as_uri())
    is_cut = (
        "e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth"
    )
    parts = "html, .name, figcaption b, .standings td[data-label]"
    assert not tab.eval_on_selector_all(parts, f"all => all.filter({is_cut}).length")
    for label in ("95% interval", "Won", "Drawn", "Lost"):
        assert tab.locator(f"[data-label='{label}']:visible").count() == 7
    tab.click(".cross td[title]")
    assert re.search(r"against .*: won \d", tab.inner_text(".detail"))
    assert ("scrolls sideways" in tab.inner_text("#cross-table")) == (width == 320)


def test_a_large_cross_table_is_thinned_and_says_so(tmp_path):
    players = [f"random,name=p{number}" for number in range(30)]
    html = tournament("forest", players, games=2, out=tmp_path, workers=0).report.read_text()
    assert f"Shown are {MAX_SHOWN} of the 30 players" in html
    assert html.count("--lean: ") == MAX_SHOWN * (MAX_SHOWN - 1)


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
