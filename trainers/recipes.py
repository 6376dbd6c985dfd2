"""Reading a config, by name or from a file, and laying changes over it."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import yaml

from sparring.envs.errors import InputError, unknown
from sparring.envs.options import nested, split_pairs
from sparring.envs.shipped import located
from sparring.players.runs import absolute
from sparring.trainers.settings import Settings

MAX_BYTES = 100_000
SECTIONS = {key.rpartition(".")[0] for key in Settings.dotted_keys()} - {"", "phases"}
Values = dict[str, Any]


def shipped() -> dict[str, str]:
    """The text of each shipped config, by name."""
    files = sorted(resources.files("sparring.configs").iterdir(), key=lambda file: file.name)
    return {f.name.removesuffix(".yaml"): f.read_text() for f in files if f.name.endswith(".yaml")}


def read_recipe(config: str) -> Values:
    """The keys that a shipped config or a YAML file sets, dotted."""
    path, named = absolute(located(config)), shipped()
    if config in named:
        values = _parse(named[config], config)
    elif path.is_file():
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for a config: the limit is {MAX_BYTES:,} bytes.")
        values = _parse(_decode(path.read_bytes()), config)
    elif path.suffix in (".yaml", ".yml") or "/" in config:
        raise InputError(f"There is no config file {path}.")
    else:
        raise unknown("config", config, named)
    if not isinstance(values, dict):
        raise InputError(f"{config} is not a config: it must have lines such as 'game: forest'.")
    if "behaviors" in values:
        raise InputError(
            f"{config} is an ML-Agents config. Copy its self_play block into one of ours, under a "
            "line such as 'game: forest'."
        )
    # As JSON would hold them, so that they compare equal to those in a checkpoint.
    plain: Values = json.loads(json.dumps(flatten(values), default=str, skipkeys=True))
    return plain


def read_overrides(overrides: Iterable[str] | Mapping[str, Any]) -> Values:
    """Dotted keys and their values, from a mapping or from `key=value` with YAML values."""
    if not isinstance(overrides, Mapping):
        pairs = split_pairs([overrides] if isinstance(overrides, str) else overrides)
        overrides = {key: _parse(text, f"the value of {key}") for key, text in pairs.items()}
    return flatten(overrides)


def flatten(values: Mapping[Any, Any], prefix: str = "") -> Values:
    """One dotted key for each setting. A setting whose value is a mapping stays whole."""
    flat: Values = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        if key in SECTIONS and (value is None or isinstance(value, Mapping)):
            flat |= flatten(value or {}, f"{key}.")
        elif key == "network" and isinstance(value, str):
            flat["network.kind"] = value
        else:
            flat[key] = value
    return flat


def resolve(values: Values) -> Settings:
    """Validated settings, from dotted keys."""
    return Settings.read(nested(values), "config key")


class _Loader(yaml.SafeLoader):
    """Refuses what plain YAML would take in silence or without bound."""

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
        """YAML 1.1 reads 010 as 8 and 1:30 as 90. The schema gets such text as it was written."""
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


def _decode(content: bytes) -> str:
    """Keys and values are ASCII, so an accent that is not UTF-8 can only spoil a comment."""
    utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return content.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = (
            f", line {error.problem_mark.line + 1}" if error.problem_mark and "\n" in text else ""
        )
        hint = " Check its indentation." if line and "not allowed" in str(error.problem) else ""
        raise InputError(f"Cannot read {source}{line}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        raise InputError(f"Cannot read {source}: it is not plain YAML text.") from None
