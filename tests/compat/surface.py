"""The public surface of the installed Sparring, found by using it.

`python -m compat.surface` adds what is new to the pin, unless a promise in it is broken.
"""

import contextlib
import csv
import dataclasses
import importlib
import inspect
import json
import operator
import sys
import tempfile
from pathlib import Path

import gymnasium
import pettingzoo
import yaml

from compat import pin, public
from compat.jobs_api import jobs_api
from compat.runs import RUNS
from sparring.envs import InputError
from sparring.infra import ray_session
from sparring.players import load

PACKAGES = ("envs", "envs.kit", "envs.rllib", "players", "league", "trainers", "infra")
PROTOCOLS = ("__getitem__", "__iter__", "__len__", "__contains__")
INTERNAL = {
    f"python sparring.envs.kit.CompiledGame.{n}"
    for n in (
        *("env_seed", "notes", "rules_differ", "why_unsearchable", "planes_first"),
        *("is_win_loss", "has_opponents", "needs_mixed_strategy", "takes_masked_actions"),
    )
} | {
    *(f"python sparring.players.Player.{name}" for name in ("file", "policy_samples")),
    "python sparring.trainers.ExploitResult.of",
}
RLLIB_METHODS = (
    "self_play",
    "exploiters",
    "rating",
    "from_yaml",
    "algo_class.get_player",
    "algo_class.save_snapshot",
)
GAMES = ("forest", "betting", "chess", "chess:shaping=true", "2048", "tetris")
# No public call lists player options, or the choices of a game's option. Name new ones here.
SPECS = {
    "forest": [
        "random,name=a",
        "table",
        "mcts:10",
        "champion@0.1",
        "champion,sample=true",
        "champion,sims=4,root=puct",
        "champion,sims=4,root=gumbel",
    ],
    "betting": ["table", "random-split", "champion,sims=4"],
    "chess": [
        "champion,nodes=10,ms=10",
        "uci:ENGINE,ms=10,nodes=10,depth=1,timeout=60,args=a",
        "uci:ENGINE,tc=10+0.1",
    ],
    "2048": ["champion,depth=1"],
    "tetris": ["dellacherie", "champion,depth=1"],
    "2048:rules=standard": ["random"],
    "tetris:time_limit=null": ["random"],
    "chess:rules=king-capture,encoding=pieces,invalid=penalise,max_plies=null": ["random"],
    "chess:starts=standard+kings-and-rooks+kings-and-pawns": ["random"],
    "chess:starts.standard=3,starts.kings-and-pawns=1": ["random"],
    "chess:fen=4k3/8/8/8/8/8/4P3/4K3 w - - 0 1": ["random"],
    "gymnasium:FrozenLake-v1,is_slippery=false,step_limit=20": ["mcts:2"],
    "pettingzoo:classic/tictactoe-v3,per_seat=true": ["random"],
    "pettingzoo:classic/tictactoe-v3,sparring_mask=joint": ["random"],
    "pettingzoo:classic/tictactoe-v3,sparring_history=1,sparring_hidden=false": ["mcts:2"],
    "pettingzoo:classic/tictactoe-v3,sparring_utility=general_sum": ["random"],
    "openspiel:kuhn_poker,players=3,per_seat=true": ["random", "mcts:2"],
}
TRAINED = ("ppo", "league", "dqn", "zero", "tables", "tetris", "nnue")
TOURNAMENTS = {
    "forest": ["forest", "table", "mcts:5", "random", "--first-mover"],
    "sprt": ["betting", "table", "random", "--sprt", "0,50"],
    "payoffs": ["openspiel:kuhn_poker", "table", "random"],
    "three": ["openspiel:kuhn_poker,players=3", "mcts:2", "random"],
    "team": ["openspiel:tiny_hanabi", "table", "random"],
    "solo": ["tetris:time_limit=20", "dellacherie", "random"],
}


def python_names():
    """Yield each exported name, with its parameters or its members."""
    for package in PACKAGES:
        module = importlib.import_module(f"sparring.{package}")
        for name in module.__all__:
            subject, value = f"python {module.__name__}.{name}", getattr(module, name)
            yield subject
            if inspect.isclass(value):
                yield from _members(subject, value)
            elif callable(value):
                yield from _parameters(subject, inspect.signature(value).parameters.values())
    for name in vars(load("random", "forest")):
        if name[0] != "_" and (line := f"python sparring.players.Player.{name}") not in INTERNAL:
            yield line


def rllib_names():
    """Yield the RLlib configs with their settings, and the methods that we add to RLlib's."""
    module = importlib.import_module("sparring.trainers.rllib")
    for name in module.__all__:
        config, subject = getattr(module, name)(), f"python {module.__name__}.{name}"
        yield subject
        yield from (f"{subject}: training takes {key}" for key in config._hyperparameters())
        for path in RLLIB_METHODS:
            parameters = inspect.signature(operator.attrgetter(path)(config)).parameters.values()
            yield from _parameters(f"{subject}.{path}", (p for p in parameters if p.name != "self"))


def _members(subject, cls):
    """Yield what Sparring's own classes give `cls`, and not what it inherits from a library."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("sparring.")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    names = {name for name in names if not name.startswith(("_", "model_")) or name in PROTOCOLS}
    for name in (name for name in names if f"{subject}.{name}" not in INTERNAL):
        yield f"{subject}.{name}"
        member = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            parameters = inspect.signature(getattr(cls, name)).parameters.values()
            yield from _parameters(f"{subject}.{name}", (p for p in parameters if p.name != "self"))
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins":
            yield f"{subject}: subclass of {base.__name__}"
    for name in getattr(cls, "__abstractmethods__", ()):
        yield f"{subject}{pin.REQUIRES}a subclass to define {name}"
    if dataclasses.is_dataclass(cls) or any({"__init__", "__new__"} & set(vars(b)) for b in own):
        yield from _parameters(subject, inspect.signature(cls).parameters.values())


def _parameters(subject, parameters):
    for number, parameter in enumerate(parameters, 1):
        name, kind = parameter.name, parameter.kind
        if kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{subject}: any {kind.description.split()[-1]} arguments"
            continue
        shown = "a function" if callable(parameter.default) else repr(parameter.default)
        default = "" if parameter.default is parameter.empty else f" = {shown}"
        if not default:
            yield f"{subject}{pin.REQUIRES}{name}"
        if kind is not parameter.KEYWORD_ONLY:
            yield f"{subject}: argument {number} is {name}{default}"
        if kind is not parameter.POSITIONAL_ONLY:
            yield f"{subject}: keyword {name}{default}"


def commands(command=None, subject="command sparring"):
    """Yield each command, with its arguments and flags."""
    command = command or public.parser()
    yield subject
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        if parameter in arguments:
            names = [f"argument {arguments.index(parameter) + 1}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        value = "" if parameter in arguments or parameter.is_flag else " VALUE"
        for name in names:
            default = "" if parameter.required else f" = {parameter.default!r}"
            yield f"{subject}: {name}{value}{default}"
            if parameter.multiple or parameter.nargs == -1:
                yield f"{subject}: {name} may be repeated"
            if parameter.required:
                yield f"{subject}{pin.REQUIRES}{name}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{subject} {name}")


def games_and_players():
    """Yield the games' options and registered ids, and the specs that load."""
    for game in GAMES:
        for key, value in _flat(load("random", game).game.options).items():
            yield f"game {game}: {key} = {json.dumps(value)}"
    engine = str(Path(__file__).parent / "users/engine")
    for game, specs in SPECS.items():
        for spec in specs:
            with contextlib.suppress(InputError):
                load(spec.replace("ENGINE", engine), game).close()
                yield f"player {spec}: plays {game}"
    for env_id in ("2048game-v0", "Tetris-v0"):
        env = gymnasium.make(f"sparring.envs:{env_id}")
        yield from _spaces(f"gymnasium {env_id}", env.observation_space, env.action_space)
        yield from (f"gymnasium {env_id}: info {key}" for key in env.reset(seed=0)[1])
        gymnasium.make_vec(env_id, 2, vectorization_mode="vector_entry_point")
        yield f"gymnasium {env_id}: vector"
    for kind, name in (("aec", "forest"), ("parallel", "betting"), ("aec", "chess")):
        env = pettingzoo.make(kind, f"sparring/{name}-v0")
        for agent in env.possible_agents:
            subject = f"pettingzoo {kind} sparring/{name}-v0 {agent}"
            yield from _spaces(subject, env.observation_space(agent), env.action_space(agent))


def _spaces(subject, observations, actions):
    yield f"{subject}: actions = {actions}"
    parts = observations if isinstance(observations, gymnasium.spaces.Dict) else {"": observations}
    for key, space in parts.items():
        yield f"{subject}: observation{key and '.'}{key} = {space.dtype} {space.shape}"


def training():
    """Yield the settings with their defaults, and the keys and metrics of each algorithm's runs."""
    Path("bare.yaml").write_text("game: forest\nsteps: 1\n")
    public.command("train", "bare.yaml")
    given = yaml.safe_load(Path("bare.yaml").read_text())
    for key, value in _flat(yaml.safe_load(Path("runs/bare/config.yaml").read_text())).items():
        yield f"setting {key}" + ("" if key in given else f" = {json.dumps(value)}")
    for name in TRAINED:
        result = _train(name, "--run-id", name)
        yield from _keys(f"json train {name}", result)
        yield from _metrics(f"metric train {name}", result)
    for key in yaml.safe_load(Path("runs/league/config.yaml").read_text())["phases"][0]:
        yield f"setting phases.N.{key}"
    yield from _keys("json train --seeds", _train("dqn", "--seeds", 2))
    yield from _keys("json report", public.command("report", "ppo"))
    yield from _keys("json report RUN RUN", public.command("report", "ppo", "zero", "--games", 2))
    words = "betting", "random", "steps=8192", "--games", 20, "--workers", 0, "--run-id", "attack"
    yield from _keys("json exploit", result := public.command("exploit", *words))
    yield from _metrics("metric exploit", result)
    words = "bare.yaml", "ppo.epochs=grid(1,2)", "--games", 2, "--controls", 0, "--workers", 1
    yield from _keys("json sweep", result := public.command("sweep", *words))
    yield from _metrics("metric sweep", result)
    yield from _keys("json export --onnx", public.command("export", "bare", "--onnx", "bare.onnx"))
    listed = public.command("list")
    yield from (f"config {name}" for name in listed["configs"])
    yield from _keys("json list", listed | {"configs": {}, "runs": {}})


def _train(name, *flags):
    overrides = [f"{key}={json.dumps(value)}" for key, value in RUNS[name].overrides.items()]
    return public.command("train", RUNS[name].config, *overrides, *flags)


def measuring():
    """Yield the keys, metrics and exports of the commands that measure players."""
    for name, words in TOURNAMENTS.items():
        result = public.command("tournament", *words, "--games", 20, "--workers", 0, "--out", name)
        yield from _keys(f"json tournament {name}", result)
        yield from _metrics(f"metric tournament {name}", result)
        yield from _keys("json export", public.command("export", name))
        yield from _keys(f"export {name} results.json", public.exported(name))
        for file in ("standings.csv", "games.csv"):
            with Path(name, file).open(encoding="utf-8-sig") as table:
                yield from (f"export {name} {file}: {title}" for title in next(csv.reader(table)))
    Path("cycle.csv").write_text("white,black,result\n" + "a,b,1-0\nb,c,1-0\nc,a,1-0\n" * 30)
    yield from _keys("json rate", public.command("rate", "cycle.csv", "--first-mover"))
    for game in ("forest", "betting", "chess", "2048", "tetris", "openspiel:kuhn_poker"):
        result = public.command("evaluate", game, "random", "--games", 4)
        yield from _keys(f"json evaluate {game}", result)
    yield from _keys("json solve", public.command("solve", "betting"))


def clusters():
    """Yield the keys of the commands that reach a cluster or a shared MLflow."""
    words = "tournament", "forest", "table", "random", "--games", 2, "--workers", 0, "--out", "cup"
    with public.tracking_at(public.database("runs")):
        public.command(*words)
        yield from _keys("json fetch", public.command("fetch", "cup", "--home", "elsewhere"))
    with jobs_api() as address:
        yield from _keys("json submit", public.command("submit", "--address", address, *words))
        for verb in (["list"], ["logs", "cup"], ["stop", "cup"]):
            result = public.command("jobs", *verb, "--address", address)
            yield from _keys(f"json jobs {verb[0]}", result)


def _flat(values, prefix=""):
    """Return nested mappings as one, with dotted keys. A schedule, keyed by numbers, is a value."""
    flat = {}
    for key, value in values.items():
        is_section = isinstance(value, dict) and value and all(str(k)[0].isalpha() for k in value)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _keys(subject, value, path=""):
    """Yield the path of every key in some JSON. Keys that are numbers are data, and left out."""
    if isinstance(value, list):
        for item in value:
            yield from _keys(subject, item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.isdecimal():
                yield f"{subject}: {path}.{key}"
                yield from _keys(subject, item, f"{path}.{key}")


def _metrics(subject, result):
    run = public.mlflow_client(public.database("runs")).get_run(result["mlflow_run_id"])
    return (f"{subject}: {name}" for name in run.data.metrics)


def surface():
    """Return the lines of the present surface. Ray must be running."""
    parts = python_names, rllib_names, commands, games_and_players, training, measuring, clusters
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        return {line for part in parts for line in part()}


def main():
    public.isolate_environment()
    with ray_session(workers=1):
        promised, present = pin.pinned(), surface()
    if broken := pin.breaks(promised, present):
        sys.exit("\n".join([*broken, "The pin is unchanged."]))
    pin.PIN.write_text("\n".join([*sorted(pin.grown(promised, present)), ""]), encoding="utf-8")
    print(*sorted(present - promised), f"{len(present - promised)} lines added.", sep="\n")


if __name__ == "__main__":
    main()
