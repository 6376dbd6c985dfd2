"""The parent folder's fixtures import internal names, so run these with `make test-compat`."""

import contextlib
import functools

import pytest

from compat import public
from sparring.infra import ray_session

pytest.register_assert_rewrite("compat.compare")
public.isolate_environment()


@pytest.fixture(scope="session")
def local_ray():
    with ray_session(workers=1):
        yield


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """Return a function that gives the folder of this module's own copy of a recording."""

    @functools.cache
    def unpack(release):
        release.unpack(folder := tmp_path_factory.mktemp("recording"))
        return folder

    return unpack


@pytest.fixture(scope="session", autouse=True)
def _outside_the_checkout(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("current")):
        yield
