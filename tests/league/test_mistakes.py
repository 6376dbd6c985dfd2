"""Every move of a Forest tournament, graded by the table."""

import csv

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league import mistakes, tournament
from sparring.league.findings import Findings
from sparring.league.replays import replay
from sparring.league.report.search_curves import PLAIN, Point, losses_to_table
from sparring.league.store import Store
from sparring.players.solved import solve

FIELD = ["table", "mcts:5", "mcts:200", "random,name=<b>"]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    return tournament("forest", FIELD, games=60, workers=0, home=home)


def values_for_x(game):
    """The table's verdict on each position, one at a time."""
    rules = find_game("forest")
    *live, _ = (position.state for position in replay(rules, game))
    best = [np.sign(solve(rules).merits(state[None]).max()) for state in live]
    return [value * (-1) ** step for step, value in enumerate(best)] + [game.score]


def test_the_exports_agree_with_a_move_by_move_reading(played):
    with (
        (played.folder / "games.csv").open(encoding="utf-8-sig") as file,
        Store(played.folder) as store,
    ):
        rows, games = list(csv.DictReader(file)), list(store.games())
    totals = dict.fromkeys(played.mistakes_per_game, 0)
    for row, game in zip(rows, games, strict=True):
        values = values_for_x(game)
        slips = np.flatnonzero(np.diff(values))
        for seat, side in enumerate(("white", "black")):
            assert int(row[f"{side}_mistakes"]) == (slips % 2 == seat).sum()
            totals[row[side]] += (slips % 2 == seat).sum()
        assert row["thrown_away_at"] == (str(slips[-1] + 1) if game.score else "")
    assert played.mistakes_per_game == {name: total / 180 for name, total in totals.items()}
    assert 0 == totals["table"] < totals["mcts:200"] < totals["mcts:5"]


def test_the_grades_do_not_depend_on_how_many_games_are_read_at_once(played, monkeypatch):
    monkeypatch.setattr(mistakes, "AT_A_TIME", 7)
    with Store(played.folder) as store:
        found = Findings.of(store)
    assert found.mistakes_per_game == played.mistakes_per_game
    for player in played.players:
        thrown = found.mistakes.throws.get(found.entrants[player.name].id, {})
        assert sum(thrown.values()) == player.losses


def test_a_game_that_its_random_opening_lost_is_nobodys_mistake(tmp_path):
    field = ["table", "table,name=twin"]
    result = tournament("forest", field, opening_plies=9, workers=0, home=tmp_path)
    assert result.players[0].losses > 0
    assert set(result.mistakes_per_game.values()) == {0}
    assert "No game was thrown away" in result.report.read_text()


def test_the_report_shows_mistakes_and_losses_by_simulations(played):
    page = played.report.read_text()
    assert ("Mistakes a game" in page, 'id="losses"' in page, page.count('class="played"')) == (
        True,
        True,
        12,
    )
    assert '<b title="&lt;b&gt;">&lt;b&gt;</b>' in page
    with Store(played.folder) as store:
        (name, points), *others = losses_to_table(store, Findings.of(store)).items()
        won = [
            sum(g.score == 1 - 2 * g.players.index(0) for g in store.games((0, n))) for n in (1, 2)
        ]
    assert (name, points, others) == (PLAIN, [(5, won[0], 60), (200, won[1], 60)], [])
    assert Point(1, 0, 1000).interval == pytest.approx((0, 0.00383), abs=1e-5)
