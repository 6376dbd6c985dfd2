"""The pinned public surface: a text file with one promise on each line.

A line reads `SUBJECT`, `SUBJECT: FACT` or `SUBJECT: FACT = DEFAULT`.
"""

from pathlib import Path

PIN = Path(__file__).with_name("surface.txt")
REQUIRES = ": requires "


def pinned():
    return set(PIN.read_text(encoding="utf-8").splitlines()) if PIN.exists() else set()


def breaks(promised, present):
    """Return a sentence for each way in which the present surface is less than the promised one.

    More names are welcome, and so is a default for what had none. A requirement is the reverse of
    a promise: it may be dropped, but nothing that was pinned may get a new one.
    """
    kept = present | {line.partition(" = ")[0] for line in present}
    lost = [line for line in promised - kept if REQUIRES not in line]
    demanded = [line for line in present - promised if line.partition(REQUIRES)[0] in promised]
    return [f"lost: {line}" for line in sorted(lost)] + [f"new: {x}" for x in sorted(demanded)]


def grown(promised, present):
    """Return the promises with the present surface added. Only a dropped requirement leaves."""
    return {line for line in promised if REQUIRES not in line} | present
