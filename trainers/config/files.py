"""Reading a YAML config, by name or from a file, and the overrides that are laid over it."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import split_pairs
from sparring.core.text import TextFile
from sparring.core.user_code.job_files import local_path
from sparring.envs.registry import find_game
from sparring.players.objects import distinct_names
from sparring.players.player import Player
from sparring.players.registry import player_specs
from sparring.players.snapshots.runs import absolute
from sparring.trainers.config.schema import Values, flatten

MAX_BYTES = 100_000
# Text from a web page has no-break spaces, which YAML takes for letters. Quoted ones are meant.
_ODD_SPACE = r"[\xa0\u2000-\u200a\u202f\u3000]"
_ODD_SPACES = re.compile(rf"""("[^"\n]*"|'[^'\n]*')|(?<!\w){_ODD_SPACE}|{_ODD_SPACE}(?!\w)""")

log = logging.getLogger(__name__)


def shipped() -> dict[str, str]:
    """Return the text of each shipped config, by name."""
    return {name: text for name, text in _packaged().items() if "@" not in name}


def versions_of(config: Values) -> list[Values]:
    """Return the config, and if it is a shipped one that was retuned, what earlier releases had.

    Those are kept as `NAME@RELEASE.yaml`, so that a resume does not take an upgrade for an edit.
    """
    texts = {name: text for name, text in _packaged().items() if "@" in name}
    same = [name for name in texts if read_config(name.partition("@")[0]) == config]
    return [config, *(_plain(parse_yaml(texts[name], name)) for name in same)]


def _packaged() -> dict[str, str]:
    files = sorted(resources.files("sparring.configs").iterdir(), key=lambda file: file.name)
    return {f.name.removesuffix(".yaml"): f.read_text() for f in files if f.name.endswith(".yaml")}


def read_config(config: str, encoding: str | None = None) -> Values:
    """Return the dotted keys that a shipped config or a YAML file sets, with their values."""
    path, named = absolute(local_path(config)), shipped()
    if config in named:
        values = parse_yaml(named[config], config)
    elif path.is_file():
        values = _read_file(path, config, encoding)
    elif path.suffix in (".yaml", ".yml") or "/" in config:
        raise InputError(f"There is no config file {path}.")
    else:
        raise unknown_name("config", config, named)
    if not isinstance(values, dict):
        raise InputError(f"{config} is not a config: it must have lines such as 'game: forest'.")
    if "behaviors" in values:
        raise InputError(
            f"{config} is an ML-Agents config. Copy its self_play block into one of ours, under a "
            "line such as 'game: forest'."
        )
    plain = _plain(values)
    if config not in named and isinstance(plain.get("game"), str):
        plain["game"] = _beside(config, plain["game"])
    return plain


def _plain(values: Values) -> Values:
    """Return dotted keys, as JSON would hold them, so that they equal those in a checkpoint."""
    plain: Values = json.loads(json.dumps(flatten(values), default=str, skipkeys=True))
    return plain


def _beside(config: str, game: str) -> str:
    """Return the game with its file in the config's folder, if it is only there."""
    file, colon, rest = game.partition(".py:")
    here, there = f"{file}.py", str(Path(config).parent / f"{file}.py")
    is_moved = colon and not absolute(local_path(here)).exists()
    return f"{there}:{rest}" if is_moved and absolute(local_path(there)).exists() else game


def read_overrides(overrides: Iterable[str] | Mapping[str, Any]) -> Values:
    """Return dotted keys and their values, from a mapping or from `key=value` in YAML."""
    if not isinstance(overrides, Mapping):
        pairs = split_pairs([overrides] if isinstance(overrides, str) else overrides)
        overrides = {key: parse_yaml(text, f"the value of {key}") for key, text in pairs.items()}
    with distinct_names():
        return {key: _as_specs(key, value) for key, value in flatten(overrides).items()}


def _as_specs(key: str, value: Any) -> Any:
    """Return a setting with a spec in place of each game or player that is a Python object."""
    if key == "game" and (callable(value) or hasattr(value, "reset")):
        return find_game(value).spec
    if key == "exploit" and _is_object(value):
        return player_specs([value])[0]
    if key == "rating.anchors" and isinstance(value, list | tuple) and any(map(_is_object, value)):
        return player_specs(value)
    if key.endswith("baselines") and isinstance(value, Mapping) and any(map(_is_object, value)):
        return dict(zip(player_specs(list(value)), value.values(), strict=True))
    if key == "phases" and isinstance(value, list | tuple):
        return [_as_specs("phase", phase) for phase in value]
    if key == "phase" and isinstance(value, Mapping):
        return {name: _as_specs(str(name), setting) for name, setting in value.items()}
    return value


def _is_object(player: object) -> bool:
    return callable(player) or isinstance(player, Player)


class _Loader(yaml.SafeLoader):
    """A loader that refuses what plain YAML would take in silence or without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise _problem("aliases are not supported", self.get_mark())
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _problem(f"{key.value!r} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_number(self, node: Any) -> Any:
        """Leave 010 and 1:30 as text, which YAML 1.1 would read as 8 and 90."""
        text = str(node.value)
        if ":" in text or (text.startswith("0") and text[1:].isdigit()):
            return text
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
# YAML 1.1 takes 1e6 and 1e-3 for text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _problem(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _read_file(path: Path, source: str, encoding: str | None) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large for a config: the limit is {MAX_BYTES:,} bytes.")
    file = TextFile.read(path, encoding)
    values = parse_yaml(_ODD_SPACES.sub(lambda found: found[1] or " ", file.text), source)
    if encoding is None and not file.is_unicode:
        words = re.findall(r"[^\s'\"]+", str(values))  # so that comments raise no warning
        if guessed := [word for word in words if not word.isascii() or "\\x" in word]:
            log.warning("%s", file.encoding_note(guessed))
    return values


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"Cannot read {source}{_explained(error, text)}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        raise InputError(f"Cannot read {source}: it is not plain YAML text.") from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> str:
    """Return the line and cause of an error. YAML itself trips only on the line after a bad key."""
    if error.problem_mark is None or "\n" not in text:
        return f": {error.problem}."
    lines = text.split("\n")[: error.problem_mark.line + 1]
    for number, line in enumerate(lines, 1):
        if key := re.match(r" *([a-z_.]+)(?::[^\s/\\]| *=)(?!.*:(?:\s|$))", line):
            return f", line {number}: write '{key[1]}: ', with a colon and then a space."
    if re.match(r" *\t", lines[-1]):
        return f", line {len(lines)}: indent with spaces, not tabs."
    hint = " Check its indentation." if "not allowed" in str(error.problem) else ""
    return f", line {len(lines)}: {error.problem}.{hint}"
