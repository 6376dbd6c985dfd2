"""Twenty SIGKILLs of an asynchronous run's driver, each at another moment, with a resume after.

This is the test that `make test-cluster` runs with three kills. It checks that no rated game or
snapshot is lost, that every snapshot ends up rated and in MLflow once, and that no process stays.
"""

import os
import subprocess
import sys

KILLS = 20
TEST = "test_a_driver_killed_at_any_moment_loses_nothing_and_leaves_nothing"


def main() -> None:
    command = [sys.executable, "-m", "pytest", "-q", f"tests/cluster/test_outages.py::{TEST}"]
    sys.exit(subprocess.call(command, env=os.environ | {"SPARRING_TEST_KILLS": str(KILLS)}))


if __name__ == "__main__":
    main()
