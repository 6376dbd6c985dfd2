"""Games and players as Python objects, players that give probabilities, and results as frames."""

import functools
import importlib
import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from pettingzoo.classic import connect_four_v3, tictactoe_v3

from sparring.envs import InputError, make
from sparring.envs.registry import find_game
from sparring.infra.errors import ServiceError
from sparring.league import rate, tournament
from sparring.players import Player, load
from sparring.players.solvers import grade_with_notes
from sparring.trainers import train
from support.runs import SHORT, metrics, stored_games
from support.user_file import Corridor

EXAMPLES = Path(__file__).parents[2] / "examples"
KUHN = "openspiel:kuhn_poker"


def first(observation, mask, rng):
    return mask.argmax()


def uniform(observation, mask, rng):
    return np.full(len(mask), 1 / len(mask))


class Last(Player):
    def choose(self, turns):
        return turns.legal.max(axis=1)


def test_a_game_is_a_class_a_function_a_partial_or_a_lambda():
    factories = Corridor, functools.partial(Corridor, length=6), lambda: Corridor(7)
    assert [make(factory).length for factory in factories] == [4, 6, 7]
    games = [find_game(module.env) for module in (tictactoe_v3, connect_four_v3)]
    assert [len(game.batch(np.arange(1)).legal[0, 0]) for game in games] == [9, 7]
    with pytest.raises(InputError, match="give its class or a factory"):
        find_game(Corridor())


@pytest.mark.slow
def test_functions_and_players_meet_on_workers_as_they_do_here(local_ray, tmp_path):
    def mirrored(observation, mask, rng):  # which only its code can take to a worker
        return len(mask) - 1 - mask[::-1].argmax()

    game = tictactoe_v3.env
    field = [mirrored, load("mcts:5", game), first, Last(find_game(game)), "random"]
    here = tournament(game, field, games=10, workers=0, home=tmp_path)
    there = tournament(game, field[:2], games=10, workers=1, home=tmp_path)
    assert {row.name for row in here.players} == {"first", "mirrored", "Last", "mcts:5", "random"}
    assert set(stored_games(there.folder)) < set(stored_games(here.folder))
    with pytest.raises(ServiceError, match="A worker cannot import 'tests"):
        tournament(game, field[2:4], games=2, workers=1, home=tmp_path)
    more = tournament(game, field, games=12, workers=0, out=here.folder, resume=True, home=tmp_path)
    assert more.games == 120

    games, standings = more.games_frame(), more.standings_frame()
    wins = games[games.result > 0].player.value_counts().to_dict()
    assert (len(games), wins) == (240, dict(zip(standings.name, standings.wins, strict=True)))
    assert "&lt;h1&gt;" in more._repr_html_()
    rated = rate([more.folder / "games.csv"])
    assert (set(rated.standings_frame().name), rated._repr_html_()) == (set(wins), None)


def test_players_of_one_name_are_refused_unless_a_mapping_names_them(tmp_path):
    pair = (lambda o, mask, rng: mask.argmax()), (lambda o, mask, rng: mask / mask.sum())
    options = {"games": 4, "workers": 0, "home": tmp_path}
    with pytest.raises(InputError, match="Two players are called 'lambda'"):
        tournament("forest", pair, **options)
    result = tournament("forest", {"a b": pair[0], "a_b": pair[1], "c": "random"}, **options)
    assert {row.name for row in result.players} == {"a b", "a_b", "c"}
    a, b = (load(f"python:{name}", "forest") for name in ("a b", "a_b"))
    assert a.checksum != b.checksum
    with pytest.raises(InputError, match="cannot play chess"):
        load(Last(find_game("forest")), "chess")
    with pytest.raises(InputError, match="was a Python object"):
        load("python:forgotten", "forest")


def test_namesakes_are_told_apart_across_settings_and_after_a_resume(tmp_path):
    def pick(observation, mask, rng, at):
        return np.flatnonzero(mask)[at]

    low, high = (functools.partial(pick, at=at) for at in (0, -1))
    with pytest.raises(InputError, match="Two players are called 'pick'"):
        train("forest", {"rating.anchors": [low], "phases": [{"baselines": {high: 0.2}}]})
    players = {0: load(low, "forest"), 1: load(high, "forest")}
    options = {"workers": 0, "home": tmp_path}
    whole = tournament("forest", players, games=8, **options)
    part = tournament("forest", players, games=4, **options)
    tournament("forest", players, games=8, out=part.folder, resume=True, **options)
    assert stored_games(part.folder) == stored_games(whole.folder)
    with pytest.raises(InputError, match="now has other weights or code"):
        tournament("forest", {0: high, 1: high}, games=8, out=part.folder, resume=True, **options)
    edits = (lambda o, m, r: max(m, key=lambda a: a)), (lambda o, m, r: max(m, key=lambda a: -a))
    assert len({load(edit, "forest").checksum for edit in edits}) == 2


@pytest.mark.parametrize("choose", [lambda _, turns: turns.rows * 0 + 99, lambda *_: 1 / 0])
def test_a_subclass_that_fails_is_named(tmp_path, choose):
    player = type("Mine", (Last,), {"choose": choose, "__module__": "mine"})(find_game("forest"))
    with pytest.raises(InputError, match=r"The player Mine (must return a legal|raised Zero)"):
        tournament("forest", [player, "random"], workers=0, home=tmp_path)


def test_probabilities_are_masked_and_make_a_measure_exact():
    (env := make("forest")).reset()
    env.step(3)
    assert load(uniform, "forest").probabilities(env) == pytest.approx((np.arange(16) != 3) / 15)
    measures, notes = grade_with_notes(load(uniform, KUHN))
    assert (measures["nash_conv"], notes) == (pytest.approx(11 / 12), [])

    player = load(lambda *_: [0.8, 0.2], KUHN)
    (env := make(KUHN)).reset()
    assert np.mean([player.act(env) for _ in range(500)]) == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([2.0, -1.0], "not probabilities"),
        ([0.2, 0.2], "add up to 1"),
        ([np.nan, 1], "not probabilities"),
        ([0.5, 0.25, 0.25], "a list of 2"),
        (1.0, "a whole number"),
        ("ab", "a whole number"),
    ],
)
def test_what_is_neither_an_action_nor_probabilities_is_a_failure(answer, message):
    (env := make(KUHN)).reset()
    with pytest.raises(InputError, match=message):
        load(lambda *_: answer, KUHN).act(env)


def test_a_run_takes_objects_and_its_progress_ends_on_its_result(local_ray, tmp_path):
    seen, settings = [], SHORT | {"steps": 2_000, "self_play.save_steps": 10**9}
    settings |= {"game": tictactoe_v3.env, "rating.anchors": ["random", first]}
    settings |= {"self_play.baselines": {uniform: 0.5}}
    result = train("ppo", settings, home=tmp_path, on_progress=seen.append)
    assert (seen[-1].elo, seen[-1].done, seen[-1].steps) == (result.elo, 1, result.steps)
    assert seen[-1].metrics.keys() == metrics(result).keys() - {"train/steps_per_second"}
    assert seen[0].metrics["train/entropy"] != seen[-1].metrics["train/entropy"]
    assert re.fullmatch(r"[\d,]+ steps  [\d,]+ steps/s  Elo -?\d+  0:00 left", str(seen[-1]))

    curves = result.curves_frame()
    assert (list(curves.step), curves.elo.iloc[-1]) == (
        [0, result.steps],
        pytest.approx(result.elo),
    )
    assert (
        {"first", "uniform"} < set(result.standings_frame().name) == {*result.games_frame().player}
    )
    assert result.metrics_frame()["league/elo"].dropna().iloc[-1] == result.elo


def test_the_example_enters_a_model_of_stable_baselines3(tmp_path, monkeypatch, capsys):
    if not importlib.util.find_spec("sb3_contrib"):
        pytest.skip("sb3-contrib is not installed; `make peers` installs it")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["stable_baselines.py", "128", "4"])
    runpy.run_path(str(EXAMPLES / "stable_baselines.py"), run_name="__main__")
    assert re.search(r"\d+ +sb3 ", capsys.readouterr().out)


@pytest.mark.slow
def test_the_notebook_goes_from_a_game_to_a_verdict(tmp_path, monkeypatch):
    notebook = nbformat.read(EXAMPLES / "nim.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    client = nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": tmp_path}}
    )
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data for output in outputs if "data" in output]
    bars = [data for data in shown if "<progress" in data.get("text/html", "")]
    assert all('value="1.000"' in bar["text/html"] for bar in bars)
    assert (len(bars), sum("<iframe" in data.get("text/html", "") for data in shown)) == (3, 1)
    assert any("image/png" in data for data in shown)
    assert all(word in outputs[-1].text for word in ("perfect", "attack"))
