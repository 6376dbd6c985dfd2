"""Loading what a user names as `path/to/file.py:name`: a game, a player or a network."""

import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from sparring.core.errors import InputError, unknown_name
from sparring.core.user_code import job_files


class UserCodeError(InputError):
    """A user's code has failed. The message already names that code."""


def is_file_spec(spec: str) -> bool:
    """Return whether the spec has the form `file.py` or `file.py:name`."""
    return re.search(r"\.py(:[^/\\]*)?$", spec) is not None


def absolute_spec(spec: str) -> str:
    """Return the spec with an absolute path, so that it means the same in every process."""
    file, _, name = spec.rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise InputError(f"Say what to take from {spec}, as in path/to/file.py:name.")
    try:
        return f"{job_files.original_path(file) or Path(file).expanduser().resolve()}:{name}"
    except (OSError, RuntimeError, ValueError):
        raise InputError(f"There is no file {file!r}.") from None


def load_object(spec: str) -> Any:
    """Run the file, once in each process, and return the function or class that `spec` names."""
    file, _, name = absolute_spec(spec).rpartition(":")
    members = vars(_module(job_files.local_path(file)))
    if not callable(members.get(name)):
        known = [key for key, value in members.items() if callable(value) and key[0] != "_"]
        raise unknown_name(f"function or class in {file}:", name, known)
    return members[name]


@contextlib.contextmanager
def wrap_user_errors(code_name: str) -> Iterator[None]:
    """Re-raise an exception in the block as a one-line `UserCodeError` that names its source."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise as_user_code_error(code_name, error) from error


def as_user_code_error(
    code_name: str, error: BaseException, any_file: bool = False
) -> UserCodeError:
    """Return `error` as a one-line `UserCodeError` with `code_name` and the source line."""
    cause = str(error).partition("\n")[0][:300].rstrip(".")
    if isinstance(error, InputError):
        return UserCodeError(f"{code_name} failed: {cause}.")
    where = source_location(traceback.walk_tb(error.__traceback__), any_file)
    return UserCodeError(f"{code_name} raised {type(error).__name__}: {cause}{where}.")


def source_location(stack: Iterable[tuple[FrameType, int]], any_file: bool) -> str:
    """Return the innermost line of a user's file, as " (file.py, line 7)", or else "".

    With `any_file`, a line of an installed package will do, since a game may come from one.
    """
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in stack
        if not frame.f_globals.get("__name__", "").startswith("sparring.")
    ]
    user_lines = [line for line in lines if line[0] in _user_files] or lines * any_file
    return f" ({Path(user_lines[-1][0]).name}, line {user_lines[-1][1]})" if user_lines else ""


_user_files: set[str] = set()


@functools.cache
def _module(path: Path) -> ModuleType:
    """Import the file at `path` as a module, once per process."""
    try:
        path.read_bytes()
    except OSError as error:
        hint = " Name it in the command, so that it is shipped." * job_files.in_job()
        raise InputError(f"Cannot read {path}: {error.strerror}.{hint}") from None
    # A unique name keeps a file called `gymnasium.py` or `test.py` from replacing that module.
    name = f"user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import files beside it
    _user_files.add(str(path))
    with wrap_user_errors(str(path)):
        spec.loader.exec_module(module)
    return module
