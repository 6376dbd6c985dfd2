"""An exception, a hang or a crash in a user's code costs one game, and is shown with its cause."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from sparring.core.user_code import watchdog
from sparring.core.user_code.loading import _module
from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.league.store.database import Store
from sparring.players import load
from sparring.trainers import train
from sparring.trainers.run.checkpoint import Checkpoint
from support import flaky
from support.runs import SHORT, SHORT_WORDS, SPARRING, stored_games

FLAKY = flaky.__file__
ECHO, PLAYER = f"{FLAKY}:Echo", f"{FLAKY}:player"
GLITCH = r"raised RuntimeError: glitch \d+ \(flaky.py, line 15\)"
LEARNING = SHORT | {"ppo.learning_rate": 0.01, "ppo.gamma": 0.1}


def cup(folder, *players, game="forest", **options):
    options = {"games": 40, "workers": 0, "home": folder.parent, **options}
    return tournament(game, players, out=folder, **options)


def games_in(result):
    with Store(result.folder) as store:
        return list(store.games())


def forfeits(result):
    return [game for game in games_in(result) if game.ending.startswith("player error")]


def shown(caplog, pattern):
    return sum(bool(re.search(pattern, message)) for message in caplog.messages)


@pytest.mark.parametrize("game", ["forest", "betting"])
def test_a_player_forfeits_only_the_games_in_which_it_raises(game, tmp_path, caplog):
    sound = cup(tmp_path / "sound", "random", f"{PLAYER},fault=none", game=game)
    result = cup(tmp_path / "flaky", "random", PLAYER, game=game)
    lost = forfeits(result)
    assert result.games == 40 > len(lost) > 0
    for record, usual in zip(games_in(result), games_in(sound), strict=True):
        if record in lost:
            assert record.score == 2 * record.players.index(1) - 1
            assert record.moves == usual.moves[: len(record.moves)]
        else:
            assert record == usual
    assert shown(caplog, GLITCH) == 1
    assert re.search(GLITCH, " ".join(result.notes))


def test_a_hang_costs_the_games_that_an_exception_would(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(watchdog, "WARNING_SECONDS", 0.25)
    watchdog._watchdog().warned.clear()
    raised = cup(tmp_path / "raised", "random", PLAYER, games=20)
    hung = cup(tmp_path / "hung", "random", f"{PLAYER},fault=hang", games=20, timeout=1)
    assert [game[:4] for game in games_in(hung)] == [game[:4] for game in games_in(raised)]
    assert forfeits(hung)[0].ending.endswith("timed out after 1 s (flaky.py, line 17).")
    assert shown(caplog, r"flaky.py:player has not returned .* \(flaky.py, line 17\)") == 1


@pytest.mark.slow
def test_a_crash_on_a_worker_costs_the_games_that_an_exception_would(local_ray, tmp_path, capfd):
    raised = cup(tmp_path / "raised", "random", PLAYER, games=20)
    crashed = cup(tmp_path / "crashed", "random", f"{PLAYER},fault=crash", games=20, workers=1)
    assert [game[:4] for game in games_in(crashed)] == [game[:4] for game in games_in(raised)]
    assert forfeits(crashed)[0].ending.endswith("flaky.py:player crashed its worker process.")
    assert "raylet" not in "".join(capfd.readouterr())


def test_a_player_that_always_fails_is_refused_and_can_be_mended(tmp_path):
    file = Path(shutil.copy(FLAKY, tmp_path))
    with pytest.raises(InputError, match=rf"{GLITCH}. All of the first 40 games"):
        cup(tmp_path / "cup", "random", f"{file}:player,chance=1")
    mend(file)
    assert not forfeits(cup(tmp_path / "cup", "random", f"{file}:player,chance=1", resume=True))


def mend(file):
    file.write_text(file.read_text().replace('fault == "raise"', "False"))
    _module.cache_clear()  # as in a new process


def test_a_mended_player_has_only_its_own_games_played_again(tmp_path):
    file = Path(shutil.copy(FLAKY, tmp_path))
    field = "mcts:2", "random", f"{file}:player"
    assert forfeits(cup(tmp_path / "cup", *field))
    mend(file)
    counts = []
    result = cup(tmp_path / "cup", *field, resume=True, on_progress=lambda n, *_: counts.append(n))
    assert (counts[0], counts[-1], forfeits(result)) == (40, 120, [])
    assert stored_games(result.folder) == stored_games(cup(tmp_path / "fresh", *field).folder)


def test_a_changed_player_that_never_failed_is_replaced_only_on_request(tmp_path):
    file = Path(shutil.copy(FLAKY, tmp_path))
    field = "random", f"{file}:player,chance=0,name=mine"
    before = stored_games(cup(tmp_path / "cup", *field).folder)
    file.write_text(file.read_text().replace("rng.choice(", "max("))
    _module.cache_clear()
    with pytest.raises(InputError, match="--replace mine"):
        cup(tmp_path / "cup", *field, resume=True)
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        cup(tmp_path / "cup", *field, resume=True, replace=["mien"])
    assert stored_games(tmp_path / "cup") == before
    assert (
        stored_games(cup(tmp_path / "cup", *field, resume=True, replace=["mine"]).folder) != before
    )


def test_games_in_which_the_environment_fails_are_left_out_until_a_resume_can_play_them(tmp_path):
    switch = tmp_path / "switch"
    game = f"{ECHO},switch={switch}"
    options = {"game": game, "games": 200, "on_progress": lambda n, *_: n and switch.touch()}
    stopped = cup(tmp_path / "cup", "random", **options)
    assert 80 < stopped.games < 100
    assert re.search(f"{200 - stopped.games} games were left out.*{GLITCH}", stopped.notes[0])

    switch.unlink()
    resumed = cup(tmp_path / "cup", "random", game=game, games=200, resume=True)
    sound = games_in(cup(tmp_path / "sound", "random", game=f"{ECHO},fault=none", games=200))
    assert games_in(resumed) == [record for record in sound if record.seed % 2**31 % 20]
    assert resumed.notes[0].startswith(f"{200 - resumed.games} games were left out")


def test_a_single_player_that_fails_gets_no_score_for_that_game():
    metrics = evaluate(load(PLAYER, f"{ECHO},fault=none"), games=200)
    assert metrics["mean_steps"] == 5
    assert re.search(rf"left out.*: \d+\. The player .* {GLITCH}", metrics["notes"][0])


def test_a_search_drops_the_simulations_that_fail(tmp_path, caplog):
    file = Path(shutil.copy(FLAKY, tmp_path))
    rare = "self.steps == 4 and self.np_random.random() < 0.02"
    file.write_text(re.sub(r"self.steps == 3 and .*:", f"{rare}:", file.read_text()))
    assert evaluate(load("mcts:40", f"{file}:Echo"), games=10)["mean_score"] > 4
    assert shown(caplog, "drops such simulations") == 1


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_training_goes_on_through_exceptions(workers, trained, home, caplog):
    result = train("ppo", LEARNING | {"game": ECHO, "workers": workers}, home=home)
    assert result.low > 4.5
    assert shown(caplog, f"{GLITCH}. Such games start anew") == 1
    (failed,) = re.findall(r"started anew: (\d+)", " ".join(result.notes))
    assert int(failed) / (int(failed) + result.games) == pytest.approx(1 / 20, rel=0.3)


def test_training_goes_on_through_the_exceptions_of_a_baseline(trained, home):
    result = train("forest", SHORT | {"self_play.baselines": {PLAYER: 0.5}}, home=home)
    assert result.steps >= SHORT["steps"]
    assert re.search(f"started anew: .*{GLITCH}", " ".join(result.notes))


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_constant_failure_stops_the_run_and_loses_no_step(workers, trained, home, tmp_path):
    switch, steps = tmp_path / "switch", []
    changes = {"game": f"{ECHO},switch={switch}", "self_play.save_steps": 10**6, "workers": workers}

    def break_it(progress):
        steps.append(progress.steps)
        if len(steps) == 2:
            switch.touch()

    with pytest.raises(
        InputError, match=rf"{GLITCH}. The last \d+ games have all failed.\n.*saved"
    ):
        train("ppo", SHORT | changes, home=home, on_progress=break_it)
    assert Checkpoint.read(home / "ppo").steps == steps[-1] > 0
    switch.unlink()
    assert train("ppo", {"workers": 0}, resume=True, home=home).steps >= SHORT["steps"]


@pytest.mark.slow
def test_training_goes_on_through_crashes_of_a_runner(trained, home, tmp_path, caplog):
    file = Path(shutil.copy(FLAKY, tmp_path))
    file.write_text(file.read_text().replace("os._exit(1)", "os.remove(SWITCH), os._exit(1)"))
    file.write_text(f"SWITCH = {str(switch := tmp_path / 'switch')!r}\n{file.read_text()}")
    game, crashes = f"{file}:Echo,fault=crash,odds={2**40},switch={switch}", [None, None]

    def crash_twice(_):
        if crashes:
            crashes.pop()
            switch.touch()

    changes = {"game": game, "workers": 1, "steps": 5_000, "self_play.save_steps": 10**6}
    result = train("ppo", SHORT | changes, home=home, on_progress=crash_twice)
    assert result.steps >= 5_000
    assert "Times that a runner died or was cut off: 2." in result.notes
    assert shown(caplog, "A runner died or was cut off while it played .*flaky.py:Echo") == 1


@pytest.mark.slow
def test_a_hang_on_a_runner_is_named_and_a_second_ctrl_c_stops_the_command(home, tmp_path):
    words = [*SHORT_WORDS[2:], "steps=1e9", "self_play.save_steps=1e9", "--workers", "1"]
    game = f"game={ECHO},fault=hang,odds={2**40},switch={tmp_path / 'switch'}"
    words = [word for word in words if word != "self_play.save_steps=3000"]
    command = [*SPARRING, "train", "ppo", game, *words, "--home", home]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("steps/s" in line for line in process.stderr)
            (tmp_path / "switch").touch()
            assert "(flaky.py, line 17)" in next(x for x in process.stderr if "not returned" in x)
            process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_what_a_c_library_prints_stays_out_of_the_json():
    words = "evaluate", f"{ECHO},fault=print", "random", "--games", "100", "--json"
    done = subprocess.run([*SPARRING, *words], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["mean_steps"] == 5
    assert "hello from C" in done.stderr
