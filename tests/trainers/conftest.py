import contextlib
import pkgutil

import pytest

from sparring.envs.registry import find_game
from sparring.trainers.recipes import read_recipe, resolve
from sparring.trainers.run import ALGORITHMS
from support.runs import SHORT


@pytest.fixture
def build(local_ray):
    """Makes algorithms, from the Forest config with changes, and stops them after the test."""
    with contextlib.ExitStack() as stack:

        def build(changes=SHORT, runners=0, game="forest"):
            settings = resolve(read_recipe("forest") | changes)
            kind = pkgutil.resolve_name(ALGORITHMS[settings.algorithm])
            algorithm = kind.build(find_game(game), settings, runners)
            stack.callback(algorithm.stop)
            return algorithm

        yield build
