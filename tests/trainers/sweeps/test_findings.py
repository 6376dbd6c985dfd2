"""What is said of a sweep whose scores are made up, and so have known causes."""

import numpy as np
import pytest
import yaml

from sparring.envs import InputError
from sparring.league.report.sweep_page import write_sweep_page
from sparring.league.sweeps import importance
from sparring.league.sweeps.record import Finalist, Stage, SweepRecord
from sparring.league.sweeps.verdict import verdict
from sparring.trainers.config.files import read_config
from sparring.trainers.run.launch import Mode
from sparring.trainers.sweeps.design import design_of, draw_trials, read_space
from sparring.trainers.sweeps.final import write_config
from sparring.trainers.sweeps.folders import earlier_record

RATE, CLIP, WAY = "ppo.learning_rate", "ppo.clip", "self_play.matchmaking"
SPACE = {RATE: "loguniform(1e-5,1e-1)", CLIP: "uniform(0.1,0.4)", WAY: "choice(uniform,pfsp,nash)"}


def finished(score, trials=12, scheduler="none", space=SPACE):
    config = read_config("forest")
    design = design_of(config, read_space(space)[1], trials, 1, scheduler, None, [], 10)
    trials, controls = draw_trials(design, "s")
    for run in [*trials, *controls]:
        run.status, value = "finished", score(run.overrides) if run.overrides else 0
        run.stages = [Stage(step=100, score=value, overrides=run.overrides)]
    fields = {"game": "forest", "yardstick": "Score", "is_exact": False, "is_finished": True}
    return SweepRecord(design=design, sign=1, trials=trials, controls=controls, **fields)


def test_a_setting_whose_best_value_lies_between_its_ends_is_found():
    rng = np.random.default_rng(0)
    record = finished(lambda o: rng.normal(0, 0.3) - (np.log10(o[RATE]) + 3) ** 2, trials=30)
    first, *others = importance.importances(record)
    low, high = map(float, first.best.split(" to "))
    assert (first.key, first.is_clear, first.share > 0.6, low < 1e-3 < high) == (RATE, *[True] * 3)
    assert not any(row.is_clear for row in others)


def test_a_choice_is_found_with_its_best_value_whichever_way_the_score_runs():
    record = finished(lambda o: (o[WAY] != "pfsp") + o[CLIP] / 1e3, trials=30)
    record.sign = -1
    row = next(row for row in importance.importances(record) if row.key == WAY)
    assert (row.is_clear, row.best, record.winner.overrides[WAY]) == (True, "pfsp", "pfsp")


def test_noise_passes_for_a_cause_in_one_sweep_of_twenty(monkeypatch):
    monkeypatch.setattr(importance, "PERMUTATIONS", 599)
    record, rng, alarms = finished(lambda _: 0), np.random.default_rng(0), 0
    for _ in range(400):
        for trial in record.trials:
            trial.stages[0].score = rng.normal()
        alarms += any(row.is_clear for row in importance.importances(record))
    assert 8 <= alarms <= 30


@pytest.mark.parametrize(("score", "trials"), [(lambda o: o[RATE], 3), (lambda _: 1, 12)])
def test_too_few_trials_or_equal_scores_tell_nothing(score, trials):
    record = finished(score, trials)
    found = importance.importances(record)
    assert {row.share for row in found} == {None}
    assert "cannot tell" in list(verdict(record, found))[-1]


@pytest.mark.parametrize(
    ("control", "words"),
    [(-100, "clearly ahead of"), (0, "not clearly different from"), (100, "clearly behind")],
)
def test_the_final_picks_the_winner_and_sets_it_against_the_control(control, words):
    record = finished(lambda o: o[RATE])
    first, second, *_ = record.ranked()
    elos = {second.run_id: 10, first.run_id: -10, "s-control1": control}
    rows = (Finalist(run_id=name, figure=e, low=e - 30, high=e + 30) for name, e in elos.items())
    record.final = sorted(rows, key=lambda row: -row.figure)
    assert record.winner is second
    assert f"it is {words} the one run" in " ".join(verdict(record, []))
    record.is_exact = True
    assert record.winner is first


def test_an_exact_score_is_set_against_the_controls_whatever_the_stages():
    record = finished(lambda _: 0.9, scheduler="asha")
    record.is_exact, record.sign = True, -1
    record.winner.stages *= 3
    assert "no better than the one run" in " ".join(verdict(record, []))
    record.controls[0].stages[0].score = 1
    assert "is ahead of the one run" in " ".join(verdict(record, []))


@pytest.mark.parametrize(
    ("scheduler", "opponents", "survives", "retried"),
    [
        ("asha", [], True, {"s-01", "s-control1"}),
        ("asha", ["random"], True, {"s-01"}),
        ("pbt", ["random"], True, set()),
        ("pbt", ["random"], False, {"s-01", "s-02", "s-control1"}),
    ],
)
def test_a_resume_retries_the_failures_that_it_fairly_can(
    tmp_path, scheduler, opponents, survives, retried
):
    record = finished(lambda _: 0, 2, scheduler)
    record.opponents = opponents
    for run in record.runs[: 3 - survives]:
        run.status, run.stages = "failed", []
    (folder := tmp_path / "s").mkdir()
    record.write(folder)
    resumed = earlier_record(folder, record, Mode.of(True, False, False))
    assert {run.run_id for run in resumed.runs if run.status == "unfinished"} == retried


def test_the_config_of_a_population_follows_the_winners_lineage(tmp_path):
    record = finished(lambda _: 0, trials=2, scheduler="pbt")
    donor, heir = record.trials
    later = {RATE: 0.005, CLIP: 0.33, WAY: "nash"}
    heir.stages.append(Stage(step=200, score=1, overrides=later, donor=donor.run_id))
    assert [name for name, _ in record.lineage(heir)] == ["s-01", "s-02"]
    written = yaml.safe_load(write_config(record, record.winner, tmp_path).read_text())
    assert written["ppo"]["learning_rate"] == {0.25: donor.overrides[RATE], 0.75: 0.005}
    assert (written["ppo"]["clip"], written["self_play"]["matchmaking"]) == (0.33, "nash")
    assert "How the winner was trained" in write_sweep_page(record, tmp_path).report.read_text()


def test_users_text_stays_text_and_a_record_names_only_its_own_runs(tmp_path):
    record = finished(lambda _: 0, 4, space={"init_from": "choice('<script>$x_$', b)"})
    record.trials[0].status, record.trials[0].error = "failed", "<img src=x>"
    page = write_sweep_page(record, tmp_path).report.read_text()
    assert (page.count("<script"), "<img" in page, "&lt;img" in page) == (1, False, True)
    record.trials[1].run_id = "../other"
    record.write(tmp_path)
    with pytest.raises(InputError, match="cannot be one of its runs"):
        SweepRecord.read(tmp_path)
