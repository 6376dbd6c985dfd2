"""Which runs a comparison pools as seeds, and what it says of them."""

import re

import pytest
import yaml

from sparring.envs import InputError
from sparring.league.analysis.joint_fit import JointFit
from sparring.league.report import write_comparison
from sparring.league.report.comparison.page import _verdict
from sparring.league.report.comparison.seed_groups import differences, seed_groups
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.self_play.clock import Clock, Spent
from support.leagues import add_match, add_scores, entrant, made_up


@pytest.fixture
def run(tmp_path):
    def make(name, seed, steps=1000, seconds=10.0, wins=60, game="chess", old=False, **changes):
        """Return a made-up run. `changes` are to its settings, with `limit` for steps."""
        config = {"seed": seed, "time": None, "steps": changes.pop("limit", 1000), "workers": 0}
        config |= changes
        entropy = config.pop("entropy", 0.1)
        settings = {"seed": seed, "recipe": str(entropy)}
        settings |= {} if old else {"config": config | {"ppo.entropy": entropy}}
        store = made_up(tmp_path / name, game, ["random"], [0, steps], **settings)
        if old:
            text = yaml.safe_dump(config | {"ppo": {"entropy": entropy}})
            (store.folder / "config.yaml").write_text(text)
        clock = Clock(Spent(steps, 0, seconds))
        Checkpoint(clock, run_id=name, settings={}, recipe={}, players={}).write(store.folder)
        for player, won in ((1, 50), (2, wins)):
            if store.game.seats == 1:
                add_scores(store, player, {n: won + n for n in range(5)})
            else:
                add_match(store, (player, 0), won, 0, 100 - won)
        return store

    return make


def groups(*stores):
    return seed_groups(JointFit(stores, 0, None, None))


def names(*stores):
    return sorted(group.name for group in groups(*stores))


def test_runs_of_another_length_are_no_seeds(run):
    seeds = run("a-seed0", 0), run("a-seed1", 1, steps=1200)  # the last iteration overshoots
    assert names(*seeds, run("long", 2, steps=5000, limit=5000)) == ["a (2 seeds)", "long"]
    assert names(*seeds, run("cut", 3, steps=600)) == ["a (2 seeds)", "cut"]


def test_seeds_on_a_clock_may_differ_in_steps_but_not_in_time(run):
    timed = {"limit": None, "time": 10.0}
    seeds = run("a-seed0", 0, **timed), run("a-seed1", 1, steps=1900, seconds=12, **timed)
    assert names(*seeds, run("cut", 2, seconds=6, **timed)) == ["a (2 seeds)", "cut"]


def test_a_group_never_takes_the_name_of_another_config(run):
    short, long = run("short-seed0", 0), run("long-seed1", 1, steps=5000, limit=5000)
    assert names(short, long) == ["long-seed1", "short-seed0"]
    runs = run("lr1", 4), run("lr2", 5), run("lr", 6, entropy=0.3)
    assert names(*runs) == ["lr", "lr1 and lr2 (2 seeds)"]
    assert names(short, runs[0]) == ["lr1 and short-seed0 (2 seeds)"]


def test_two_sets_with_the_same_seeds_stay_apart_in_any_order(run):
    runs = run("a-seed0", 0), run("b-seed1", 1), run("b-seed0", 0), run("a-seed1", 1)
    assert names(*runs) == ["a (2 seeds)", "b (2 seeds)"]


def test_the_page_says_which_settings_differ_also_for_runs_of_release_0_1(run, tmp_path):
    runs = (
        run("a-seed0", 0, old=True),
        run("a-seed1", 1),
        run("b", 2, wins=90, entropy=0.3, workers=4),
    )
    assert differences(groups(*runs)) == {"ppo.entropy": ["0.3", "0.1"], "workers": ["4", "0"]}
    html = write_comparison(runs, tmp_path, 0).read_text()
    assert re.findall('data-label="ppo.entropy">(.*?)<', html) == ["0.3", "0.1"]
    assert "b ends ahead of a (2 seeds)" in html
    assert "Their latest snapshots did not meet." in html
    (runs[0].folder / "config.yaml").unlink()
    assert "some runs are not recorded" in write_comparison(runs, tmp_path, 0).read_text()


def test_no_run_ends_ahead_of_one_that_beat_it(run):
    one, other = run("a", 0, wins=97), run("b", 0, wins=40)
    other.add_player(entrant("a@1000"))  # as an anchor
    add_match(other, (2, 3), 6, 0, 4)
    joint = JointFit([one, other], 0, None, None)
    first, _, games, _ = _verdict(joint, seed_groups(joint))
    assert first == "The ratings of a and b disagree with the games between them."
    assert games == "Between their latest snapshots, a won 4, drew 0, lost 6."


def test_a_comparison_shows_the_notes_of_its_runs(run, tmp_path):
    runs = run("a", 0), run("b", 1, wins=100)
    assert "In b: b@1000 won every game" in write_comparison(runs, tmp_path, 0).read_text()


def test_scores_under_different_limits_are_not_ranked(run, tmp_path):
    runs = run("a", 0, game="tetris:time_limit=50"), run("b", 0, wins=900, game="tetris")
    html = write_comparison(runs, tmp_path, 0).read_text()
    assert "These runs cannot be ranked" in html
    assert "different variants: tetris:time_limit=50 and tetris." in html


def test_runs_under_different_rules_are_refused_though_the_first_cannot_tell(run, monkeypatch):
    runs = run("old", 0), run("a", 1), run("b", 2)
    known = {id(runs[1].game), id(runs[2].game)}
    monkeypatch.setattr(type(runs[0].game), "rules_differ", lambda *two: {*map(id, two)} == known)
    with pytest.raises(InputError, match="rules of chess changed between a and b"):
        JointFit(runs, 0, None, None)
