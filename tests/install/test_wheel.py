"""Tests of the installed wheel, away from the checkout."""

import contextlib
import json
import re
import shlex
import zipfile
from pathlib import Path

import requests

from sparring.infra.ray.package import FOLDERS
from support.runs import SHORT_WORDS

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@contextlib.contextmanager
def playing(installed):
    """Start `sparring play`, and yield a function that sends it a request."""
    command = ["-m", "sparring", "play", "--port", 0]
    with installed.start(*command) as server, requests.Session() as session:
        session.trust_env = False
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            yield lambda path, **body: session.request(
                "POST" if body else "GET", address + path, json=body or None, timeout=120
            )
        finally:
            server.terminate()


def test_it_has_every_file_that_the_package_reads(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    wanted = {
        Path("sparring", path.relative_to(ROOT / "app" if folder == "app" else ROOT)).as_posix()
        for folder in ("app", *FOLDERS)
        for path in (ROOT / folder).rglob("*.*")
        if path.is_file() and "__pycache__" not in path.parts and "Dockerfile" not in path.name
    }
    assert wanted - packed == set()
    assert {name.partition("/")[0].partition("-")[0] for name in packed} == {"sparring"}


def test_it_trains_rates_and_serves_beside_a_users_own_envs(installed):
    (installed.work / "envs").mkdir()
    (installed.work / "envs" / "__init__.py").write_text("raise RuntimeError('not Sparring')")
    where = installed.python("-c", "import sparring.envs; print(sparring.envs.__file__)")
    assert Path(where.strip()).is_relative_to(installed.site)
    installed.sparring("train", "forest", *SHORT_WORDS, "--workers", 1)
    words = ["forest", "forest", "champion", "--workers", 1, "--json"]
    result = json.loads(installed.sparring("tournament", *words))
    assert result["players"][0]["name"] == "champion"
    assert "champion" in Path(result["report"]).read_text()
    with playing(installed) as ask:
        assert ask("").status_code == 200
        assert ask("api/games", game="forest", players=["person", "champion"]).ok


def test_a_game_is_one_folder_and_one_line(installed):
    """Follow docs/adding-a-game.md, word for word."""
    additions, games = blocks("adding-a-game.md", "python")
    imports, members = re.split(r"class Stones.*\n.*all that it had", additions)
    rules, line = blocks("compiled-games.md", "python")[0], games.splitlines()[1]
    (folder := installed.site / "sparring" / "envs" / "games" / "stones").mkdir()
    (folder / "__init__.py").touch()
    (folder / "game.py").write_text(imports + rules + members)
    registry = installed.site / "sparring" / "envs" / "registry.py"
    registry.write_text(registry.read_text().replace("GAMES = {\n", "GAMES = {\n" + line))

    for command in blocks("adding-a-game.md", "sh")[0].splitlines():
        out = installed.sparring(*shlex.split(command)[1:], "--json")
    result = json.loads(out)
    assert result["players"][-1]["name"] == "random"
    assert "take 2" in Path(result["report"]).read_text()
    with playing(installed) as ask:
        view = ask("api/games", game="stones", players=["person", "random"]).json()
    assert view["legal"][0] == {"take 1": 0, "take 2": 1, "take 3": 2}
    shared = [ROOT / "tests/envs/test_contract.py", ROOT / "tests/players/test_every_game.py"]
    assert " passed" in installed.python("-m", "pytest", "-k", "stones", *shared)
