"""Runs that memory cannot hold are refused, and a replay is saved and loaded without copies."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.players.networks.network import Network
from sparring.players.networks.size import network_size
from sparring.players.snapshots.architecture import Architecture
from sparring.trainers import train
from sparring.trainers.config import memory
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import resolve
from sparring.trainers.learning import replay_buffer as replay
from sparring.trainers.learning.replay_buffer import ReplayBuffer
from sparring.trainers.run.checkpoint import read_replay, write_replay
from sparring.trainers.run.resources import allocate
from support.runs import SHORT_ALPHAZERO, SHORT_DQN

DQN = {"algorithm": "dqn", "dqn.capacity": 10**8}
WIDE = {"network.hidden": [8192] * 2}  # 270 MB of weights


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr("ray._common.utils.get_system_memory", lambda: 5 * 10**9)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


def plan(changes):
    return Plan.of(
        resolve({"game": "forest", "time": 60, "workers": 0} | changes), Path("runs/a"), {}
    )


@pytest.mark.parametrize(
    ("game", "network", "afterstates"),
    [
        ("forest", {"hidden": (7, 5)}, False),
        ("2048", {"one_hot": True}, False),
        ("tetris", {"one_hot": True}, True),
        ("2048", {"kind": "conv", "kernels": ((1, 4), (2, 3))}, False),
        ("2048", {"kind": "residual", "blocks": 3, "channels": 5}, False),
        ("chess", {"kind": "residual", "channels": 6}, False),
        ("chess", {"kind": "nnue", "hidden": (24,)}, False),
    ],
)
def test_parameters_are_counted_exactly_without_building_the_network(game, network, afterstates):
    described = find_game(game), Architecture(**network), afterstates
    built = sum(parameter.numel() for parameter in Network.for_game(*described).parameters())
    assert network_size(*described).parameters == built


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.hidden": [8192] * 12}, r"copies would take 41\.\d GB.*\nMake network.hidden"),
        (
            {"game": "chess", "network.kind": "residual", "network.channels": 1024}
            | {"network.blocks": 40, "ppo.minibatch_size": 1},
            "The network .*\nMake network.channels, blocks",
        ),
        (DQN, "The replay would take .*\nLower dqn.capacity"),
        (
            {"network.hidden": [8192], "ppo.batch_size": 2**20, "ppo.minibatch_size": 2**20},
            r"The activations would take 25\.9 GB.*\nLower ppo.minibatch_size",
        ),
        ({"game": "chess", "ppo.batch_size": 2**22}, "The batch .*\nLower ppo.batch_size"),
        (
            {"game": "chess", "network.kind": "residual", "network.channels": 1024}
            | {"ppo.minibatch_size": 1, "games_per_runner": 2**16},
            "The games .* in all, but this machine has 5.0 GB.\nLower games_per_runner",
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_the_numbers(small_machine, changes, message):
    with pytest.raises(InputError, match=message):
        plan(changes)


def test_tables_are_held_to_a_containers_limit(monkeypatch, tmp_path):
    monkeypatch.setattr("ray._common.utils.get_system_memory", lambda: 10**8)
    with pytest.raises(InputError, match=r"The tables would take .* has 0\.1 GB"):
        train("2048", home=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_replay_counts_only_as_far_as_the_run_will_fill_it(small_machine):
    settings = resolve({"game": "forest"} | DQN)
    full = memory.estimate(settings, find_game("forest"), 0, False).driver.total()
    changes = DQN | {"dqn.capacity": 10**8 * 7 * 10**9 // full}
    with pytest.raises(InputError, match=r"The replay would take 7\.0 GB"):
        plan(changes)
    assert plan(changes | {"steps": 10**6})


def test_a_learner_elsewhere_is_not_counted_against_the_driver(small_machine, monkeypatch):
    large = {"network.hidden": [8192] * 3}
    with pytest.raises(InputError, match="The network"):
        plan(large)
    assert plan(large | {"num_learners": 1})
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert plan(large)


def test_workers_on_the_same_machine_are_counted(small_machine, local_ray):
    with allocate(plan(WIDE | {"workers": 2}), None) as resources:
        assert resources.runners == 2
    crowded = plan(WIDE | {"workers": 6})
    with pytest.raises(InputError, match="or lower --workers"), allocate(crowded, None):
        pass


@pytest.mark.parametrize("short", [SHORT_DQN, SHORT_ALPHAZERO], ids=["dqn", "alphazero"])
def test_the_estimate_of_a_replay_is_close_and_never_too_high(build, short):
    algorithm = build(short)
    algorithm.train()
    settings, columns = algorithm.settings, algorithm.replay_buffer.contents().values()
    real = sum(column[0].nbytes for column in columns) * settings.hyperparameters.capacity
    needed = memory.estimate(settings, algorithm.plan.game, 0, False).driver
    assert 0.7 * real <= {use.name: size for use, size in needed.items()}["The replay"] <= real


@pytest.mark.parametrize("added", [3, 11, 12, 16, 21, 22, 40])
@pytest.mark.parametrize("capacity", [5, 11, 30])
def test_a_saved_replay_goes_on_in_order_at_any_capacity(monkeypatch, tmp_path, added, capacity):
    monkeypatch.setattr(replay, "SWAP_BYTES", 16)
    original, loaded = ReplayBuffer(11), ReplayBuffer(capacity)
    for step in range(added):
        original.add({"step": np.array([step]), "legal": np.full((1, 1), step)})
    write_replay(tmp_path, original.contents())
    loaded.load(read_replay(tmp_path))
    saved = min(added, 11)
    for each, held in ((original, min(saved + 1, 11)), (loaded, min(saved + 1, capacity))):
        each.add({"step": np.array([added]), "legal": np.full((1, 2), added)})
        earlier, contents = range(added + 1 - held, added), each.contents()
        assert contents["step"].tolist() == [*earlier, added]
        assert contents["legal"].tolist() == [*([step, -1] for step in earlier), [added, added]]


def test_saving_and_loading_a_full_replay_makes_no_second_copy(tmp_path):
    size, original, loaded = 20 * 10**6, ReplayBuffer(2_000), ReplayBuffer(2_000)
    steps = {"obs": np.ones((7, size // 2_000), np.uint8)}
    for _ in range(400):
        original.add(steps)
    tracemalloc.start()
    try:
        write_replay(tmp_path, original.contents())
        saving = tracemalloc.get_traced_memory()[1]
        loaded.load(read_replay(tmp_path))
        loaded.add(steps)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.2 * size
    assert loading < 1.2 * size
