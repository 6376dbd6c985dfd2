"""What a release does when it is recorded. `record.py` runs this with the release installed.

It fills the current folder with homes, and writes in `facts.json` what the release reads in them.
"""

import contextlib
import importlib.resources
import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import sparring
from compat import public
from compat.compare import AGREEMENT
from compat.release import FACTS
from compat.runs import RUNS
from sparring.infra import ray_session
from sparring.league import tournament
from sparring.players import load
from sparring.trainers import train

CHESS = {"game": "chess", "games": 6, "max_plies": 24}
# Players whose moves depend on floating point are named "float ...".
TOURNAMENTS = {
    "cup": {
        "game": "forest",
        "players": ["ppo@best,name=float ppo", "mcts:20,name=float mcts", "table", "random"],
        "first_mover": True,
    },
    "long": {
        "game": "betting",
        "players": ["random-split", "random", "random,name=Zoë"],
        "games": 130,
        "seed": 7,
        "anchors": {"random": 1500},
        "prior": 2,
    },
    "gauntlet": {
        "game": "betting",
        "players": ["league@all,name=float", "random"],
        "games": 10,
        "gauntlet": True,
    },
    "sprt": {"game": "forest", "players": ["table", "random"], "sprt": [0, 10]},
    "solo": {
        "game": "2048:rules=standard",
        "players": ["random", "tables,name=float tables", "random,name=again"],
        "games": 10,
    },
    "epd": CHESS | {"players": ["random", "uci:./engine,name=engine"], "book": "book.epd"},
    "pgn": CHESS
    | {"players": ["random", "mcts:200,name=float mcts", "random,name=b"], "book": "book.pgn"},
    "users-env": {
        "game": "nim.py:Nim",
        "players": ["greedy.py:make,slips=0.5", "nim,network=net.py:Net,name=float nim", "random"],
        "games": 10,
    },
    "users-solo": {
        "game": "gymnasium:FrozenLake-v1",
        "players": ["random", "greedy.py:make,slips=0.5"],
        "games": 20,
    },
    "users-compiled": {
        "game": "stones.py:Stones,stones=14",
        "players": ["stones,name=float stones", "greedy.py:make", "random"],
        "games": 10,
    },
}


class CrashError(Exception):
    """Ends a run without the saving that a signal would get."""


def record_run(name, run, home="home"):
    result = train(run.config, run.overrides, run_id=name, home=home)
    return {
        "config": run.config,
        "game": run.game,
        "overrides": run.overrides,
        "result": {key: getattr(result, key) for key in ("steps", "games", "snapshots")},
        "mlflow_run_id": result.mlflow_run_id,
    }


def read_run(name, run, facts):
    """Return what the release's own commands find in a run."""
    last = f"{name}@{facts['result']['steps']}"
    choices = {last + tail: public.choices(last + tail, run.game) for tail in run.options}
    commonest = min(max(map(actions.count, actions)) for actions in choices.values())
    assert commonest < AGREEMENT * public.POSITIONS, f"{name} could pass by repeating one move"
    return {
        "latest": load(name + run.options[0], run.game).spec.partition(",")[0],
        "best": load(f"{name}@best{run.options[0]}", run.game).spec.partition(",")[0],
        "choices": choices,
        "export": public.exported(f"home/{name}"),
        "mlflow": public.mlflow_run(public.database("home"), facts["mlflow_run_id"]),
    }


def record_crash():
    """Leave a run whose previous checkpoint is a snapshot behind its current one."""
    run, saved = RUNS["ppo"], Path("home/crashed/snapshots")
    overrides = run.overrides | {"steps": 10**6}

    def crash(_):
        if len(list(saved.iterdir())) == 3:
            raise CrashError

    with contextlib.suppress(CrashError):
        train(run.config, overrides, run_id="crashed", on_progress=crash)
    steps = max(int(path.stem) for path in saved.iterdir())
    return {"config": run.config, "overrides": overrides, "steps": steps}


def record_outbox():
    """Leave a run that went on while MLflow's server was down, and so has metrics to send."""
    run = RUNS["ppo"]
    facts = record_run("unsent", run)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with public.tracking_at(f"http://127.0.0.1:{unanswered.getsockname()[1]}"):
            train(run.config, {"steps": 3000}, run_id="unsent", resume=True)
    points = json.loads(Path("home/unsent/mlflow-outbox.json").read_text())["points"]
    return facts | {"points": [[key, step, value] for key, value, _, step in points]}


def record_mirror():
    """Leave a run and a tournament that exist only in a shared MLflow."""
    Path("head").mkdir()
    with public.tracking_at(public.database("head")):
        run = record_run("mirrored", RUNS["league"], "head")
        arguments = {"game": "forest", "players": ["table", "random"], "games": 10}
        tournament(**arguments, out="head/mirrored-cup", home="head", workers=0)
    run["export"], cup = public.exported("head/mirrored"), public.exported("head/mirrored-cup")
    run["mlflow"] = public.mlflow_run(public.database("head"), run["mlflow_run_id"])
    Path("lost").mkdir()  # what the tests compare with
    shutil.move("head/mirrored", "lost")
    shutil.rmtree("head/mirrored-cup")
    return {"run": run, "tournament": cup}


def record_champion():
    """Have the release make a champion, whose tables are in float16, and keep a copy of it."""
    shipped = Path(str(importlib.resources.files("sparring.players.champions")), "2048.safetensors")
    original, game = shipped.read_bytes(), RUNS["tables"].game
    last = max(Path("home/tables/snapshots").iterdir(), key=lambda path: int(path.stem))
    try:
        public.run_module("sparring.players.champions", last, "sparring train 2048-small", 2)
        shutil.copy(shipped, "champion.safetensors")
    finally:
        shipped.write_bytes(original)
    return {"game": game, "choices": public.choices("champion.safetensors", game)}


def record_tournament(name, arguments):
    """Play a tournament to its end, and again until its first games are stored."""

    def interrupt(played, *_):
        if played:
            raise KeyboardInterrupt

    result = tournament(**arguments, out=f"home/{name}", workers=0)
    with contextlib.suppress(KeyboardInterrupt):
        tournament(**arguments, out=f"home/{name}-stopped", workers=0, on_progress=interrupt)
    with tempfile.TemporaryDirectory() as scratch:
        stopped = public.exported(shutil.copytree(f"home/{name}-stopped", f"{scratch}/copy"))
    assert 0 < len(stopped["records"]) < len(public.exported(result.folder)["records"]), name
    return {
        "arguments": arguments,
        "export": public.exported(result.folder),
        "played_when_stopped": stopped["records"],
        "mlflow_run_id": result.mlflow_run_id,
        "mlflow": public.mlflow_run(public.database("home"), result.mlflow_run_id),
    }


def check_imports(installed):
    """Fail if any part of Sparring came from elsewhere than the installed release."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == sparring.__name__:
            assert Path(module.__file__).is_relative_to(installed), module


def main(installed):
    check_imports(installed)
    public.isolate_environment()
    os.environ["SPARRING_HOME"] = "home"
    shutil.copytree(Path(__file__).parent / "users", ".", dirs_exist_ok=True)
    with ray_session(workers=1):
        runs = {}
        for name, run in RUNS.items():
            print("Recording", name, flush=True)
            runs[name] = record_run(name, run)
            runs[name] |= read_run(name, run, runs[name])
        facts = {
            "runs": runs,
            "crashed": record_crash(),
            "outbox": record_outbox(),
            "mirror": record_mirror(),
            "champion": record_champion(),
            "tournaments": {
                name: record_tournament(name, own) for name, own in TOURNAMENTS.items()
            },
        }
    check_imports(installed)
    Path(FACTS).write_text(json.dumps(facts))


if __name__ == "__main__":
    main(sys.argv[1])
