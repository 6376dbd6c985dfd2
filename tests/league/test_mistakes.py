"""Tests of grading every move of a Forest tournament against perfect play."""

import csv
import re

import numpy as np
import pytest

from sparring.envs.registry import find_game
from sparring.league import tournament
from sparring.league.analysis import mistakes
from sparring.league.analysis.replays import replay
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.matches.blocks import MOVE_TYPE
from sparring.league.report import write_report
from sparring.league.report.sections.search_curves import PLAIN, LossRate, losses_to_table
from sparring.league.store.database import Store
from sparring.players.solvers import solve
from support.leagues import made_up, record

FIELD = ["table", "mcts:5", "mcts:200", "random,name=<b>"]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    return tournament("forest", FIELD, games=60, workers=0, home=home)


def values_for_x(game):
    """Return the minimax value of each position for X, looked up one at a time."""
    rules = find_game("forest")
    *live, _ = (position.state for position in replay(rules, game))
    best = [solve(rules).results(state[None]).max() for state in live]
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
    monkeypatch.setattr(mistakes, "BATCH_GAMES", 7)
    with Store(played.folder) as store:
        found = LeagueSummary.of(store)
    assert found.mistakes_per_game == played.mistakes_per_game
    for player in played.players:
        thrown = found.mistakes.losing_moves.get(found.entrants[player.name].id, {})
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
        (name, points), *others = losses_to_table(store, LeagueSummary.of(store)).items()
        won = [
            sum(g.score == 1 - 2 * g.players.index(0) for g in store.games((0, n))) for n in (1, 2)
        ]
    assert (name, points, others) == (PLAIN, [(5, won[0], 60), (200, won[1], 60)], [])
    assert LossRate(1, 0, 1000).interval == pytest.approx((0, 0.00383), abs=1e-5)


def test_a_caption_names_the_marked_cell_by_the_coordinates_on_its_board(played):
    figures = re.findall("<figure>(.*?)</figure>", played.report.read_text(), re.DOTALL)
    assert figures
    for figure in figures:
        cells = np.reshape(re.findall('<div class="(\\w*)" style.*?>(.*?)<', figure), (5, 5, 2))
        ((row, column),) = np.argwhere(cells[..., 0] == "played")
        assert f"{cells[0, column, 1]}{cells[row, 0, 1]}, not" in figure


def forfeited(folder, game, *moves):
    """Return a store in which seat 1 forfeited a game after each of these lists of moves."""
    store = made_up(folder, game, "ab")
    for number, actions in enumerate(moves):
        played = np.array(actions, MOVE_TYPE).tobytes()
        store.add_games((0, 1), [record(2 * number, 1, "player error: x", played)])
    return store


def test_a_forfeit_throws_a_game_away_only_from_a_lost_position(tmp_path):
    # X has a1, b1 and c1. O fails to block at d1, and in the second game X overlooks the win.
    unpunished = [0, 4, 1, 5, 2, 6]
    store = forfeited(tmp_path, "forest", unpunished, [*unpunished, 15], [])
    found = mistakes.Mistakes.of(store)
    assert found.losing_step[0] != mistakes.NEVER
    assert found.losing_step[1:].tolist() == [mistakes.NEVER] * 2


@pytest.mark.parametrize(
    ("game", "moves", "steps"), [("forest", [], 0), ("betting", [], 0), ("betting", [1, 2, 3], 1)]
)
def test_a_game_that_a_forfeit_broke_off_is_shown_as_far_as_it_went(tmp_path, game, moves, steps):
    store = forfeited(tmp_path, game, moves)
    assert len(list(replay(store.game, *store.games()))) == steps + 1
    assert f'"length": {steps},' in write_report(store).read_text()
