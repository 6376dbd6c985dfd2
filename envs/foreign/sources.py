"""Making a user's environment: from a registry's id, or by a function in a file."""

import importlib
import os
import re
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import pettingzoo

from sparring.envs.errors import unknown
from sparring.envs.user_code import blaming, load_object


def full_id(source: str) -> str:
    """`pettingzoo:connect_four_v3` as `pettingzoo:classic/connect_four-v3`, and so on."""
    library, _, rest = source.partition(":")
    module, colon, name = rest.rpartition(":")
    if module:
        with blaming(f"Importing {module}"):
            importlib.import_module(module)
    if library == "gymnasium":
        known = list(gymnasium.registry)
    else:
        known = list(pettingzoo.aec_registry | pettingzoo.parallel_registry)
    # An id may leave out its namespace or version, or be written as its module is.
    written = re.sub(r"_v(\d+)$", r"-v\1", name.removeprefix("pettingzoo.").replace(".", "/"))
    pattern = rf"(.*/)?{re.escape(written)}(-v\d+)?"
    found = [name] if name in known else [id_ for id_ in known if re.fullmatch(pattern, id_)]
    if not found:
        raise unknown(f"{library} id", name, known)
    newest = max(found, key=lambda id_: (-id_.count("/"), len(id_), id_))  # not phys2d/CartPole
    return f"{library}:{module}{colon}{newest}"


def open_env(source: str, arguments: Mapping[str, Any]) -> Any:
    """`source` is what `full_id` returns, or `/path/to/file.py:factory`."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    library, _, rest = source.partition(":")
    with blaming(source), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # one copy of each would come from every environment
        if library == "gymnasium":
            return gymnasium.make(rest, **{"disable_env_checker": True, **arguments})
        if library == "pettingzoo":
            name = full_id(source).rpartition(":")[2]
            # In the AEC form of a simultaneous game, a copy would show the other side's move.
            kind = "parallel" if name in pettingzoo.parallel_registry else "aec"
            return pettingzoo.make(kind, name, **arguments)
        return load_object(source)(**arguments)
