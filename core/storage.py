"""JSON and safetensors files that are written atomically, versioned, and never pickled."""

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

from sparring.core.arrays import Array
from sparring.core.errors import InputError

PARTIAL_NAME = re.compile(r"\..+\.\d+\.partial")  # the name of a file that is still being written


class CorruptFileError(InputError):
    """A stored file is corrupt or unreadable."""


class Format(NamedTuple):
    """A kind of stored file, and the version of it that this code writes."""

    kind: str
    version: int

    def stamp(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return `fields` with this format's name and version added."""
        return {"format": self.kind, "version": self.version, **fields}

    def check(self, fields: Any, path: Path) -> dict[str, Any]:
        """Check a record's format name and version, and return its other fields."""
        if not isinstance(fields, dict) or fields.get("format") != self.kind:
            raise InputError(f"{path} is not a Sparring {self.kind}.")
        version = fields.get("version")
        if not isinstance(version, int) or version > self.version:
            raise InputError(
                f"{path} has format version {version}, and this Sparring reads up to "
                f"{self.version}. Upgrade Sparring to open it."
            )
        return {key: value for key, value in fields.items() if key not in ("format", "version")}

    def read_error(self, path: Path, cause: object) -> CorruptFileError:
        """Return the error for a file of this format that cannot be read."""
        return CorruptFileError(f"Cannot read the {self.kind} {path}: {cause}.")


def partial_path(path: Path) -> Path:
    """Return the temporary path that this process writes before renaming it to `path`."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


@contextlib.contextmanager
def atomic_open(path: Path, mode: str = "wb", **options: Any) -> Iterator[Any]:
    """Open a temporary file, and rename it to `path` if the block ends without an error."""
    partial = partial_path(path)
    try:
        with partial.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_open(path) as file:
        file.write(content)


def write_json(path: Path, file_format: Format, fields: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(file_format.stamp(fields), indent=1).encode())


def read_json(path: Path, file_format: Format) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise file_format.read_error(path, error) from None
    return file_format.check(fields, path)


def write_tensors(
    path: Path, file_format: Format, fields: Mapping[str, Any], tensors: Mapping[str, Array]
) -> None:
    """Write one safetensors file, with the fields as JSON in its header, and copy no tensor.

    The library's `save` holds the whole file in memory twice. Its `save_file` makes a file that
    only its owner can read, and does not raise a full disk as an `OSError`.
    """
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    record = json.dumps(file_format.stamp(fields))
    # With the widest types first, every tensor is aligned.
    arrays = dict(sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])))
    with atomic_open(path) as file:
        file.write(_header(arrays, {"sparring": record, "sha256": checksum(arrays, record)}))
        file.writelines(array.data for array in arrays.values())


def _header(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> bytes:
    """Return the start of a safetensors file in which these arrays follow, in this order."""
    entries: dict[str, Any] = {"__metadata__": metadata}
    offset = 0
    for name, array in arrays.items():
        spec = safetensors.TensorSpec(
            dtype=array.dtype.name,
            shape=array.shape,
            data_ptr=array.ctypes.data,
            data_len=array.nbytes,
        )
        span = [offset, offset := offset + array.nbytes]
        entries[name] = {"dtype": spec.dtype, "shape": array.shape, "data_offsets": span}
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


@contextlib.contextmanager
def _open_safetensors(path: Path, file_format: Format) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield the open safetensors file, and the fields in its header."""
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            header = (file.metadata() or {}).get("sparring", "null")
            yield file, file_format.check(json.loads(header), path)
    except (OSError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise file_format.read_error(path, error) from None


def read_fields(path: Path, file_format: Format) -> dict[str, Any]:
    """Return the header's fields. The tensors are not read, so the checksum is not verified."""
    with _open_safetensors(path, file_format) as (_, fields):
        return fields


def read_tensors(path: Path, file_format: Format) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header's fields and the tensors, after verifying the checksum."""
    with _open_safetensors(path, file_format) as (file, fields):
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    if metadata.get("sha256") != checksum(tensors, metadata["sparring"]):
        raise file_format.read_error(path, "its content does not match its checksum")
    return fields, tensors


def checksum(tensors: Mapping[str, Array], header: str = "") -> str:
    """Return the SHA-256 of `header` and of the tensors' bytes, in the order of their names."""
    digest = hashlib.sha256(header.encode())
    for name in sorted(tensors):
        digest.update(np.ascontiguousarray(tensors[name]).data)
    return digest.hexdigest()
