"""Comparisons with a recording. They allow for added keys, renamed tensors and rounding."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import safetensors
import safetensors.numpy

from compat import public

AGREEMENT = 0.9  # another processor may round a near-tie between two moves the other way


def assert_mostly_equal(found, expected):
    pairs = list(zip(found, expected, strict=True))
    differing = [(one, other) for one, other in pairs if one != other]
    assert len(differing) <= (1 - AGREEMENT) * len(pairs), differing


def only_keys_of(expected, found):
    """Return `found` without the keys, at any depth, that `expected` lacks."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: only_keys_of(expected[key], found[key]) for key in expected if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(only_keys_of, expected, found))
    return found


def games_by_round(game, records, like):
    """Return exported games by their players and round, with the keys of the records in `like`."""
    games = {(*each["players"], each["round"]): only_keys_of(like[0], each) for each in records}
    assert len(games) == len(records), "a game is recorded twice"
    if re.match(r"gymnasium:|pettingzoo:|.*\.py:", game):
        # A user's environment gets 31 bits of a seed. Release 0.1 wrongly exported all of them.
        return {key: each | {"seed": each["seed"] % 2**31} for key, each in games.items()}
    return games


def assert_games_kept(export, recorded):
    kept = games_by_round(export["game"], export["records"], recorded)
    expected = games_by_round(export["game"], recorded, recorded)
    assert {key: kept.get(key) for key in expected} == expected


def assert_same_standings(players, recorded):
    """Compare results and ratings. Intervals are left out: a better method may change them."""
    found = {player["name"]: player for player in players}
    assert found.keys() == {player["name"] for player in recorded}
    for player in recorded:
        figures = player.keys() & {"games", "wins", "draws", "losses", "elo", "mean_score"}
        expected = pytest.approx({key: player[key] for key in figures}, abs=0.01)
        assert {key: found[player["name"]][key] for key in figures} == expected, player["name"]


def assert_same_league(export, recorded):
    assert len(export["records"]) == len(recorded["records"])
    assert_games_kept(export, recorded["records"])
    assert_same_standings(export["players"], recorded["players"])


def assert_mlflow_continued(uri, run_id, recorded):
    """Check that the recorded MLflow run is still the only one, and whole. Return it."""
    run = public.mlflow_run(uri, run_id)
    assert public.mlflow_ids(uri, recorded["name"]) == [run_id]
    assert run["status"] == "FINISHED"
    assert only_keys_of(recorded["params"], run["params"]) == recorded["params"]
    for key, points in recorded["metrics"].items():
        assert [point for point in points if point not in run["metrics"][key]] == [], key
    assert run["artifacts"].keys() >= recorded["artifacts"].keys()
    for name, checksum in recorded["artifacts"].items():
        if name.startswith("snapshots/"):  # the others are written anew
            assert run["artifacts"][name] == checksum
    return run


def snapshot(folder, step):
    """Return the path of a run's snapshot."""
    (path,) = (path for path in Path(folder, "snapshots").iterdir() if int(path.stem) == int(step))
    return path


def tensors(path):
    return safetensors.numpy.load_file(path)


def missing_tensors(expected, path):
    """Return the names of those tensors that the file does not hold, under any name."""
    held = Counter(tensor.tobytes() for tensor in tensors(path).values())
    wanted = Counter(tensor.tobytes() for tensor in expected.values())
    return [name for name, tensor in expected.items() if tensor.tobytes() in wanted - held]


def counters(path):
    """Return the values in a checkpoint's JSON, less its settings and without their keys."""
    with safetensors.safe_open(path, "numpy") as file:
        fields = json.loads(file.metadata()["sparring"])
    state = [fields[key] for key in fields.keys() - {"version", "settings", "recipe"}]
    return Counter(_leaves(state))


def _leaves(value):
    if not isinstance(value, dict | list):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [leaf for item in items for leaf in _leaves(item)]
