"""Tests of writing and loading snapshots, including damaged and incompatible ones."""

import dataclasses
import os

import numpy as np
import pytest
import safetensors.numpy

from sparring.core.storage import Format, read_tensors, write_tensors
from sparring.envs import InputError
from sparring.players import load
from sparring.players.snapshots import snapshot
from sparring.players.snapshots.snapshot import Snapshot
from support.positions import batch_after, turns_of
from support.runs import python, untrained
from support.toys import Pennies


@pytest.fixture
def path(tmp_path):
    untrained(step=7, seed=3).write(tmp_path / "one.safetensors")
    return tmp_path / "one.safetensors"


def test_a_snapshot_comes_back_whole(path):
    written, read = untrained(step=7, seed=3), Snapshot.read(path)
    assert dataclasses.replace(read, weights={}) == dataclasses.replace(written, weights={})
    assert all((read.weights[name] == array).all() for name, array in written.weights.items())


def test_a_snapshot_plays_alone_in_a_fresh_process_without_ray(path):
    code = """
import sys
from sparring.envs import make
from sparring.players import load
env, player, replies = make("forest"), load(sys.argv[1], game="forest"), []
for cell in range(16):
    env.reset(); env.step(cell)
    replies.append(player.act(env))
print(replies, "ray" in sys.modules)
"""
    player = load(path, "forest")
    replies = [int(player.choose(turns_of(batch_after("forest", [cell])))[0]) for cell in range(16)]
    assert python(code, path) == f"{replies} False"


@pytest.mark.parametrize(
    ("stored", "option", "varies"),
    [
        (False, "", False),
        (True, "", True),
        (False, ",sample=true", True),
        (True, ",sample=no", False),
    ],
)
def test_a_snapshot_says_whether_it_samples(path, stored, option, varies):
    untrained(sample=stored).write(path)
    moves = load(f"{path}{option}", "forest").choose(turns_of(batch_after("forest", copies=50)))
    assert (len(set(moves)) > 1) == varies


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-10],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'step\\": 7', b'step\\": 8'),
        lambda content: safetensors.numpy.save(safetensors.numpy.load(content)),
    ],
    ids=["empty", "truncated", "flipped bit", "edited header", "someone else's"],
)
def test_a_damaged_file_is_named(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"one\.safetensors"):
        load(path, "forest")


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "FORMAT", Format("snapshot", 99))
        untrained().write(path)
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(path, "forest")


def test_a_snapshot_of_other_rules_is_refused(path):
    with pytest.raises(InputError, match="trained for forest, and cannot play pennies"):
        load(path, Pennies())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        untrained(step=8).write(path)
    assert Snapshot.read(path).step == 7
    assert list(path.parent.iterdir()) == [path]


def test_tensors_are_written_as_the_safetensors_library_would_write_them(tmp_path):
    tensors = {
        "flags": np.array([True, False, True]),
        "scalar": np.array(2.5, np.float32),
        "empty": np.zeros((4, 0), np.int32),
        "strided é": np.arange(24).reshape(4, 6).T[::2],
        "half": np.ones(3, np.float16),
    }
    write_tensors(path := tmp_path / "file", Format("test", 1), {"name": "é"}, tensors)
    theirs = safetensors.numpy.save({k: np.asarray(t, order="C") for k, t in tensors.items()})
    assert dict(safetensors.deserialize(path.read_bytes())) == dict(safetensors.deserialize(theirs))
    assert read_tensors(path, Format("test", 1))[0] == {"name": "é"}
