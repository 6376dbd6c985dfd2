"""Tests of the summary of a store whose games are missing, forfeited or oddly scored."""

import sqlite3

import pytest

from sparring.core.storage import CorruptFileError
from sparring.envs import InputError
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.store.database import Store

GAMES = [(score, [number, 0]) for number, score in enumerate([1, 1, -1, 0, 1, -1])]


@pytest.mark.parametrize(("challengers", "scheduled"), [(0, 60), (1, 30), (2, 40)])
def test_an_unfinished_tournament_says_what_it_lacks(stored, challengers, scheduled):
    summary = LeagueSummary.of(stored({(0, 3): GAMES}, games=10, challengers=challengers))
    assert (summary.missing_games, summary.stopped) == (scheduled - 6, True)
    assert f"{scheduled - 6} of its {scheduled} games still to play" in summary.standings.notes[0]
    assert summary.standings.notes[0].endswith("--resume")


def test_a_run_and_a_decided_sprt_lack_nothing(stored):
    assert LeagueSummary.of(stored({(0, 1): GAMES}, games=10, kind="run")).missing_games == 0
    wins = [(1 - number % 2 * 2, [number]) for number in range(40)]
    decided = LeagueSummary.of(stored({(0, 1): wins}, games=100, sprt=[0, 100]))
    assert (decided.sprt.accepted, decided.missing_games) == ("H1", 0)
    assert LeagueSummary.of(stored({(0, 1): GAMES}, games=100, sprt=[0, 100])).missing_games == 94


def test_failed_games_are_missing_but_do_not_stop_a_tournament(stored):
    failures = {"Env raised KeyError.": 1, "Env raised OSError.": 3}
    summary = LeagueSummary.of(stored({(0, 1): GAMES}, games=10, failures=failures))
    assert (summary.missing_games, summary.stopped) == (4, False)
    (note,) = summary.standings.notes
    assert note.startswith("4 games were left out after a failure, which may bias the results.")
    assert note.endswith("2 causes, in 3: Env raised OSError.")


def test_the_games_own_notes_are_passed_on(stored, monkeypatch):
    store = stored({(0, 1): GAMES})
    monkeypatch.setattr(type(store.game), "notes", ["Mind this."])
    assert LeagueSummary.of(store).standings.notes == ["Mind this."]


def test_each_forfeiting_player_is_shown_with_its_commonest_error(stored):
    causes = [(-1, "x: rare."), (1, "x: usual."), (-1, "x: usual."), (-1, "y: other.")]
    forfeits = [(score, [], f"player error: {cause}") for score, cause in causes]
    note = LeagueSummary.of(stored({(0, 1): GAMES + forfeits})).standings.notes[-1]
    assert "forfeited by a (player error: 3) and b (player error: 1)." in note
    assert "One error of a: x: usual." in note
    assert "One error of b: y: other." in note


def test_a_stored_score_counts_by_its_sign(stored):
    scaled = [(score * (2 + number), moves) for number, (score, moves) in enumerate(GAMES)]
    odd, plain = (stored({(0, 1): games}, sprt=[0, 10]) for games in (scaled, GAMES))
    assert odd.tally().records.tolist() == [[2, 1, 3]]
    assert odd.losses(0, 1) == (2, 6)
    assert [game.score for game in odd.games()] == [game.score for game in plain.games()]
    for name in ("standings", "endings", "sprt"):
        assert getattr(LeagueSummary.of(odd), name) == getattr(LeagueSummary.of(plain), name)


def test_a_league_that_cannot_be_opened_is_not_called_damaged(stored, monkeypatch):
    store, connect = stored({(0, 1): GAMES}), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda to, **_: connect(to.replace("=rw", "=ro"), uri=True, timeout=0)
    )
    with Store(store.folder) as read_only:
        assert LeagueSummary.of(read_only).standings.games == 6
    store._db.execute("BEGIN EXCLUSIVE")
    with pytest.raises(InputError, match=r"Cannot open the league .* locked") as caught:
        Store(store.folder)
    assert not isinstance(caught.value, CorruptFileError)
