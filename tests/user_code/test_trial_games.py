"""What the trial games of a user's environment catch, and what they say of the rest."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from sparring.envs import InputError, make
from sparring.envs.registry import find_game, stored_game
from sparring.envs.wrappers.game import _warn_of_edit
from sparring.envs.wrappers.trials import env_trials
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.snapshots.snapshot import Snapshot
from support import quirks
from support.positions import batch_after, turns_of
from support.runs import untrained

QUIRKS = quirks.__file__


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    """No test depends on the clock: there are no further trials, unless a test waits for all."""
    monkeypatch.setattr(env_trials, "FURTHER_SECONDS", 0)
    monkeypatch.setattr(env_trials, "SLOW_STEP_SECONDS", 0)
    monkeypatch.setattr(env_trials, "GRACE_SECONDS", 100)


@pytest.fixture
def all_trials(few_trials, monkeypatch):
    monkeypatch.setattr(env_trials, "FURTHER_SECONDS", 100)
    monkeypatch.setattr(env_trials, "SLOW_STEP_SECONDS", 100)


@pytest.fixture
def edited(tmp_path):
    """Return a function that gives the stored record of a game, after an edit to its file."""
    numbers = itertools.count()

    def edited(name, old="", new=""):
        code, folder = Path(QUIRKS).read_text(), tmp_path / str(next(numbers))
        assert old in code
        folder.mkdir()
        (folder / "quirks.py").write_text(code.replace(old, new))
        game = find_game(f"{folder}/quirks.py:{name}")
        (folder / "quirks.py").unlink()
        return stored_game(game.name, json.loads(json.dumps(game.options)))

    return edited


def mean_score(spec):
    return evaluate(load("random", f"{QUIRKS}:{spec}"), games=10)["mean_score"]


@pytest.mark.parametrize(
    "spec",
    [
        "Maskable",
        "wrapped",
        "Switches",
        "Switches,ragged=true",
        "Switches,sizes=[2,2,3]",
        "Switches,sizes=[2,2],sparring_mask=parts",
    ],
)
def test_masks_from_a_method_or_laid_end_to_end_are_read(spec):
    assert (mean_score(spec), find_game(f"{QUIRKS}:{spec}").notes) == (6, [])


def test_a_copy_asks_its_own_environment_for_the_mask():
    (driver,) = batch_after(f"{QUIRKS}:wrapped").drivers
    (clone := driver.clone()).step({0: 0})
    assert [each.observations[0].legal.tolist() for each in (driver, clone)] == [
        [0, 4, 8],
        [1, 5, 9],
    ]


@pytest.mark.parametrize(
    ("name", "legal", "other", "other_legal"),
    [("Switches", [0, 1, 2], "parts", [0, 2]), ("Maskable", [0, 2], "joint", [0, 1, 2])],
)
def test_a_mask_that_fits_both_layouts_is_noted_with_the_option(name, legal, other, other_legal):
    game = find_game(f"{QUIRKS}:{name},sizes=[2,2]")
    assert turns_of(batch_after(game)).legal.tolist() == [legal]
    assert game.notes[0].endswith(f"sparring_mask={other}.")
    varied = find_game(game.varied({"sparring_mask": other}).spec)
    assert (turns_of(batch_after(varied)).legal.tolist(), varied.notes) == ([other_legal], [])
    with pytest.raises(InputError, match="Did you mean 'parts'"):
        game.varied({"sparring_mask": "part"})


@pytest.mark.parametrize("pays", ["rewards", "last", '"dead step"'])
@pytest.mark.parametrize("moves", [[0, 2], [2, 1], [1, 1]])
def test_a_reward_counts_once_whichever_way_it_is_paid(pays, moves):
    batch = batch_after(f"{QUIRKS}:Duel,pays={pays}", moves)
    assert (batch.drivers[0].returns, batch.game.notes) == (moves, [])
    assert batch.scores[0] == np.sign(moves[0] - moves[1])


def test_a_mask_method_may_take_the_agent():
    masks = [turns_of(batch_after(f"{QUIRKS}:Duel,pays=last", moves)).legal for moves in ([], [0])]
    assert np.concatenate(masks).tolist() == [[0, 1, 2], [1, 2, 3]]


@pytest.mark.parametrize(
    ("spec", "note"),
    [
        ("Walk,pay=0", "No random trial game paid a reward. Unless other play earns one, every sc"),
        ("Duel,pays=nothing", "No random trial game paid a reward"),
        ("Duel,pays=equally", "All seats had the same return"),
        ("Duel,pays=disputed", "last() reported a reward"),
        ("Walk,dice=unseeded", "does not follow its seed"),
        ("Walk,dice=once", "does not follow its seed"),
        ("Walk,dice=global", "affect each other"),
        ("Switches,key=legal_actions", "does not read the environment's 'legal_actions'"),
        ("narrowed", "does not read the environment's 'action_masks'"),
    ],
)
def test_what_is_doubtful_is_noted_in_the_stored_record(spec, note, edited):
    (found,) = edited(spec).notes
    assert note in found


@pytest.mark.parametrize("wrap", ["false", "true"])
def test_a_game_of_turns_in_parallel_form_is_rated_as_in_its_own(wrap, tmp_path):
    converted, plain = (
        tournament(game, ["random", "mcts:3"], games=6, out=tmp_path / str(n), workers=0)
        for n, game in enumerate(
            [f"{QUIRKS}:turns_as_parallel,wrap={wrap}", "pettingzoo:tictactoe"]
        )
    )
    records = [json.loads(r.exports[-1].read_text())["records"] for r in (converted, plain)]
    assert records[0] == records[1]
    assert converted.players == plain.players


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("calls = 0", "calls = 0  # so far", False),
        ("pebble", "stone", False),
        ("self.position == 2,", "self.position == 3,", True),
        ("self.steps == 30", "self.steps == 31", True),
        ("5 * treasure", "6 * treasure", True),  # which no uniformly random game reaches
        ("dice.random()", "dice.random() * (1 + 2e-7)", False),
    ],
)
def test_an_edit_is_noticed_if_it_changes_the_game(old, new, differs, edited, all_trials):
    before, now = edited("Walk"), edited("Walk", old, new)
    assert (now.rules_differ(before), before.rules_differ(now)) == (differs, differs)
    assert now.plays_like(before)


def test_an_edit_that_the_trials_cannot_see_gets_a_warning(edited, caplog):
    _warn_of_edit.cache_clear()
    before = edited("Walk")
    assert not edited("Walk", "calls = 0", "calls = 0  # so far").rules_differ(before)
    assert not caplog.messages
    assert not edited("Walk", "self.position == 22", "self.position == 40").rules_differ(before)
    assert caplog.messages[0].startswith("quirks.py was edited")


def test_rounding_that_grows_is_not_taken_for_an_edit(edited):
    before, rounded = edited("Logistic"), edited("Logistic", "3.99 *", "(3.99 + 1e-9) *")
    assert not before.digests[-1].is_close(rounded.digests[-1])
    assert not rounded.rules_differ(before)
    assert edited("Logistic", "3.99 *", "3.98 *").rules_differ(before)


def test_what_is_unknown_is_never_a_difference(edited):
    assert not edited("Walk,dice=unseeded").rules_differ(edited("Walk,dice=unseeded"))
    now = edited("Walk")
    assert not edited("Walk,pay=2").rules_differ(now)
    keys = "source", "arguments", "step_limit", "per_seat", "at_once", "layout", "opening"
    older = stored_game(now.name, {key: now.options[key] for key in keys})  # as 0.1 stored it
    assert (now.rules_differ(older), older.rules_differ(now), older.notes) == (False, False, [])


def test_digests_do_not_depend_on_the_time_that_there_was(edited, request):
    hurried = edited("Walk")
    request.getfixturevalue("all_trials")
    whole = edited("Walk")
    assert len(hurried.digests) < len(whole.digests) == len(env_trials.TRIALS)
    assert {*hurried.digests} - {None} < {*whole.digests}
    assert not whole.rules_differ(hurried)


def test_a_snapshot_keeps_the_digests_and_notes(tmp_path):
    game = find_game(f"{QUIRKS}:Walk,pay=0")
    untrained(game.spec).write(tmp_path / "net.safetensors")
    stored = Snapshot.peek(tmp_path / "net.safetensors").game
    assert (stored.digests, stored.notes) == (game.digests, game.notes)
    assert all([stored.digests, stored.notes])


def test_an_exception_now_and_then_changes_nothing_but_one_in_most_games_refuses(edited):
    assert edited("Walk,every=100").digests == edited("Walk").digests != ()
    with pytest.raises(InputError, match=r"RuntimeError: slipped \(quirks.py, line \d+\)"):
        edited("Walk,every=40")


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_crash_or_hang_after_the_first_games_costs_only_the_digests(fault, edited, monkeypatch):
    monkeypatch.setattr(env_trials, "GRACE_SECONDS", 0.1)
    assert edited(f"Walk,every=250,fault={fault}").digests == ()


def test_an_exported_game_of_a_users_environment_can_be_played_again(tmp_path):
    game = "gymnasium:Blackjack-v1"
    tournament(game, ["random"], games=30, out=tmp_path, workers=0)
    env = make(game)
    for record in json.loads((tmp_path / "results.json").read_text())["records"]:
        env.reset(seed=record["seed"])
        _, rewards, ends, *_ = zip(*map(env.step, record["moves"]), strict=True)
        assert (sum(rewards), ends.index(True)) == (record["score"], len(ends) - 1)
