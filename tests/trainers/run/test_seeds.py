"""Tests of training with several seeds, and of the reports that compare runs."""

import contextlib
import os
import re
import shutil
import signal

import pytest

from sparring.envs import InputError
from sparring.infra.errors import ServiceError
from sparring.league import compare, tournament
from sparring.league.analysis.joint_fit import JointFit
from sparring.league.report import write_comparison
from sparring.league.store.database import Store
from sparring.trainers import train, train_seeds
from sparring.trainers.run.checkpoint import Checkpoint
from support.manual import STONES
from support.runs import SHORT, stored_games

BRIEF = SHORT | {"steps": 4_000}


@pytest.fixture
def stores():
    with contextlib.ExitStack() as stack:
        yield lambda home, *names: [stack.enter_context(Store(home / name)) for name in names]


@pytest.fixture(scope="module")
def seeded(trained, tmp_path_factory):
    home = shutil.copytree(trained.report.parent.parent, tmp_path_factory.mktemp("seeds") / "home")
    return home, train_seeds("forest", BRIEF, seeds=2, seed=5, run_id="f", home=home)


def test_each_seed_is_a_run_and_one_page_has_their_band(seeded):
    home, result = seeded
    assert [run.run_id for run in result.runs] == ["f-seed5", "f-seed6"]
    assert stored_games(home / "f-seed5") != stored_games(home / "f-seed6")
    assert result.steps == sum(run.steps for run in result.runs)
    assert "On average, f (2 seeds) ends at" in result.report.read_text()
    with pytest.raises(InputError, match="'f-seed5' exists"):
        train_seeds("forest", BRIEF, seeds=2, seed=4, run_id="f", home=home)
    assert not (home / "f-seed4").exists()
    again = train_seeds("forest", BRIEF, seeds=2, seed=5, run_id="f", home=home, auto_resume=True)
    assert (again.steps, again.mlflow_run_id) == (result.steps, result.mlflow_run_id)


def test_runs_share_one_scale_through_their_anchors_and_games_across(seeded, stores):
    runs = stores(seeded[0], "short", "f-seed5", "f-seed6")
    loose, tied = (JointFit(runs, games, None, None) for games in (0, 100))
    assert tied.strengths["random"] == (0, 0, 0)
    assert (loose.games_across, tied.games_across > 0) == (0, True)

    def margin(joint):
        gap = joint.fit.gap(*(joint.fit.names.index(run.latest) for run in joint.runs[1:]))
        return gap.high - gap.elo

    assert margin(tied) < margin(loose) * 0.8


def test_another_config_or_the_same_seed_is_drawn_apart(seeded, stores, home):
    shutil.copytree(seeded[0] / "f-seed5", home / "f-seed5")  # the same name, in another home
    train("forest", BRIEF | {"ppo.entropy": 0}, run_id="other", seed=9, home=home)
    runs = stores(seeded[0], "f-seed5", "f-seed6") + stores(home, "f-seed5", "other")
    html = write_comparison(runs, home).read_text()
    assert html.count('<li style="--colour') == 3 * 2  # in each of two charts
    assert "not their configs" in html


def test_a_resume_finishes_the_seeds_with_the_settings_of_the_first(home):
    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)

    shutil.copytree(home / "short", home / "2048-ppo-seed1")  # which must not pass for a new one
    with pytest.raises(InputError, match="Did you mean"):
        train_seeds("2048-ppo", ["ppo.entrpy=1"], seeds=2, force=True, home=home)
    with pytest.raises(ServiceError, match="cores"):
        train_seeds("2048-ppo", seeds=2, force=True, workers=200, home=home)
    assert stored_games(home / "2048-ppo-seed1")
    options = {"seeds": 2, "force": True, "home": home, "on_progress": interrupt}
    stopped = train_seeds("2048-ppo", BRIEF, **options)
    assert (stopped.interrupted, len(stopped.runs)) == (True, 1)
    result = train_seeds("2048-ppo", seeds=2, resume=True, home=home)
    first, second = (Checkpoint.read(home / run.run_id).settings for run in result.runs)
    assert second == first | {"seed": 1}
    assert "Mean score over training" in result.report.read_text()


def test_what_cannot_be_compared_is_refused(home, stores):
    train("betting", BRIEF | {"steps": 1}, home=home)
    tournament("forest", ["table", "random"], games=2, workers=0, out=home / "match")
    for other, message in (("betting", "of one game"), ("short", "twice"), ("match", "only runs")):
        with pytest.raises(InputError, match=message):
            write_comparison(stores(home, "short", other), home)


@pytest.mark.slow
def test_runs_of_a_users_game_meet_once_it_is_named(tmp_path, local_ray):
    (tmp_path / "stones.py").write_text(STONES)
    game = f"{tmp_path}/stones.py:Stones"
    for name, steps in (("long", 30_000), ("brief", 1_000)):
        changes = SHORT | {"game": game, "steps": steps, "rating.games": 2, "rating.peers": 0}
        changes |= {"sample": True, "ppo.learning_rate": 0.01}
        train("ppo", changes, run_id=name, home=tmp_path)
    apart = compare(["brief", "long"], home=tmp_path).verdict
    assert f"add --game {game}" in apart
    assert "too close to call" not in apart
    met = compare(["brief", "long"], game=game, home=tmp_path)
    assert met.verdict.startswith("long ends nearest to perfect play")
    assert re.search("long (ends ahead of|beats) brief", met.verdict)
    record = re.search(r"won (\d+), drew (\d+), lost (\d+)", met.verdict)
    assert sum(map(int, record.groups())) == 400
    with pytest.raises(InputError, match="forest is not the game that brief was trained on"):
        compare(["brief", "long"], game="forest", home=tmp_path)
