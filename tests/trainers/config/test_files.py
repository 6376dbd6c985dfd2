"""Tests of reading YAML configs and overrides, and of the errors for bad ones."""

import re
from pathlib import Path

import pytest

from sparring.envs import InputError
from sparring.trainers.config.files import read_config, read_overrides
from sparring.trainers.config.schedule import Elapsed, value_at
from sparring.trainers.config.schema import flatten, resolve

TEXT = "# café\ngame: forest\ntime: 2m\nppo:\n  learning_rate: 1e-3\n"


def settings(*overrides):
    return resolve(read_config("forest") | read_overrides(overrides))


def test_overrides_change_only_what_they_name():
    changed = settings("ppo.clip=1e-1", "network.hidden=[8, 4]", "self_play.baselines.mcts:5=0.1")
    assert (changed.ppo.clip, changed.network.hidden) == (0.1, (8, 4))
    assert changed.ppo.entropy == settings().ppo.entropy != resolve({"game": "forest"}).ppo.entropy
    assert changed.self_play.baselines == {**settings().self_play.baselines, "mcts:5": 0.1}
    assert settings("self_play.baselines={}").self_play.baselines == {}


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("time=90s", 90),
        ("time=10m", 600),
        ("time=1h30m", 5400),
        ("time=0.5", 0.5),
        ("steps=1e6", 1_000_000),
        ("steps=1_000", 1_000),
        ("seed=010", 10),
        ("game=2048", "2048"),
    ],
)
def test_values_are_read_as_people_write_them(override, value):
    assert getattr(settings(override), override.partition("=")[0]) == value


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ppo.entrpy=1", "Did you mean 'ppo.entropy'"),
        ("entropy=1", "Did you mean 'ppo.entropy'"),
        ("pop.entropy=1", "Did you mean 'ppo"),
        ("ppo.entropy=-1", "at least 0"),
        ("ppo.entropy=.nan", "finite"),
        ("ppo.epochs=yes", "ppo.epochs"),
        ("ppo.minibatch_size=1000000", "at most batch_size"),
        ("ppo=3", "section"),
        ("time.limit=3", "time is set to"),
        ("time=soon", "such as 90s"),
        ("time=1:30", "such as 90s"),
        ("time=0s", "greater than 0"),
        ("self_play.baselines={random: 0.6, table: 0.6}", "more than 1"),
        ("network.hidden=[1", "Cannot read the value of network.hidden"),
        ("ppo.learning_rate={0: 0.1, 2: 0}", "shares of the run"),
        ("dqn.epsilon={0: 2}", "at most 1"),
        ("network=cnov", "Did you mean 'conv'"),
        ("network=mine.py", "file.py:name"),
        ("phases=[{}, {steps: 1}]", "but the last needs"),
        ("phases=[{stpes: 1}]", "Did you mean 'phases.steps'"),
        ("entropy", "key=value"),
    ],
)
def test_a_bad_override_is_explained(override, message):
    with pytest.raises(InputError, match=message):
        settings(override)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_an_editor_saved_it(encoding, tmp_path):
    (tmp_path / "mine.yaml").write_text(TEXT, encoding, newline="\r\n")
    read = resolve(read_config(str(tmp_path / "mine.yaml")))
    assert (read.game, read.time, read.ppo.learning_rate) == ("forest", 120, 0.001)


@pytest.mark.parametrize(
    ("remark", "encoding"),
    [("короткий запуск", "cp1251"), ("šťastný běh", "cp1250"), ("短いテスト、実行", "shift_jis")],
)
@pytest.mark.parametrize("padding", ["", " "])
def test_a_comment_may_be_in_any_code_page(remark, encoding, padding, tmp_path, caplog):
    (tmp_path / "mine.yaml").write_text(f"# {remark}{padding}\ngame: forest\n", encoding)
    assert (read_config(str(tmp_path / "mine.yaml")), caplog.text) == ({"game": "forest"}, "")


def test_a_value_whose_encoding_is_guessed_is_shown(tmp_path, caplog):
    (path := tmp_path / "mine.yaml").write_text("game: игра.py:Env\n", "cp1251")
    assert (read_config(str(path), "cp1251"), caplog.text) == ({"game": "игра.py:Env"}, "")
    read_config(str(path))
    assert "was read as cp1252, which gives: èãðà.py:Env." in caplog.text


def test_no_break_spaces_are_spaces_except_within_a_value(tmp_path):
    text = "game: 'a~-~b'\nsteps:~5~\nppo:\n~~clip: 0.1~# small\ndevice: c~d\n"
    (tmp_path / "mine.yaml").write_text(text.replace("~", "\xa0"), "utf-8")
    assert read_config(str(tmp_path / "mine.yaml")) == {
        "game": "a\xa0-\xa0b",
        "steps": 5,
        "ppo.clip": 0.1,
        "device": "c\xa0d",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a config"),
        ("- game", "not a config"),
        ("time: 1m", "'game' is required"),
        (TEXT + "game: forest\n", "line 6: 'game' is set twice"),
        ("game: forest\nppo:\n\tclip: 1\n", "line 3: indent with spaces"),
        ("game:forest\ntime: 1m\n", "line 1: write 'game: ', with a colon and then a space"),
        ("game: forest\nsteps = 5\ntime: 1m\n", "line 2: write 'steps: '"),
        ("self_play:\n  baselines:\n    mcts:5: 0.1\n  a: [\n", "line 5: expected"),
        ("game: !!python/object/apply:os.getcwd []\n", "line 1"),
        ("a: &a [1]\nb: [*a, *a]\n", "aliases"),
        pytest.param("[" * 50_000, "not plain YAML", id="deep"),
        pytest.param("#" * 200_000, "too large", id="large"),
    ],
)
def test_a_bad_file_is_explained(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve(read_config(str(tmp_path / "bad.yaml")))


def test_a_schedule_runs_straight_between_its_points():
    schedule = settings("ppo.entropy={1: 0, 0.5: 4}").ppo.entropy
    assert [value_at(schedule, Elapsed(share)) for share in (0, 0.5, 0.75, 1)] == [4, 4, 2, 0]
    assert value_at(settings("ppo.entropy=3").ppo.entropy, Elapsed(0.5)) == 3
    by_steps = settings("ppo.entropy=[[0, 4], [100, 0]]").ppo.entropy
    assert [value_at(by_steps, Elapsed(0.9, steps)) for steps in (0, 25, 500)] == [4, 3, 0]


@pytest.mark.parametrize("config", ["2048", "chess-nnue"])
def test_bf16_is_refused_where_it_has_no_layers_to_speed_up(config):
    with pytest.raises(InputError, match="gains nothing from bf16"):
        resolve(read_config(config) | {"bf16": True})


def test_naming_a_network_keeps_its_other_settings():
    network = resolve(read_config("forest") | read_overrides(["network=conv"])).network
    assert (network.kind, network.hidden) == ("conv", (128, 128))


def test_an_override_reaches_into_one_phase():
    phases = resolve(read_config("betting-dqn") | read_overrides(["phases.1.games=7"])).phases
    assert [phase.games for phase in phases] == [50_000, 7]
    assert phases[1].baselines == {"random-split": 1}
    deeper = read_overrides(["phases.0.options.chips=8", "phases.0.baselines.a.py:f=0.5"])
    (phase,) = resolve(read_config("betting") | deeper).phases
    assert (phase.options.keys(), phase.baselines) == ({"random_starts", "chips"}, {"a.py:f": 0.5})


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[3] / "docs" / "settings.md").read_text()
    table = manual[: manual.index("## Phases")]
    rows = re.findall(r"^\| `([\w.]+)` \| `(.+?)` \|", table, re.MULTILINE)
    listed = read_overrides(["game=forest", *(f"{key}={default}" for key, default in rows)])
    defaults = resolve({"game": "forest"})
    assert listed.keys() == flatten(defaults.model_dump()).keys()
    assert resolve(listed) == defaults
