from html.parser import HTMLParser

from sparring.league import Rating, tournament
from sparring.league.report.charts import strength_curve
from sparring.league.report.cross_table import MOST_SHOWN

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


def test_a_run_report_has_every_part_and_needs_no_other_file(trained):
    page = Page(trained.report.read_text())
    assert {"elo-curve", "measure-curve", "standings", "cross-table"} <= set(page.values("id"))
    assert [tag for tag, _ in page.tags].count("svg") == 2
    assert f"short@{trained.steps}" in page.texts
    assert f"{trained.measures['optimal_move_rate']:.3f}" in page.texts
    assert not page.values("src") + page.values("href")
    assert all(link.startswith("#") for link in page.values("xlink:href"))


def test_the_page_shows_the_standings_and_names_stay_text(tmp_path):
    result = tournament("forest", ["random", f"table,name={HOSTILE}"], out=tmp_path, workers=0)
    page, best = Page(result.report.read_text()), result[HOSTILE]
    assert HOSTILE in page.texts
    assert "script" not in [tag for tag, _ in page.tags]
    assert f"{best.low:.0f} to {best.high:.0f}" in page.texts
    record = f"won {best.wins}, drew {best.draws}, lost 0"
    assert f"{HOSTILE} against random: {record}" in page.values("title")


def test_names_stay_text_in_a_chart():
    name = "<b>$\\frac$</b>"
    rating = Rating(name, 5, 0, 10, 1, 1, 0, 0)
    assert name in Page(strength_curve([0], [rating], [rating], "Elo")).texts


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
