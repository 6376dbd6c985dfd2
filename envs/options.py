"""Validated settings, for games, players and configs alike."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from sparring.envs.errors import InputError, unknown


class Options(BaseModel):
    """A frozen record of settings that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads `yes` and `on` as True, which would pass for 1."""
        if isinstance(value, bool):
            expected = cls.model_fields[str(info.field_name)].annotation
            if {int, float} & {expected, *get_args(expected)}:
                raise ValueError("This is not a yes-or-no setting")
        return value

    @classmethod
    def read(cls, values: Mapping[str, Any], kind: str) -> Self:
        """Validate a user's `values`. `kind` is what a message calls one, such as "config key"."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            # A key under the wrong heading is as likely as a misspelt one.
            moved = [
                known for known in cls.dotted_keys() if known.endswith(f".{problem['loc'][-1]}")
            ]
            if moved:
                raise InputError(f"Unknown {kind} {key!r}. Did you mean {moved[0]!r}?")
            raise unknown(kind, key, cls.dotted_keys())
        if problem["type"] == "missing":
            raise InputError(f"The {kind} {key!r} is required: add {key}=VALUE.")
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "model_type":
            reason = f"It is a section: set a key in it, as in {key}.KEY=VALUE"
        if not key:
            raise InputError(f"{reason}.")
        raise InputError(f"Bad {kind} {key}={reprlib.repr(problem['input'])}: {reason}.")

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        """Every key, dotted where it lies in a section."""
        for name, field in cls.model_fields.items():
            yield name
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, Options):
                    yield from (f"{name}.{key}" for key in kind.dotted_keys())


def split_commas(spec: str) -> list[str]:
    """The parts of a spec. A comma inside JSON's brackets or quotes does not divide."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|.', spec, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """`["a=1", "b=2"]` as `{"a": "1", "b": "2"}`."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not pair.strip():
            raise InputError("An option is empty. Leave out the comma, or the space after it.")
        if not (key and equals):
            raise InputError(f"Cannot read {pair!r}: write it as key=value.")
        if key in values:
            raise InputError(f"{key!r} is given twice: keep one.")
        values[key] = value
    return values


def plain_value(text: str) -> Any:
    """An option for a user's code, where no schema says its type: as JSON if it can be."""
    words = {"true": True, "false": False, "none": None, "null": None}
    try:
        return words[text.lower()] if text.lower() in words else json.loads(text)
    except (ValueError, RecursionError):
        return text


def plain_text(value: Any) -> str:
    """The reverse of `plain_value`, with quotes only where they are needed."""
    bare = isinstance(value, str) and re.fullmatch(r"[\w./:+-]*", value)
    return value if bare and plain_value(value) == value else json.dumps(value)


def nested(values: Mapping[str, Any], dots: int = 2) -> dict[str, Any]:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`. Only so many dots divide: a key below may hold more."""
    root: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".", dots)
        level = root
        for section in sections:
            below = level.get(section, {})
            if isinstance(below, list | tuple) and all(isinstance(b, Mapping) for b in below):
                below = {str(place): item for place, item in enumerate(below)}
            if not isinstance(below, Mapping):
                raise InputError(f"Cannot set {key!r}: {section} is set to {below!r}.")
            level[section] = dict(below)
            level = level[section]
        level[name] = value
    return root
