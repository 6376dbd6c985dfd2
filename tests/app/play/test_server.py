"""Tests of the play server: what it lists, what it refuses, and its limits."""

import asyncio
import json
import shutil
import socket
import subprocess
import threading
from urllib.parse import urlsplit

import pytest
import requests

from sparring.envs.registry import find_game
from sparring.play import scenes, session_manager
from sparring.play.catalogue import Catalogue
from sparring.play.same_origin import SameOriginMiddleware
from sparring.play.session import GameSession, RequestError
from sparring.play.session_manager import SessionManager
from sparring.players import load
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.snapshots.runs import snapshot_path
from support.runs import SPARRING, python, untrained, write_run


@pytest.fixture
def ask(address):
    def send(path, body=None, **options):
        method = "GET" if body is None and "data" not in options else "POST"
        return session.request(method, address + path, json=body, **options)

    with requests.Session() as session:
        session.trust_env = False
        yield send


def open_game(ask, game, *players):
    view = ask("api/games", {"game": game, "players": players}).json()
    return f"api/games/{view['key']}", view


def test_a_bad_request_gets_a_4xx_and_leaves_the_game_as_it_was(ask):
    game, _ = open_game(ask, "forest", "person", "random")
    ask(f"{game}/move", {"revision": 0, "seat": 0, "action": 5})
    view = ask(f"{game}/advance", {"revision": 1}).json()
    move = {"revision": 2, "seat": 0, "action": min(view["legal"][0].values())}
    as_json = {"Content-Type": "application/json"}
    answers = [
        (422, ask(f"{game}/move", move | {"action": 5})),
        (422, ask(f"{game}/move", move | {"action": -1})),
        (422, ask(f"{game}/move", move | {"action": 10**30})),
        (409, ask(f"{game}/move", move | {"seat": 1})),
        (409, ask(f"{game}/move", move | {"seat": -2})),
        (409, ask(f"{game}/move", move | {"revision": 0})),
        (409, ask(f"{game}/advance", {"revision": 2})),
        (400, ask(f"{game}/move", move | {"action": True})),
        (400, ask(f"{game}/move", move | {"revision": None})),
        (400, ask(f"{game}/move", [1])),
        (400, ask(f"{game}/move", data=b"\xff{", headers=as_json)),
        (400, ask(f"{game}/move", data="[" * 4_000, headers=as_json)),
        (413, ask(f"{game}/move", data=" " * 5_000 + json.dumps(move), headers=as_json)),
        (415, ask(f"{game}/move", data=json.dumps(move), headers={"Content-Type": "text/plain"})),
        (422, ask(f"{game}/seats", {"revision": 2, "players": ["person"]})),
        (405, ask(f"{game}/move")),
        (404, ask(f"{game}/pgn")),
        (404, ask("api/games/none/move", move)),
        (404, ask("%2e%2e/routes.py")),
        (403, ask(f"{game}/move", move, headers={"Origin": "http://other.example"})),
        (403, ask(f"{game}/move", move, headers={"Origin": "null"})),
        (403, ask(f"{game}/move", move, headers={"Host": "other.example"})),
        (403, ask(game, headers={"Sec-Fetch-Site": "cross-site"})),
    ]
    assert [answer.status_code for _, answer in answers] == [status for status, _ in answers]
    assert all(answer.json()["error"] for _, answer in answers)
    assert ask(game).json() == view
    assert ask(f"{game}/move", move).json()["steps"] == 3


def test_only_listed_games_and_players_can_be_named(ask, trained, tmp_path):
    (script := tmp_path / "player.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    snapshot = snapshot_path(trained.report.parent, 0)
    for player in (
        f"{script}:make",
        f"uci:{script}",
        str(snapshot),
        "mcts:1000000",
        "short@0,sims=9",
    ):
        assert (
            ask("api/games", {"game": "forest", "players": ["person", player]}).status_code == 422
        )
    for game in (f"{script}:make", "betting:chips=999", "gymnasium:CartPole-v1"):
        assert ask("api/games", {"game": game, "players": ["person"] * 2}).status_code == 422
    assert ask("api/games", {"game": "chess", "players": ["short@0"] * 2}).status_code == 422
    assert not (tmp_path / "ran").exists()


def test_every_listed_player_makes_a_move(ask):
    for game in ask("api/catalogue").json()["games"]:
        for player in game["variants"][0]["players"][1:]:
            path, _ = open_game(
                ask, game["variants"][0]["spec"], *[player["id"]] * len(game["seats"])
            )
            view = ask(f"{path}/advance", {"revision": 0}).json()
            assert view["decisions"]["0"]["played"] == view["log"][0][0]["name"], player


def test_a_sealed_bet_shows_in_no_answer_and_sways_no_agent(tmp_path):
    views, replies, player = [], [], load("table", "betting")
    for bet in (0, 9):
        session = GameSession(find_game("betting"), ["person", "table"], seed=3)
        with pytest.raises(RequestError, match="not an agent's turn"):
            session.agent_turns()
        session.move(0, bet)
        views.append(session.view())
        session.advance({seat: player.think(turn) for seat, turn in session.agent_turns().items()})
        replies.append(session.view()["decisions"][1])
        with pytest.raises(RequestError, match="take back"):
            session.take_back()
    assert (views[0], replies[0], views[0]["decisions"]) == (views[1], replies[1], {})


@pytest.mark.parametrize(
    ("listening", "host", "allowed"),
    [
        ("127.0.0.1", "localhost:9", True),
        ("127.0.0.1", "[::1]:8000", True),
        ("127.0.0.1", "192.0.2.1:8000", False),
        ("127.0.0.1", "localhost.other.example", False),
        ("127.0.0.1", "other.example@localhost", False),
        ("127.0.0.1", "[", False),
        ("127.0.0.1", "", False),
        ("0.0.0.0", "192.0.2.1:8000", True),
        ("0.0.0.0", "other.example:8000", False),
        ("Games.example", "games.example:8000", True),
    ],
)
def test_a_name_that_another_site_could_point_here_is_refused(listening, host, allowed):
    assert SameOriginMiddleware(None, listening)._is_allowed_host(host) == allowed


def test_the_catalogue_has_each_runs_variant_and_explains_what_it_leaves_out(home):
    write_run(home, "small", untrained("betting:chips=3,random_starts=0.5"))
    write_run(home, "cart", untrained("gymnasium:CartPole-v1"))
    shutil.copytree(home / "short", home / "broken")
    (home / "broken" / "league.db").write_bytes(b"no database")
    index = shutil.copytree(home / "short", home / "lost") / "index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"latest": None}))
    found = Catalogue.of(home)
    listed = [entry.id for entry in found.entries["betting:chips=3"]]
    assert listed == ["person", "random", "random-split", "table", "small@0"]
    assert "small@0" not in [entry.id for entry in found.entries["betting"]]
    assert [note.split()[2] for note in found.notes] == ["broken", "cart", "lost"]
    assert found.notes[1].endswith("sparring play gymnasium:CartPole-v1")
    named = Catalogue.of(home, find_game("gymnasium:CartPole-v1"))
    assert "cart@0" in [entry.id for entry in next(iter(named.entries.values()))]


def test_a_game_without_a_renderer_is_shown_by_its_tiles(monkeypatch, tmp_path):
    monkeypatch.delitem(scenes.RENDERERS, "forest")
    assert "forest" in Catalogue.of(tmp_path).variants
    session = GameSession(find_game("forest"), ["person"] * 2, seed=0)
    session.move(0, 1)
    assert session.view()["scene"]["tiles"][0][1]["label"] == "X"


def test_the_pgn_names_whoever_made_the_moves():
    session = GameSession(find_game("chess"), ["person", "random"], seed=0)
    session.move(0, session.view()["legal"][0]["e2e4"])
    session.advance({1: load("random", "chess").think(session.agent_turns()[1])})
    session.set_players(["champion", "person"])
    assert '[White "person"]\n[Black "random"]' in session.pgn()


def test_a_game_in_progress_is_never_closed_for_a_new_one(tmp_path, monkeypatch):
    monkeypatch.setattr(session_manager, "MAX_GAMES", 2)
    manager = SessionManager(tmp_path)

    async def visit():
        keys = []
        for _ in range(2):
            keys.append(await manager.open("forest", ["random"] * 2))
            await manager.advance(keys[-1], 0)
        with pytest.raises(RequestError, match="2 games are in progress"):
            await manager.open("forest", ["random"] * 2)
        await manager.open("forest", ["random"] * 2, replaces=keys[1])
        assert manager.find(keys[0]).revision == 1

    asyncio.run(visit())


def test_open_games_and_thinking_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(session_manager, "MAX_GAMES", 2)
    monkeypatch.setattr(session_manager, "THINKING_SECONDS", 0.05)
    manager, release = SessionManager(tmp_path), threading.Event()

    async def visit():
        first, second = [await manager.open("forest", ["random"] * 2) for _ in range(2)]
        before = manager.find(first).view()
        await manager.open("forest", ["random"] * 2)
        with pytest.raises(RequestError, match="no longer open"):
            manager.find(second)
        monkeypatch.setattr(RandomPlayer, "think", lambda *_: release.wait(60))
        with pytest.raises(RequestError, match="took too long"):
            await manager.advance(first, 0)
        queue = [
            asyncio.ensure_future(manager.run_in_thread(int))
            for _ in range(session_manager.MAX_QUEUED - 1)
        ]
        await asyncio.sleep(0)
        with pytest.raises(RequestError, match="Too many"):
            await manager.advance(first, 0)
        release.set()
        await asyncio.gather(*queue)
        assert manager.find(first).view() == before

    asyncio.run(visit())


def test_it_listens_on_loopback_and_explains_a_port_in_use(address):
    port = urlsplit(address).port
    done = subprocess.run([*SPARRING, "play", "--port", str(port)], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "--port" in done.stderr) == (2, 1, True)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))


def test_it_does_not_even_import_ray(trained):
    code = """
import asyncio, pathlib, sys
import sparring.play.server as server
manager = server.SessionManager(pathlib.Path(sys.argv[1]))
asyncio.run(manager.advance(asyncio.run(manager.open("forest", ["short@0", "table"])), 0))
print({"ray", "mlflow"} & sys.modules.keys())
"""
    assert python(code, trained.report.parent.parent) == "set()"
