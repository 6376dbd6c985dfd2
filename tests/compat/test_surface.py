"""The public surface may grow, and never shrinks."""

import ast
import importlib
from pathlib import Path

import pytest

from compat import pin
from compat.surface import PACKAGES, surface

PROMISED = {"f", "f: keyword a", "f: requires a", "f: keyword b = 1"}


def test_every_pinned_promise_holds(local_ray):
    promised = pin.pinned()
    assert promised
    broken = pin.breaks(promised, surface())
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("gone", "added", "expected"),
    [
        ([], ["g", "g: requires x", "f: keyword c = 2"], []),
        (["f: keyword a", "f: requires a"], ["f: keyword a = 0"], []),
        (["f: keyword b = 1"], [], ["lost: f: keyword b = 1"]),
        (["f: keyword b = 1"], ["f: keyword b = 10"], ["lost: f: keyword b = 1"]),
        ([], ["f: keyword c", "f: requires c"], ["new: f: requires c"]),
    ],
)
def test_growth_is_told_from_a_break(gone, added, expected):
    present = PROMISED.difference(gone).union(added)
    assert pin.breaks(PROMISED, present) == expected
    assert pin.breaks(pin.grown(PROMISED, present), present) == [
        line for line in expected if line.startswith("lost")
    ]


def test_these_checks_import_only_public_names():
    for path in Path(__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("sparring", "support")):
                assert node.module.removeprefix("sparring.") in PACKAGES, path
                exported = importlib.import_module(node.module).__all__
                assert {alias.name for alias in node.names} <= set(exported), path
