"""On Windows the command names WSL, before it imports anything that Windows lacks."""

from support.runs import python

AS_ON_WINDOWS = """
import os, platform, sys
platform.system = lambda: "Windows"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "ray", "numba", "torch"]))
sys.stderr = sys.stdout = os.fdopen(os.dup(1), "w", 1)
from sparring.cli import main
for words in (["train", "forest"], ["list"], ["--version"]):
    try:
        main(words)
    except SystemExit as stop:
        print(stop.code)
"""


def test_commands_say_that_they_need_wsl():
    train, train_status, listing, list_status, version, status = python(AS_ON_WINDOWS).splitlines()
    assert "needs WSL" in train
    assert (listing, train_status, list_status) == (train, "2", "2")
    assert (version.split()[0], status) == ("sparring", "0")
