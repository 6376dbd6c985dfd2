"""Tournaments that take in more players."""

import shutil
from collections import Counter

import pytest

from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.store.database import Store
from support import payoff_games
from support.runs import stored_games, untrained

GAMES = payoff_games.__file__
LADDER = ["random", *(f"mcts:{count}" for count in (2, 8, 16, 32, 64, 128, 256, 512))]


@pytest.fixture
def play(tmp_path):
    def play(*players, game="forest", out="cup", **options):
        options = {"workers": 0, "home": tmp_path} | options
        return tournament(game, players, out=tmp_path / out, **options)

    return play


def opponents_of(result, name):
    with Store(result.folder) as store:
        names, matches = [entrant.name for entrant in store.players()], store.matches().values()
    return {names[n] for match in matches if names.index(name) in match for n in match} - {name}


@pytest.mark.parametrize("game", ["forest", "2048", f"{GAMES}:Three"])
def test_a_grown_tournament_is_the_one_that_had_everyone_from_the_start(play, game):
    players, totals = ["random", "mcts:2", "mcts:3", "mcts:4"], []
    first = play(*players[:3], game=game, games=6, seed=3)
    grown = play(players[3], game=game, add=True, on_progress=lambda *now: totals.append(now[:2]))
    whole = play(*players, game=game, games=6, seed=3, out="whole")
    assert stored_games(grown.folder) == stored_games(whole.folder)
    assert (grown.players, grown.notes) == (whole.players, whole.notes)
    assert (totals[0], totals[-1]) == ((first.games, whole.games), (whole.games, whole.games))
    assert grown.mlflow_run_id == first.mlflow_run_id
    assert play(*players, game=game, games=6, seed=3, resume=True).players == whole.players


def test_an_interrupted_addition_is_finished_by_repeating_it(play):
    def stop(played, *_):
        if played > 40:
            raise KeyboardInterrupt

    play(*LADDER[:3], games=10)
    with pytest.raises(KeyboardInterrupt):
        play("mcts:9", "mcts:10", add=True, on_progress=stop)
    assert play("mcts:9", "mcts:10", add=True).games == 100


def test_the_folder_outlives_the_runs_of_its_players(play, home):
    play("short", "short@0,sample=true", games=10, home=home)
    shutil.rmtree(home / "short")
    grown = play("random", add=True, games=20, home=home)
    assert [player.games for player in grown.players] == [40] * 3


def test_a_file_with_new_weights_needs_a_new_name(play, tmp_path):
    untrained().write(path := tmp_path / "net.safetensors")
    play(str(path), "random", games=4)
    before = stored_games(tmp_path / "cup")
    untrained(seed=1).write(path)
    with pytest.raises(InputError, match="Another player is entered as"):
        play(str(path), add=True)
    assert play(f"{path},name=newer", add=True).games == 12
    assert set(before) < set(stored_games(tmp_path / "cup"))


def test_a_run_that_has_moved_on_enters_under_its_step(play, home):
    index = (home / "short/index.json").read_text()
    (home / "short/index.json").write_text(index.replace('"latest": 12000', '"latest": 0'))
    play("short", "random", games=4, home=home)
    (home / "short/index.json").write_text(index)
    for _ in range(2):
        grown = play("short", add=True, home=home)
        assert {player.name for player in grown.players} == {"short", "short@12000", "random"}


def test_a_newcomer_meets_only_those_near_its_own_strength(play):
    play(*LADDER, games=60)
    grown = play("mcts:400", "mcts:1", add=True, opponents=3)
    strong, weak = (opponents_of(grown, name) for name in ("mcts:400", "mcts:1"))
    assert (len(strong), len(weak), grown.games) == (3, 3, (36 + 6) * 60)
    assert len(strong & {*LADDER[5:]}) >= 2 <= len(weak & {*LADDER[:3]})
    assert grown["mcts:400"].low > grown["mcts:32"].elo > grown["mcts:1"].high
    assert not any("unfinished" in note for note in grown.notes)
    assert len(opponents_of(play("mcts:5", add=True), "mcts:5")) == 11


@pytest.mark.usefixtures("local_ray")
def test_a_newcomers_last_match_is_not_taken_for_other_work(play, caplog, monkeypatch):
    counts = []  # that Ray gives before it notices that a task has ended
    monkeypatch.setattr("ray.available_resources", lambda: {"CPU": counts.pop() if counts else 2})
    earlier = play(*LADDER[:3], games=4).games

    def lag(played, *_):
        counts[:] = [0, 0] * (played > earlier)

    grown = play("mcts:1", add=True, opponents=2, workers=1, on_progress=lag)
    assert len(opponents_of(grown, "mcts:1")) == 2
    assert "Waiting for other work" not in caplog.text


def test_at_larger_tables_a_newcomer_fills_as_few_as_hold_its_opponents(play):
    game = f"{GAMES}:Three"
    play(*(f"random,name={name}" for name in "abcde"), game=game, games=6)
    with pytest.raises(InputError, match="Mean returns compare only against the same opponents"):
        play("mcts:9", game=game, add=True, opponents=4)
    grown = play("mcts:9", game=game, add=True, opponents=4, rank_by="elo")
    assert (len(opponents_of(grown, "mcts:9")), grown["mcts:9"].games) == (4, 12)
    assert any("not all against the same opponents" in note for note in grown.notes)


def test_a_newcomers_anchor_joins_those_of_the_tournament(play):
    play("random", "mcts:2", games=4, anchors={"random": 1_000})
    grown = play("mcts:9", add=True, anchors={"mcts:9": 1_300})
    assert grown.anchors == {"random": 1_000, "mcts:9": 1_300}


def test_a_snapshot_may_lie_in_a_folder_with_a_comma(play, tmp_path, monkeypatch):
    (tmp_path / "a,b").mkdir()
    monkeypatch.chdir(tmp_path / "a,b")
    untrained().write(tmp_path / "a,b/net.safetensors")
    assert play("net.safetensors", "random", games=2).games == 2


def test_in_a_gauntlet_a_newcomer_is_one_more_opponent(play):
    play("mcts:9", "random", games=4, gauntlet=True)
    grown = play("mcts:2", add=True)
    assert Counter(player.games for player in grown.players) == {8: 1, 4: 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "elsewhere"}, "holds no tournament to add to"),
        ({"game": "betting"}, "began with game"),
        ({"seed": 5}, "began with seed 0, not 5"),
        ({"games": 2}, "began with games 4, not 2"),
        ({"opening_plies": 0}, "began with opening_plies"),
        ({"sprt": (0, 5)}, "An SPRT is a match of two"),
        ({"opponents": 0}, "--opponents must be from 1"),
        ({"opponents": 1, "add": False}, "--opponents is for the players that --add"),
    ],
)
def test_an_addition_that_does_not_fit_changes_nothing(play, tmp_path, options, message):
    play("random", "mcts:2", games=4)
    before = (tmp_path / "cup/league.db").read_bytes()
    options = {"add": True} | options
    with pytest.raises(InputError, match=message):
        play("mcts:3", **options, resume=not options["add"])
    assert (tmp_path / "cup/league.db").read_bytes() == before
