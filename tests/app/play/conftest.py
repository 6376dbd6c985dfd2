"""Fixtures for the tests of `sparring play`: a running server and a browser."""

import re
import shutil
import subprocess

import pytest

from support.runs import SPARRING


@pytest.fixture(scope="session")
def address(trained):
    """Yield the address of a real `sparring play`, on a home that has the run `short`."""
    home = trained.report.parent.parent
    command = [*SPARRING, "play", "--port", "0", "--seed", "1", "--home", home]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()
            errors = server.communicate(timeout=60)[1]
    assert (server.returncode, "Traceback" in errors) == (0, False), errors


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed, so the games were not played in a browser")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)
