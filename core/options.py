"""Parsing and validation of options, for games, players and training configs."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from sparring.core.errors import InputError, unknown_name


class Options(BaseModel):
    """A frozen Pydantic model that rejects unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _reject_bool_for_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Reject a bool in a numeric field: YAML reads `yes` and `on` as True, which equals 1."""
        if isinstance(value, bool):
            expected = cls.model_fields[str(info.field_name)].annotation
            if {int, float} & {expected, *get_args(expected)}:
                raise ValueError("This is not a yes-or-no setting")
        return value

    @classmethod
    def read(cls, values: Mapping[str, Any], kind: str) -> Self:
        """Validate a user's `values`. `kind` is the word for a key in messages: "config key"."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            # A key under the wrong heading is as likely as a misspelt one.
            misplaced = [
                known for known in cls.dotted_keys() if known.endswith(f".{problem['loc'][-1]}")
            ]
            if misplaced:
                raise InputError(f"Unknown {kind} {key!r}. Did you mean {misplaced[0]!r}?")
            raise unknown_name(kind, key, cls.dotted_keys())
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
        """Yield every key, with nested ones written as `section.key`."""
        for name, field in cls.model_fields.items():
            yield name
            for field_type in (field.annotation, *get_args(field.annotation)):
                if isinstance(field_type, type) and issubclass(field_type, Options):
                    yield from (f"{name}.{key}" for key in field_type.dotted_keys())


def split_commas(spec: str) -> list[str]:
    """Split a spec at its commas, except those inside JSON brackets or quotes."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|.', spec, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Parse `["a=1", "b=2"]` into `{"a": "1", "b": "2"}`."""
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


def parse_value(text: str) -> Any:
    """Parse an option that has no declared type: as JSON if possible, or else as a string."""
    literals = {"true": True, "false": False, "none": None, "null": None}
    try:
        return literals[text.lower()] if text.lower() in literals else json.loads(text)
    except (ValueError, RecursionError):
        return text


def format_value(value: Any) -> str:
    """Format a value so that `parse_value` reads it back, with quotes only where needed."""
    bare = isinstance(value, str) and re.fullmatch(r"[\w./:+-]*", value)
    return value if bare and parse_value(value) == value else json.dumps(value)


def unflatten(values: Mapping[str, Any], max_splits: int = 2) -> dict[str, Any]:
    """Turn `{"a.b": 1}` into `{"a": {"b": 1}}`. A key is split at its first `max_splits` dots."""
    root: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".", max_splits)
        level = root
        for section in sections:
            child = level.get(section, {})
            if isinstance(child, list | tuple) and all(isinstance(b, Mapping) for b in child):
                child = {str(index): item for index, item in enumerate(child)}
            if not isinstance(child, Mapping):
                raise InputError(f"Cannot set {key!r}: {section} is set to {child!r}.")
            level[section] = dict(child)
            level = level[section]
        level[name] = value
    return root
