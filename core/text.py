"""Reading a user's text file, in any encoding and with any line endings."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import charset_normalizer

from sparring.core.errors import InputError

MAX_BYTES = 2**30
UNICODE_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# Names are too little text to tell code pages apart: detecting those garbles some Western names.
CODE_PAGE = "cp1252"
ENCODING_HINT = "--encoding, such as cp1250 (Central European) or cp1251 (Cyrillic)"


@dataclass(frozen=True)
class TextFile:
    """A decoded text file, with helpers for errors that name a line."""

    path: Path
    text: str
    """The content, in which every line ends in a line feed alone."""
    encoding: str
    """The name of the codec that decoded it."""

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Self:
        """Read the file in the given encoding, or else in the one that is detected."""
        content = _read_bytes(path)
        try:
            codec = codecs.lookup(_detect_encoding(content) if encoding is None else encoding).name
            # An escape in place of a byte that the guess lacks keeps different names different.
            errors = "backslashreplace" if encoding is None else "strict"
            text = content.removeprefix(codecs.BOM_UTF8).decode(codec, errors)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: this is not {encoding} text. Give another --encoding."
            ) from None
        except (LookupError, ValueError):
            message = f"Unknown encoding {encoding!r}. Give another {ENCODING_HINT}."
            raise InputError(message) from None
        if "\0" in text:
            raise InputError(f"{path} is not text in {codec}. Unpack it, or save it as UTF-8.")
        # Files that were joined end to end have a byte-order mark at each join.
        text = text.replace("\ufeff", "")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return cls(path, text, codec)

    @property
    def is_unicode(self) -> bool:
        return self.encoding.startswith("utf")

    @property
    def is_pgn(self) -> bool:
        has_tags = re.search(r'^ *\[\w+ +"', self.text[:10_000], re.MULTILINE)
        return bool(has_tags) or self.path.suffix.lower() == ".pgn"

    def line_of(self, offset: int) -> int:
        """Return the line number, counted from 1, of the character at `offset`."""
        return self.text.count("\n", 0, offset) + 1

    def error_at(self, line: int, problem: object) -> InputError:
        """Return an `InputError` that reports `problem` at this line of the file."""
        return InputError(f"{self.path}, line {line}: {problem}")

    def encoding_note(self, samples: list[str]) -> str:
        """Return a note that names the encoding, and shows what it made of some of the text."""
        note = f"{self.path} was read as {self.encoding}"
        if not samples:
            return f"{note}."
        shown = "; ".join(samples)
        return f"{note}, which gives: {shown}. If that is wrong, give its {ENCODING_HINT}."


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, and so is read up to the limit.
            content = None if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if content is None or len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 1 GB. Split it into several files.")
    return content


def _detect_encoding(content: bytes) -> str:
    found = charset_normalizer.from_bytes(
        content,
        cp_isolation=UNICODE_ENCODINGS,
        # UTF-16 has a zero byte in every space and line end.
        cp_exclusion=None if b"\0" in content else ["utf_16_le", "utf_16_be"],
        threshold=1.0,
        preemptive_behaviour=False,
    ).best()
    return found.encoding if found else CODE_PAGE
