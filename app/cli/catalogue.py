"""The games, configs, players and runs that `sparring list` shows."""

import pkgutil
from pathlib import Path

from sparring.core.errors import InputError
from sparring.envs.registry import GAMES
from sparring.players.champions import champion_games
from sparring.players.registry import BUILT_IN
from sparring.players.snapshots.runs import RunIndex, list_runs
from sparring.trainers.config.files import shipped


def catalogue(home: Path) -> dict[str, dict[str, str]]:
    """Return a one-line description of each name, by section."""
    return {
        "games": {
            **{name: pkgutil.resolve_name(entry.game).summary for name, entry in GAMES.items()},
            "gymnasium:ID": "your own, from Gymnasium's registry",
            "pettingzoo:ID": "your own, from PettingZoo's",
            "openspiel:NAME": "one of OpenSpiel's, such as kuhn_poker",
            "FILE.py:FACTORY": "your own: a maker of the environment, or a compiled game",
        },
        "configs": {name: text.splitlines()[0].lstrip("# ") for name, text in shipped().items()},
        "players": {
            **{entry.usage: entry.summary for entry in BUILT_IN.values()},
            "champion": f"the trained player that is shipped for {', '.join(champion_games())}",
            "champion@0.1": "the one that was shipped with that release",
            "RUN": "a run's latest snapshot; also RUN@best, RUN@STEP and RUN@all",
            "FILE.safetensors": "a snapshot. These three take ,sims= ,depth= ,nodes= or ,ms=",
            "uci:PROGRAM": "chess: an engine, with options such as ,ms=100 or ,nodes=1000",
            "onnx:FILE": "a network in ONNX",
            "rllib:CHECKPOINT": "a policy of RLlib's stock algorithms",
            "FILE.py:FACTORY": "your own",
        },
        "runs": {run: _describe(home / run) for run in list_runs(home)},
    }


def _describe(run: Path) -> str:
    try:
        index = RunIndex.read(run)
    except InputError as error:
        return str(error)
    return f"{index.game}, {index.latest:,} steps, {len(index.steps)} snapshots"
