"""Creating a user's environment from its source: a spec without its options.

A source is `gymnasium:ID`, `pettingzoo:ID`, `rllib:NAME` or `path/to/file.py:factory`.
"""

import ast
import copy
import functools
import hashlib
import importlib
import inspect
import os
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import pettingzoo

from sparring.core.errors import InputError, unknown_name
from sparring.core.options import format_value
from sparring.core.user_code.job_files import local_path
from sparring.core.user_code.loading import (
    absolute_spec,
    is_file_spec,
    load_object,
    wrap_user_errors,
)
from sparring.envs.wrappers import rllib_registry

LIBRARIES = ("gymnasium:", "pettingzoo:", rllib_registry.PREFIX)
CONFIG_PARAMETER = re.compile(r"(\w*_)?(config|conf|cfg|context|ctx)(_dict)?|_")
"""The names under which a constructor takes RLlib's one dict of options."""
PETTINGZOO_FACTORIES = ("env", "raw_env", "parallel_env")  # which every game's module has
HIDDEN_INFORMATION = dict.fromkeys(
    ("leduc_holdem", "texas_holdem", "texas_holdem_no_limit", "gin_rummy", "hanabi"), True
) | dict.fromkeys(("chess", "connect_four", "go", "rps", "tictactoe"), False)
"""Whether each of PettingZoo's classic games has hidden information."""


def is_user_source(source: str) -> bool:
    return source.startswith(LIBRARIES) or is_file_spec(source)


def format_spec(source: str, options: Mapping[str, Any]) -> str:
    """Return the spec `source,key=value,...`."""
    return ",".join([source, *(f"{key}={format_value(value)}" for key, value in options.items())])


def canonical_source(source: str) -> str:
    """Return the source in the form that means the same in every process, if it exists."""
    if source.startswith(rllib_registry.PREFIX):
        creator_version(source)
        return source
    return absolute_spec(source) if is_file_spec(source) else _full_id(source)


def creator_version(source: str) -> bytes | None:
    """Return a value that changes when a registered name is given to another creator."""
    name = source.removeprefix(rllib_registry.PREFIX)
    return None if name == source else rllib_registry.pickled_creator(name)


def hides_information(env: Any) -> bool | None:
    """Return whether the environment has hidden information, if its metadata or its name says."""
    metadata = getattr(env, "metadata", None) or {}
    if isinstance(declared := metadata.get("hidden_information"), bool):
        return declared
    if not type(getattr(env, "unwrapped", env)).__module__.startswith("pettingzoo.classic"):
        return None
    return HIDDEN_INFORMATION.get(re.sub(r"_v\d+$", "", metadata.get("name", "")))


def code_checksum(source: str) -> str | None:
    """Return a hash of the code in a user's file, without its comments, or None for an id."""
    if not is_file_spec(source):
        return None
    with wrap_user_errors(source):
        code = ast.unparse(ast.parse(local_path(source.rpartition(":")[0]).read_bytes()))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def env_factory(source: str, arguments: Mapping[str, Any]) -> Callable[[], Any]:
    """Return a function that creates an environment from a canonical source.

    The function does not talk to Ray, so a forked child may call it.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    library, _, rest = source.partition(":")
    with wrap_user_errors(source):
        creator = rllib_registry.find_creator(rest) if library == "rllib" else None

    def create() -> Any:
        with wrap_user_errors(source), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # one copy of each would come from every environment
            if creator:
                return creator(_env_context(arguments))
            if library == "gymnasium":
                return gymnasium.make(rest, **{"disable_env_checker": True, **arguments})
            if library == "pettingzoo":
                name = _full_id(source).rpartition(":")[2]
                # In the AEC form of a simultaneous game, a copy would show the other side's move.
                kind = "parallel" if name in pettingzoo.parallel_registry else "aec"
                return pettingzoo.make(kind, name, **arguments)
            factory = load_object(source)
            if _wants_config(factory, arguments):
                return factory(_env_context(arguments))
            return factory(**arguments)

    return create


def register_creator(creator: Callable[..., Any], name: str = "") -> str:
    """Register an environment's class or function, by default under its name. Return the source."""
    name = name or getattr(creator, "__name__", "")
    if name in PETTINGZOO_FACTORIES and creator.__module__ != "__main__":
        name = f"{creator.__module__.rpartition('.')[2]}_{name}"
    if not (name.isidentifier() and name.isascii()):
        raise InputError(
            f"The environment {creator!r} has no name to store results under. Give it one with "
            "ray.tune.register_env(NAME, creator), and pass that name."
        )
    with wrap_user_errors(f"Registering {name}"):
        rllib_registry.register(name, functools.partial(_create_from_config, creator))
    return rllib_registry.PREFIX + name


def register_anonymous(creator: Callable[..., Any]) -> str:
    """Register a factory that has no name under that of the class which it makes."""
    with wrap_user_errors("The game's factory"):
        env = _create_from_config(creator, {})
    return register_creator(creator, type(getattr(env, "unwrapped", env)).__name__)


def class_source(cls: type) -> str:
    """Return `path/to/file.py:Class` for a class at the top level of a file."""
    # A class from a script reaches a worker by value, where only its methods still know the file.
    members = (getattr(member, "fget", member) for member in vars(cls).values())
    methods = [m for m in members if inspect.isfunction(m) and m.__module__ == cls.__module__]
    try:
        file = inspect.getfile(inspect.unwrap(methods[0]) if methods else cls)
    except (OSError, TypeError):
        file = ""
    if cls.__qualname__ != cls.__name__ or not (
        file.endswith(".py") and local_path(file).is_file()
    ):
        raise InputError(
            f"Workers load the compiled game {cls.__name__} from its file: define it at the top "
            "level of a .py file."
        )
    return absolute_spec(f"{file}:{cls.__name__}")


def _full_id(source: str) -> str:
    """Expand an id, such as `pettingzoo:connect_four_v3` to `...:classic/connect_four-v3`."""
    library, _, rest = source.partition(":")
    module, colon, name = rest.rpartition(":")
    if module:
        with wrap_user_errors(f"Importing {module}"):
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
        raise unknown_name(f"{library} id", name, known)
    newest = max(found, key=lambda id_: (-id_.count("/"), len(id_), id_))  # not phys2d/CartPole
    return f"{library}:{module}{colon}{newest}"


def _env_context(arguments: Mapping[str, Any]) -> Any:
    """Return the options as RLlib passes them. They are copied, since many environments pop."""
    from ray.rllib.env.env_context import EnvContext

    return EnvContext(copy.deepcopy(dict(arguments)), worker_index=0, num_workers=0)


def _create_from_config(creator: Callable[..., Any], config: Mapping[str, Any]) -> Any:
    """Call `creator` with the config, as RLlib does, unless it takes the options as keywords."""
    if _accepts_keywords(creator, config) and not _has_config_parameter(creator, config):
        return creator(**config)
    return creator(config)


def _wants_config(factory: Callable[..., Any], arguments: Mapping[str, Any]) -> bool:
    """Return whether a factory from a file takes its options as one dict, and not as keywords."""
    # RLlib always passes a config, so a `MultiAgentEnv` often fails with its default of None.
    is_rllibs = any(base.__name__ == "MultiAgentEnv" for base in getattr(factory, "__mro__", ()))
    return _has_config_parameter(factory, arguments) and (
        is_rllibs or not _accepts_keywords(factory, arguments)
    )


def _has_config_parameter(creator: Callable[..., Any], arguments: Mapping[str, Any]) -> bool:
    """Return whether the first parameter is named like a config, and is not itself an option."""
    first = next(iter(_signature(creator).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.name not in arguments and bool(CONFIG_PARAMETER.fullmatch(first.name))


def _accepts_keywords(creator: Callable[..., Any], arguments: Mapping[str, Any]) -> bool:
    try:
        _signature(creator).bind(**arguments)
    except TypeError:
        return False
    return True


def _signature(creator: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(creator)
    except ValueError:  # an extension type may have none
        return inspect.signature(lambda **keywords: None)
