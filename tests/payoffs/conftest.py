import itertools

import pytest

from sparring.league import tournament


@pytest.fixture
def cup(tmp_path):
    """Return a function that plays a tournament in this process, in a new folder."""
    folders = (tmp_path / f"cup{number}" for number in itertools.count())

    def play(game, *players, **options):
        return tournament(
            game, players, **{"out": next(folders), "workers": 0} | options, home=tmp_path
        )

    return play
