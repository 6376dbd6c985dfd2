"""Search spaces, the trials that are drawn from them, and what is refused before Ray starts."""

from collections import Counter

import numpy as np
import pytest
from ray import tune

from sparring.envs import InputError
from sparring.trainers import sweep
from sparring.trainers.config.files import read_config
from sparring.trainers.sweeps.design import design_of, draw_trials, made_valid, read_space


def drawn(*overrides, trials=None):
    fixed, space = read_space(overrides)
    design = design_of(read_config("forest") | fixed, space, trials, 2, "none", None, [], 10)
    return draw_trials(design, "s")


def test_a_space_is_written_as_text_or_given_as_tunes_own():
    texts = {
        "ppo.learning_rate": "loguniform(1e-4, 1e-2)",
        "ppo.gamma": "tune.uniform(0.9,1)",
        "ppo.epochs": "randint(1,5)",
        "games_per_runner": "lograndint(8,512)",
        "network.hidden": "choice([64],[64,64])",
        "self_play.matchmaking": "grid_search([uniform, pfsp])",
    }
    objects = [
        *(tune.loguniform(1e-4, 1e-2), tune.uniform(0.9, 1), tune.randint(1, 5)),
        *(tune.lograndint(8, 512), tune.choice([[64], [64, 64]])),
        tune.grid_search(["uniform", "pfsp"]),
    ]
    fixed, space = read_space([*(f"{k}={v}" for k, v in texts.items()), "ppo.clip=0.1"])
    assert fixed == {"ppo.clip": 0.1}
    assert space == read_space(texts)[1] == read_space(dict(zip(texts, objects, strict=True)))[1]
    assert space["network.hidden"].values == [[64], [64, 64]]


def test_random_values_cover_their_ranges_evenly():
    words = "ppo.learning_rate=loguniform(1e-5,1e-1)", "ppo.epochs=randint(1,5)"
    trials, controls = drawn(*words, "ppo.gamma=uniform(0.999,1)", trials=400)
    rates, epochs, gammas = zip(*(trial.overrides.values() for trial in trials), strict=True)
    assert np.histogram(np.log10(rates), [-5, -4, -3, -2, -1])[0].min() > 75
    assert sorted(Counter(epochs)) == [1, 2, 3, 4]
    assert len(set(gammas)) > 80
    assert len({run.seed for run in trials + controls}) == 402
    assert (trials[0].run_id, controls[0].overrides) == ("s-001", {})
    assert drawn(*words) == drawn(*words) != drawn(*words, "seed=1")


def test_a_grid_is_tried_whole_and_then_again():
    words = "ppo.epochs=grid(1,2,3)", "ppo.entropy=grid(0, {0: 0.1, 1: 0})"
    for trials, times in (None, 1), (12, 2):
        points = Counter(str(trial.overrides) for trial in drawn(*words, trials=trials)[0])
        assert list(points.values()) == [times] * 6


def test_values_that_do_not_suit_each_other_are_drawn_again():
    trials, _ = drawn("ppo.batch_size=choice(512,4096)", "ppo.minibatch_size=choice(256,2048)")
    pairs = {tuple(trial.overrides.values()) for trial in trials}
    assert pairs == {(512, 256), (4096, 256), (4096, 2048)}


def test_a_perturbation_is_made_valid():
    space = read_space(["ppo.batch_size=choice(64,256)", "ppo.minibatch_size=choice(64,256)"])[1]
    design = design_of(read_config("forest"), space, 4, 0, "pbt", None, [], 10)
    batch, minibatch = made_valid(design, dict(zip(space, (64, 256), strict=True))).values()
    assert batch == minibatch


@pytest.mark.parametrize(
    ("override", "options", "message"),
    [
        ("ppo.epochs=2", {}, "Name a setting to search"),
        ("ppo.epoch=choice(1,2)", {}, "Did you mean 'ppo.epochs'"),
        ("dqn.gamma=choice(0.9,1)", {}, "trains ppo, on which dqn.gamma has no effect"),
        ("ppo.epochs=log_uniform(1,2)", {}, "Did you mean 'loguniform'"),
        ("ppo.epochs=choice(1,1)", {}, "all different"),
        ("ppo.epochs=uniform(1,4)", {}, "valid integer"),
        ("ppo.epochs=randint(1.5,4)", {}, "two whole numbers"),
        ("ppo.epochs=grid(0,1)", {}, "ppo.epochs=0"),
        ("ppo.entropy=loguniform(0,1)", {}, "above 0"),
        ("ppo.entropy=uniform(1,0)", {}, "the lower first"),
        ("ppo.entropy=uniform(0,.inf)", {}, "finite"),
        ("ppo.entropy=choice(0,1", {}, "Name a setting"),
        ("game=choice(forest,chess)", {}, "the same game"),
        ("time=choice(1,2)", {}, "the same time"),
        ("network.hidden=choice([8],[9])", {"scheduler": "pbt"}, "copies weights"),
        ("ppo.epochs=grid(1,2,3)", {"trials": 2}, "Give --trials 3"),
        ("ppo.epochs=choice(1,2)", {"trials": 10**9}, "from 2 to 1,000"),
        ("ppo.epochs=choice(1,2)", {"scheduler": "ashe"}, "Did you mean 'asha'"),
        ("ppo.epochs=choice(1,2)", {"stages": 3}, "for a --scheduler"),
        ("ppo.epochs=choice(1,2)", {"workers": 0}, "--workers must be from 1"),
        ("ppo.epochs=choice(1,2)", {"opponents": ["randon"]}, "Did you mean 'random'"),
        ("ppo.epochs=choice(1,2)", {"resume": True}, "no sweep"),
        ("ppo.epochs=choice(1,2)", {"run_id": "a" * 95}, "cannot be a run id"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(tmp_path, override, options, message):
    with pytest.raises(InputError, match=message):
        sweep("forest", [override], home=tmp_path, **options)
    assert not list(tmp_path.iterdir())
