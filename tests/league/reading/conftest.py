"""A fixture that rates a results file with given contents."""

import pytest

from sparring.league import rate


@pytest.fixture
def rated(tmp_path):
    def rated(content, saved_as="utf-8", name="results.txt", **options):
        (tmp_path / name).write_bytes(content.encode(saved_as))
        return rate(tmp_path / name, **options)

    return rated
