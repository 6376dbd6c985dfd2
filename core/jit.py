"""Numba decorators, with a disk cache that is invalidated when any dependency changes.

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
from numba.core.caching import IndexDataCacheFile
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile `function` at its first call. It may use the arrays it is given, but create none.

    That restriction turns off Numba's reference counting (NRT), which costs more than most games'
    rules do.
    """
    return _jit(function, _nrt=False)


def allocating(function: Function) -> Function:
    """Compile a function that creates or returns arrays, and so needs reference counting."""
    return _jit(function, _nrt=True)


def inline_allocating(function: Function) -> Function:
    """Compile with reference counting, and inline in Numba's IR so that callers can get a view."""
    return _jit(function, _nrt=True, inline="always")


def inline(function: Function) -> Function:
    """Compile without reference counting, and always inline: a call copies a tuple of arrays."""
    return _jit(function, _nrt=False, forceinline=True)


def fastmath(function: Function) -> Function:
    """Compile and inline with fast-math, so that float sums can be reordered and vectorised."""
    return _jit(function, _nrt=False, forceinline=True, fastmath=True)


def compile_notice(notice: str) -> AbstractContextManager[None]:
    """Return a context that prints `notice` once if anything in it compiles (a cache miss)."""
    return cast(
        AbstractContextManager[None],
        event.install_listener("numba:compile", _NoticeListener(notice)),
    )


class _NoticeListener(event.Listener):
    """A Numba event listener that prints a notice when the first compilation starts."""

    def __init__(self, notice: str) -> None:
        self._notice = notice

    def on_start(self, _: Any) -> None:
        if self._notice:
            print(self._notice, file=sys.stderr, flush=True)
            self._notice = ""

    def on_end(self, _: Any) -> None:
        pass


def _jit(function: Function, **options: Any) -> Function:
    """Wrap `function` in a Numba dispatcher, with two patches of its private cache."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither its folder nor the home can be written to
        return cast(Function, dispatcher)
    # Patch 1, for safety: Numba would otherwise run stale machine code after a callee or constant
    # in another file changes. The digest goes into the version because Numba compares that first,
    # before it unpickles anything that names our types.
    # An entry imports its module by name, and a user's file has one name in their programs and
    # another in ours, so each name gets its own files. So does code that checks its bounds.
    cache, module = dispatcher._cache, function.__module__
    name = f"{cache._impl.filename_base}.{module}{'.checked' * bool(numba.config.BOUNDSCHECK)}"
    stamp = cache._impl.locator.get_source_stamp()
    cache._cache_file = IndexDataCacheFile(cache.cache_path, name, stamp)
    cache._cache_file._version += _source_digest(module)
    # Patch 2, for start-up time: with a warm cache, `sparring evaluate forest random --games 2`
    # takes 1.79 CPU seconds with it and 2.07 without (mean of 5 runs, Numba 0.68): 14% less.
    cache.load_overload = functools.partial(_load_without_compiler, cache)
    return cast(Function, dispatcher)


def _load_without_compiler(cache: Any, signature: Any, context: Any) -> Any:
    """Load cached machine code as Numba does, but skip its import of all that compiling needs."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


@functools.cache
def _source_digest(module: str) -> str:
    """Hash the module's source and its imports from Sparring, its package and its folder."""
    packages = {"sparring", module.partition(".")[0]}
    folder = Path(sys.modules[module].__file__ or "").parent
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imports = _source_and_imports(name)
            pending += (
                m
                for m in imports
                if m.partition(".")[0] in packages or _is_imported_from(folder, m)
            )
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


def _is_imported_from(folder: Path, module: str) -> bool:
    """Return whether `module` was loaded from `folder`, as the siblings of a user's file are."""
    stem, file = folder.joinpath(*module.split(".")), getattr(sys.modules[module], "__file__", "")
    return file in (f"{stem}.py", str(stem / "__init__.py"))


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    """Return a loaded module's source, and the loaded modules that its top level imports."""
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
