"""Stored files: written whole or not at all, marked with a format version, and never pickled."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from sparring.envs.arrays import Array
from sparring.envs.errors import InputError

PARTIAL = re.compile(r"\..+\.\d+\.partial")  # the name of a file that is still being written


class DamageError(InputError):
    """A stored file cannot be read."""


class Format(NamedTuple):
    """A kind of stored file, and the version of it that this code writes."""

    kind: str
    version: int

    def stamp(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.kind, "version": self.version, **fields}

    def check(self, fields: Any, path: Path) -> dict[str, Any]:
        """The fields of a stamped record, if this code can read it."""
        if not isinstance(fields, dict) or fields.get("format") != self.kind:
            raise InputError(f"{path} is not a Sparring {self.kind}.")
        version = fields.get("version")
        if not isinstance(version, int) or version > self.version:
            raise InputError(
                f"{path} has format version {version}, and this Sparring reads up to "
                f"{self.version}. Upgrade Sparring to open it."
            )
        return {key: value for key, value in fields.items() if key not in ("format", "version")}

    def damaged(self, path: Path, cause: object) -> DamageError:
        return DamageError(f"Cannot read the {self.kind} {path}: {cause}.")


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[Any]:
    """An open file, which takes the place of `path` only once it is whole."""
    partial = partial_of(path)
    try:
        with partial.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, form: Format, fields: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(form.stamp(fields), indent=1).encode())


def read_json(path: Path, form: Format) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise form.damaged(path, error) from None
    return form.check(fields, path)


def write_tensors(
    path: Path, form: Format, fields: Mapping[str, Any], tensors: Mapping[str, Array]
) -> None:
    """One safetensors file, with the fields as JSON in its header."""
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = json.dumps(form.stamp(fields))
    metadata = {"sparring": header, "sha256": checksum(arrays, header)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


@contextlib.contextmanager
def _opened(path: Path, form: Format) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The file, and its fields."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = (file.metadata() or {}).get("sparring", "null")
            yield file, form.check(json.loads(header), path)
    except (OSError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise form.damaged(path, error) from None


def read_fields(path: Path, form: Format) -> dict[str, Any]:
    """Without the tensors, and so without the checksum's word for them."""
    with _opened(path, form) as (_, fields):
        return fields


def read_tensors(path: Path, form: Format) -> tuple[dict[str, Any], dict[str, Array]]:
    with _opened(path, form) as (file, fields):
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    if metadata.get("sha256") != checksum(tensors, metadata["sparring"]):
        raise form.damaged(path, "its content does not match its checksum")
    return fields, tensors


def checksum(tensors: Mapping[str, Array], header: str = "") -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(tensors):
        digest.update(np.ascontiguousarray(tensors[name]).data)
    return digest.hexdigest()
