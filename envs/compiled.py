"""The decorators for compiled functions: Numba, with a disk cache that stays fresh.

Numba checks a cached function against its own file only, although the machine code holds copies of
callees and constants from other files. Here it is checked against every module that the file
imports, directly or not, from Sparring, its own package or its own folder.
"""

import ast
import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile `function` at its first call. It may use the arrays it is given, but make none.

    That restriction removes reference counting, which costs more than most rules do.
    """
    return _jit(function, _nrt=False)


def allocating(function: Function) -> Function:
    """Like `compiled`, for a function that makes or returns arrays."""
    return _jit(function, _nrt=True)


def inlined(function: Function) -> Function:
    """Like `allocating`, but pasted into compiled callers, so that it can return them a view."""
    return _jit(function, _nrt=True, inline="always")


def merged(function: Function) -> Function:
    """Like `compiled`, but merged into its callers. A call would copy a tuple of arrays in full."""
    return _jit(function, _nrt=False, forceinline=True)


def summing(function: Function) -> Function:
    """Like `merged`, but free to add floats in any order, and so with vector instructions."""
    return _jit(function, _nrt=False, forceinline=True, fastmath=True)


def announcing(notice: str) -> AbstractContextManager[None]:
    """A block that prints `notice` once if anything in it has to compile, and not just load."""
    return cast(
        AbstractContextManager[None], event.install_listener("numba:compile", _Once(notice))
    )


class _Once(event.Listener):
    def __init__(self, notice: str) -> None:
        self._notice = notice

    def on_start(self, _: Any) -> None:
        if self._notice:
            print(self._notice, file=sys.stderr, flush=True)
            self._notice = ""

    def on_end(self, _: Any) -> None:
        pass


def _jit(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither its folder nor the home can be written to
        return cast(Function, dispatcher)
    # The version is compared first, before anything that names our types is unpickled.
    dispatcher._cache._cache_file._version += _digest(function.__module__)
    dispatcher._cache.load_overload = functools.partial(_load, dispatcher._cache)
    return cast(Function, dispatcher)


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's own loader first imports all that compiling needs, which takes most of a second."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


@functools.cache
def _digest(module: str) -> str:
    """A hash of the module's source, and of what it uses of ours, its package and its folder."""
    packages = {"sparring", module.partition(".")[0]}
    folder = Path(sys.modules[module].__file__ or "").parent
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imports = _read(name)
            pending += (
                m for m in imports if m.partition(".")[0] in packages or _lies_in(folder, m)
            )
    # Code compiled without bounds checks must not answer for a run that asks for them.
    checks = str(numba.config.BOUNDSCHECK).encode()
    return hashlib.sha256(checks + b"".join(sources[name] for name in sorted(sources))).hexdigest()


def _lies_in(folder: Path, module: str) -> bool:
    """Whether it was imported from there, as the neighbours of a user's file are."""
    place, file = folder.joinpath(*module.split(".")), getattr(sys.modules[module], "__file__", "")
    return file in (f"{place}.py", str(place / "__init__.py"))


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A loaded module's source, and the loaded modules that its top level imports."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imports: list[str] = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imports += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                imports.append(submodule if submodule in sys.modules else node.module)
    return source, [name for name in imports if name in sys.modules]
