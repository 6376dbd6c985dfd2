"""The exception for a user's mistake, and messages that suggest the fix."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not in `known`, suggesting the closest match."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
        fix = f"Did you mean {nearest[0]!r}?"
    elif choices:
        fix = f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"
    else:
        fix = "There are none to choose from."
    return InputError(f"Unknown {kind} {name!r}. {fix}")
