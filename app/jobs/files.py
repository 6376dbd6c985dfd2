"""Finding the user's files that a command names, which must be uploaded with its job."""

import ast
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.options import split_commas
from sparring.core.user_code.loading import absolute_spec, is_file_spec
from sparring.players.registry import model_path
from sparring.players.snapshots.runs import absolute
from sparring.players.snapshots.snapshot import SUFFIX
from sparring.trainers.config import files as config_files
from sparring.trainers.config.schema import resolve
from sparring.trainers.run import exploit
from sparring.trainers.sweeps.design import read_space

MAX_BYTES, MAX_FILES = 90_000_000, 10_000  # Ray's server takes no upload of 100 MB


def files_for(arguments: Mapping[str, Any], extra: Sequence[Path]) -> dict[str, Path]:
    """Return the full path of each file that a command needs, by the path as it was written.

    `arguments` are the command's parsed arguments, and `extra` are the paths given to --ship. An
    absolute path that does not exist here may exist on the cluster, and is left out.
    """
    if "config" in arguments:
        config = arguments["config"] or exploit.CONFIG
        values = config_files.read_config(config, arguments.get("encoding"))
        if "player" in arguments:
            values |= {"game": arguments["game"], "exploit": arguments["player"]}
        if "trials" in arguments:
            fixed, space = read_space(arguments["overrides"] or ())
            named = [*(domain.values for domain in space.values()), *(arguments["opponents"] or ())]
        else:
            fixed, named = config_files.read_overrides(arguments["overrides"] or ()), []
        values |= fixed
        if not arguments["resume"]:
            resolve(values)  # so that a mistake is refused at once
        game = values.pop("game", None)
        written = [*_paths_in([values, named]), *_paths_in(game, is_game=True)]
        written += [] if config in config_files.shipped() else [config]
    else:
        written = [*_paths_in(arguments["game"], is_game=True), *_paths_in([*arguments["players"]])]
        written += [str(Path(arguments["book"]))] if arguments["book"] else []

    files: dict[str, Path] = {}
    for text in written:
        if absolute(text).exists():
            files[text] = absolute(text).resolve()
        elif not Path(text).is_absolute():
            raise InputError(f"There is no file {absolute(text)}.")
    code = [path for path in files.values() if path.suffix == ".py"]
    folders = [*extra, *filter(Path.is_dir, files.values())]
    size = sum(path.stat().st_size for path in set(files.values()))
    for path in itertools.chain(*map(_local_imports, code), *map(_files_under, folders)):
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


def _paths_in(value: Any, is_game: bool = False) -> Iterator[str]:
    """Yield the file paths in the specs anywhere within a config's value.

    A baseline's spec is a key, and a network's may be an option of another spec.
    """
    if isinstance(value, Mapping):
        yield from _paths_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _paths_in(item)
    elif isinstance(value, str) and not is_game and (model := model_path(value)):
        yield model
    elif isinstance(value, str):
        head, *options = split_commas(value)
        networks = [text.partition("=")[2] for text in options if text.startswith("network=")]
        for spec in (head, *networks):
            if is_file_spec(spec) and not spec.startswith("uci:"):
                absolute_spec(spec)  # which refuses a file without a name to take from it
                yield spec.rpartition(":")[0]
            elif spec.endswith(SUFFIX):
                yield spec


def _local_imports(file: Path) -> Iterator[Path]:
    """Yield the modules and packages beside a file that it imports, directly or not."""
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
    """Return the top-level names that a file imports."""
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
    """Yield the files under a folder, except hidden ones, following links.

    A loop of links ends at the system's limit, or at `MAX_FILES`.
    """
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            yield path
        elif path.is_dir() and path.name != "__pycache__":
            yield from _walk(path)
