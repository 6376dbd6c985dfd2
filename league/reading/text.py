"""A user's text file, in any common encoding and with any line ends."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import charset_normalizer

from sparring.envs.errors import InputError

MAX_BYTES = 2**30
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
UTF_8_LETTER = re.compile(rb"[\xc3-\xc5][\x80-\xbf]")  # a Latin one with an accent


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str
    """Every line ends in a line feed alone."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                # A pipe has no size, and so is read up to the limit.
                content = None if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if content is None or len(content) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 GB. Split it into several files.")
        found = charset_normalizer.from_bytes(
            content, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False
        ).best()
        if found is None or "\0" in (text := str(found)):
            raise InputError(f"{path} is not text. Unpack it, or save it as UTF-8.")
        if found.encoding == "cp1252" and (stray := UTF_8_LETTER.search(content)):
            line = content.count(b"\n", 0, stray.start()) + 1
            raise InputError(
                f"{path}, line {line}: this is UTF-8, and other lines are not. Mend them."
            )
        # Files that were joined end to end have a byte-order mark at each seam.
        text = text.replace("\ufeff", "")
        return cls(path, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)

    @property
    def is_pgn(self) -> bool:
        has_tags = re.search(r'^ *\[\w+ +"', self.text[:10_000], re.MULTILINE)
        return bool(has_tags) or self.path.suffix.lower() == ".pgn"

    def line_of(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def refusal(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")
