"""Decorators that run a test on each part of each release's recording."""

import pytest

from compat.release import RELEASES, Release, module_name

RECORDED = [Release(folder.name) for folder in sorted(RELEASES.iterdir())]

each_release = pytest.mark.parametrize("release", RECORDED, ids=lambda release: release.name)


def each_recorded(*sections):
    """Run a test with the `name` of each of the recorded "runs" or "tournaments"."""
    cases = [
        pytest.param(release, name, id=f"{release.name}-{name}")
        for release in RECORDED
        for section in sections
        for name in release.facts[section]
    ]
    return pytest.mark.parametrize(("release", "name"), cases)


def each_block(language):
    """Run a test with the `code` of each block of the manual that is not a user's file."""
    cases = [
        pytest.param(release, code, id=f"{release.name}-{page}-{number}")
        for release in RECORDED
        for number, (page, code) in enumerate(release.blocks(language))
        if not module_name(code)
    ]
    return pytest.mark.parametrize(("release", "code"), cases)
