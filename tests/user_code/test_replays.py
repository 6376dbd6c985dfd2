"""Reports of users' games: pictures and grades that are worked out once, and then only read."""

import base64
import html
import io
import json
import re

import pytest
from PIL import Image

from sparring.envs.wrappers import compiled_game, game
from sparring.league import tournament
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.report import write_report
from sparring.league.store.database import Store
from sparring.trainers import train
from support import small_games
from support.runs import SHORT

GAMES = small_games.__file__


def samples_in(report):
    return json.loads(html.unescape(re.search("data-games='(.*?)'", report.read_text())[1]))


def written_without_code(folder, monkeypatch):
    monkeypatch.delattr(compiled_game, "_instantiate")
    monkeypatch.delattr(game, "env_factory")
    with Store(folder) as store:
        return write_report(store)


def test_a_solved_game_keeps_its_boards_mistakes_and_rates(tmp_path, monkeypatch):
    players = ["table", "random", "mcts:3"]
    result = tournament(f"{GAMES}:TicTacToe", players, games=20, workers=0, out=tmp_path)
    rates, first = result.mistakes_per_game, result.report.read_text()
    assert 0 == rates["table"] < 0.5 < rates["random"]
    assert ('class="played"' in first, "Optimal-move rate" in first) == (True, True)
    win = samples_in(result.report)[0]
    assert (win["columns"], len(win["frames"])) == (3, win["length"] + 1)
    assert sum(move.endswith("??") for move in win["moves"]) == 1
    assert written_without_code(tmp_path, monkeypatch).read_text() == first

    with Store(tmp_path) as store:  # the grades are of other games than it now has
        store._write("DELETE FROM games WHERE number = 0", [])
        assert LeagueSummary.of(store).mistakes is None


def test_mistakes_in_a_game_of_returns_count_what_was_earned_on_the_way(tmp_path):
    result = tournament(
        f"{GAMES}:Coins", ["table", "random"], games=20, workers=0, out=tmp_path / "a"
    )
    assert 0 == result.mistakes_per_game["table"] < result.mistakes_per_game["random"]
    assert samples_in(result.report)[0]["texts"][0] == "0 0 0 0"
    result = tournament(f"{GAMES}:Coins", ["random", "mcts:2"], workers=0, out=tmp_path / "b")
    with Store(result.folder) as store:  # the first seat can win, so its every loss is thrown away
        steps = zip(store.games(), LeagueSummary.of(store).mistakes.losing_step, strict=True)
        assert {(game.score, step >= 0) for game, step in steps if game.score} >= {
            (-1, True),
            (1, True),
            (1, False),
        }


def test_a_run_of_a_solved_game_is_graded_and_drawn(tmp_path):
    result = train("ppo", SHORT | {"game": f"{GAMES}:TicTacToe", "steps": 3_000}, home=tmp_path)
    assert 'id="measure-curve"' in result.report.read_text()
    assert all(sample["frames"] for sample in samples_in(result.report))


def test_an_environment_is_drawn_by_its_own_rendering(tmp_path, monkeypatch):
    for drawing in ("image", "print"):
        tournament(
            f"{GAMES}:Walk,drawing={drawing}",
            ["random"],
            games=30,
            workers=0,
            out=tmp_path / drawing,
        )
    best = samples_in(tmp_path / "image/report.html")[0]
    last = Image.open(io.BytesIO(base64.b64decode(best["images"][-1].partition(",")[2])))
    assert (last.size, last.convert("RGB").getpixel((0, 0))) == ((320, 480), (240, 240, 240))
    best = samples_in(written_without_code(tmp_path / "print", monkeypatch))[0]
    assert [text.strip() for text in best["texts"]] == ["@", ".@", "..@", "...@"]
    assert best["moves"] == ["1. go", "2. go", "3. go"]


@pytest.mark.parametrize(
    ("drawing", "cause"),
    [("raise", "KeyError: 'paint'"), ("crash", "crashed"), ("style", "unknown color")],
)
def test_a_rendering_that_fails_costs_only_the_pictures(tmp_path, drawing, cause):
    spec = f"{GAMES}:Walk,drawing={drawing}"
    (sample,) = samples_in(tournament(spec, ["random"], games=1, workers=0, out=tmp_path).report)
    assert (cause in sample["why_undrawn"], sample["length"]) == (True, 3)
