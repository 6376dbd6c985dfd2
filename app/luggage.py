"""The user's own files that a command names, which must go with it to a cluster."""

import ast
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.envs.errors import InputError
from sparring.envs.options import split_commas
from sparring.envs.user_code import anchored, names_a_file
from sparring.players.runs import absolute
from sparring.players.snapshot import SUFFIX
from sparring.trainers import recipes

MAX_BYTES, MAX_FILES = 90_000_000, 10_000  # Ray's server takes no upload of 100 MB


def files_for(arguments: Mapping[str, Any], extra: Sequence[Path]) -> dict[str, Path]:
    """Each one's full path, by how it was written, for the parsed arguments of a command.

    An absolute path that is not here may be one of the cluster's own, and is left to it.
    """
    if config := arguments.get("config"):
        values = recipes.read_recipe(config) | recipes.read_overrides(arguments["overrides"] or ())
        if not arguments["resume"]:
            recipes.resolve(values)  # so that a mistake is refused at once
        written = [*_paths_in(values), *([] if config in recipes.shipped() else [config])]
    else:
        written = [*_paths_in([arguments["game"], *arguments["players"]])]
        written += [str(Path(arguments["book"]))] if arguments["book"] else []

    files: dict[str, Path] = {}
    for text in written:
        if absolute(text).is_file():
            files[text] = absolute(text).resolve()
        elif not Path(text).is_absolute():
            raise InputError(f"There is no file {absolute(text)}.")
    code = [path for path in files.values() if path.suffix == ".py"]
    size = sum(path.stat().st_size for path in set(files.values()))
    for path in itertools.chain(*map(_neighbours, code), *map(_files_under, extra)):
        size += 0 if str(path) in files else path.stat().st_size
        files[str(path)] = path
        if len(files) > MAX_FILES or size > MAX_BYTES:
            break
    if len(files) > MAX_FILES or size > MAX_BYTES:
        raise InputError(
            f"A job can take {MAX_FILES:,} files and {MAX_BYTES // 10**6} MB along at most. Put "
            "larger ones on the cluster, and name them by their absolute paths there."
        )
    return files


def _paths_in(value: Any) -> Iterator[str]:
    """In specs, wherever they are: a baseline's is a key, and a network's may be an option."""
    if isinstance(value, Mapping):
        yield from _paths_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _paths_in(item)
    elif isinstance(value, str):
        head, *options = split_commas(value)
        networks = [text.partition("=")[2] for text in options if text.startswith("network=")]
        for spec in (head, *networks):
            if names_a_file(spec) and not spec.startswith("uci:"):
                anchored(spec)  # which refuses a file without a name to take from it
                yield spec.rpartition(":")[0]
            elif spec.endswith(SUFFIX):
                yield spec


def _neighbours(file: Path) -> Iterator[Path]:
    """The modules and packages beside it that it imports, directly or not."""
    pending, seen = [file], {file}
    while pending:
        for name in _imports(pending.pop()):
            module, package = file.parent / f"{name}.py", file.parent / name
            found = [module] if module.is_file() else sorted(package.glob("**/*.py"))
            for path in set(found) - seen:
                seen.add(path)
                pending.append(path)
                yield path


def _imports(file: Path) -> set[str]:
    names: set[str] = set()
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # running it will say what is wrong
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _files_under(given: Path) -> Iterable[Path]:
    path = absolute(given)
    if not path.exists():
        raise InputError(f"There is no {path} to ship.")
    path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
    if path.is_file():
        return [path]
    return _walk(path)


def _walk(folder: Path) -> Iterator[Path]:
    """Through links too. A loop of them ends at the system's limit, or at ours."""
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            yield path
        elif path.is_dir() and path.name != "__pycache__":
            yield from _walk(path)
