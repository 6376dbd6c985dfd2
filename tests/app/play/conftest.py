"""Fixtures for the tests of `sparring play`: a running server and a browser."""

import shutil

import pytest

from support.visitor import serving


@pytest.fixture(scope="session")
def address(trained):
    """Yield the address of a real `sparring play`, on a home that has the run `short`."""
    with serving(trained.report.parent.parent) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed, so the games were not played in a browser")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)
