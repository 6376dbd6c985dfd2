"""What `sparring list` shows."""

from pathlib import Path

from sparring.envs.errors import InputError
from sparring.envs.registry import GAMES, find_game
from sparring.players.registry import BUILT_IN
from sparring.players.runs import RunIndex, list_runs
from sparring.trainers.recipes import shipped


def catalogue(home: Path) -> dict[str, dict[str, str]]:
    """For each section, its names with a line about each."""
    return {
        "games": {name: find_game(name).summary for name in GAMES},
        "configs": {name: text.splitlines()[0].lstrip("# ") for name, text in shipped().items()},
        "players": {
            **{entry.usage: entry.summary for entry in BUILT_IN.values()},
            "RUN": "a run's latest snapshot; also RUN@best, RUN@STEP and RUN@all",
            "FILE.safetensors": "a snapshot, by its path",
        },
        "runs": {run: _describe(home / run) for run in list_runs(home)},
    }


def _describe(run: Path) -> str:
    try:
        index = RunIndex.read(run)
    except InputError as error:
        return str(error)
    return f"{index.game}, {index.latest:,} steps, {len(index.steps)} snapshots"
