"""Loading what a user names as `path/to/file.py:name`: a game, a player or a network."""

import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from sparring.envs import shipped
from sparring.envs.errors import InputError, unknown


class UserCodeError(InputError):
    """The message already names the code at fault."""


def names_a_file(spec: str) -> bool:
    return re.search(r"\.py(:[^/\\]*)?$", spec) is not None


def anchored(spec: str) -> str:
    """The spec with an absolute path, so that it means the same in every process."""
    file, _, name = spec.rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise InputError(f"Say what to take from {spec}, as in path/to/file.py:name.")
    try:
        return f"{shipped.full_name(file) or Path(file).expanduser().resolve()}:{name}"
    except (OSError, RuntimeError, ValueError):
        raise InputError(f"There is no file {file!r}.") from None


def load_object(spec: str) -> Any:
    """Run the file, once in each process, and return the function or class that `spec` names."""
    file, _, name = anchored(spec).rpartition(":")
    members = vars(_module(shipped.located(file)))
    if not callable(members.get(name)):
        known = [key for key, value in members.items() if callable(value) and key[0] != "_"]
        raise unknown(f"function or class in {file}:", name, known)
    return members[name]


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn an exception in a user's code into one line, which says where it was raised."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename in _loaded]
        where = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
        cause = str(error).partition("\n")[0][:300].rstrip(".")
        raise UserCodeError(f"{culprit} raised {type(error).__name__}: {cause}{where}.") from error


_loaded: set[str] = set()


@functools.cache
def _module(path: Path) -> ModuleType:
    try:
        path.read_bytes()
    except OSError as error:
        hint = " Name it in the command, so that it is shipped." * shipped.in_job()
        raise InputError(f"Cannot read {path}: {error.strerror}.{hint}") from None
    # A name of its own keeps a file called `gymnasium.py` or `test.py` from replacing that module.
    name = f"user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours
    _loaded.add(str(path))
    with blaming(str(path)):
        spec.loader.exec_module(module)
    return module
