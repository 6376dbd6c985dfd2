"""Tests of the programs in examples/, and of the programs in the manual's pages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sparring.envs import make
from sparring.trainers import train
from support.manual import CONNECT_FOUR
from support.runs import python
from support.toys import GAMBLE

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_rllib_example_runs(tmp_path):
    command = [sys.executable, CHECKOUT / "examples/rllib_self_play.py", "32768"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"Elo -?\d+ at step ([\d,]+)", done.stdout) == ["16,384", "32,768"]
    assert re.search(r"Best learning rate: 0\.0+3\n", done.stdout)


def test_the_connect_four_config_finds_its_game_from_any_folder(local_ray, tmp_path):
    changes = {"steps": 4_096, "time": None, "workers": 0, "rating.anchors": ["random"]}
    result = train(CHECKOUT / "examples/connect_four.yaml", changes, home=tmp_path)
    assert result.steps >= 4_096
    assert '"frames"' in result.report.read_text()


def test_the_examples_connect_four_has_pettingzoos_rules():
    ours, theirs = make(CONNECT_FOUR), make("pettingzoo:classic/connect_four-v3")
    rng = np.random.default_rng(0)
    for _ in range(60):
        ours.reset(), theirs.reset()
        while True:
            (seen, *outcome, _), (expected, *their_outcome, _) = ours.last(), theirs.last()
            assert outcome == their_outcome
            if outcome[1]:
                break
            assert (seen["observation"][::-1, :, :2] == expected["observation"]).all()
            assert (seen["action_mask"] == expected["action_mask"]).all()
            action = int(rng.choice(np.flatnonzero(seen["action_mask"])))
            ours.step(action), theirs.step(action)


@pytest.mark.slow
def test_the_rllib_pages_program_starts_a_local_ray_and_writes_only_its_checkpoint(tmp_path):
    (code,) = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/rllib.md").read_text(), re.DOTALL
    )
    code += "import ray; print(ray.nodes()[0]['NodeManagerAddress'])"
    printed = python(code, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)})
    steps, _, address = printed.split()
    assert (float(steps), address) == (16_384, "127.0.0.1")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["checkpoint"]


@pytest.mark.slow
def test_a_sixth_algorithm_needs_one_folder_and_one_line(tmp_path):
    page = (CHECKOUT / "docs/architecture.md").read_text()
    (folder := tmp_path / "a2c").mkdir()
    for name, code in re.findall(r"```python\n# a2c/(\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(code)
    (line,) = re.findall(r'`("a2c": ".*?")`', page)
    code = f"""
import sys
from sparring.trainers import algorithms
algorithms.__path__.append(sys.argv[1])
algorithms.ALGORITHMS.update({{{line}}})
from sparring.trainers import train
changes = {{"algorithm": "a2c", "a2c.batch_size": 1_000, "a2c.minibatch_size": 100}}
changes |= {{"game": sys.argv[2], "steps": 40_000, "workers": 0, "rating.games": 2_000}}
print(train("ppo", changes, home=sys.argv[1]).mean_score)
"""
    assert float(python(code, tmp_path, GAMBLE)) == pytest.approx(38 / 6, abs=0.3)
