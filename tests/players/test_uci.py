"""The `uci:PROGRAM` player, against a scripted engine."""

import contextlib
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from sparring.envs import InputError, make
from sparring.league import tournament
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.engines.uci.player import GRACE_SECONDS
from sparring.players.player import ForfeitError
from support.engine import install
from support.runs import SPARRING, python, stored_games


@pytest.fixture
def program(tmp_path):
    path = install(tmp_path)
    yield path
    assert wait_until(lambda: not processes_of(path)), "an engine was left running"


def processes_of(program):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] if str(program) in process.cmdline() else []
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def play(program, options, **settings):
    settings = {
        "games": 2,
        "max_plies": 12,
        "workers": 0,
        "out": program.parent / "out",
        **settings,
    }
    return tournament("chess", [f"uci:{program},name=engine,{options}", "random"], **settings)


def test_the_engine_gets_its_options_its_limit_and_each_game_with_its_history(program):
    log = program.parent / "log"
    result = play(program, f"nodes=77,Log File={log},uci_elo=1200", opening_plies=0)
    lines = log.read_text().splitlines()
    assert "setoption name UCI_Elo value 1200" in lines
    assert "setoption name UCI_LimitStrength value true" in lines
    assert {line for line in lines if line.startswith("go")} == {"go nodes 77"}
    assert lines.count("ucinewgame") == 2
    positions = [line.split(" moves ") for line in lines if line.startswith("position")]
    assert [len(p[1].split()) if p[1:] else 0 for p in positions] == [0, 2, 4, 6, 8, 10] * 2
    assert lines[-1] == "quit"
    assert (result["engine"].draws, result.notes) == (2, [])


@pytest.mark.parametrize(
    ("options", "go"),
    [
        ("", "go movetime 100"),
        ("ms=30,depth=4", "go depth 4 movetime 30"),
        ("tc=9+0.5", "winc 500"),
    ],
)
def test_limits(program, options, go):
    env, log = make("chess"), program.parent / "log"
    env.reset()
    player = load(f"uci:{program},Log File={log},{options}".rstrip(","), "chess")
    assert env.unwrapped.action_name(player.act(env)) == "a2a3"
    player.close()
    assert go in log.read_text()


@pytest.mark.parametrize(
    ("options", "reason", "termination"),
    [
        ("Fault=crash", "engine crashed: engine process died", "abandoned"),
        ("Fault=hang,ms=1,timeout=1", "engine out of time: no answer in 1 s", "time forfeit"),
        ("Fault=illegal", "illegal move by engine: illegal uci: 'e1e8'", "rules infraction"),
        ("Fault=null", "illegal move by engine: it gave none", "rules infraction"),
    ],
)
def test_a_fault_forfeits_that_game_and_the_engine_starts_again(
    program, options, reason, termination
):
    result = play(program, f"{options},After=2,Child=true")
    assert not processes_of(program) or wait_until(lambda: not processes_of(program), 2)
    with Store(result.folder) as store:
        games = list(store.games())
    assert all(game.ending.startswith(reason) for game in games)
    assert [len(game.moves) for game in games] == [8, 9]  # so it made two moves in each
    assert result["engine"].losses == 2
    assert f"forfeited by engine ({reason.partition(':')[0]}: 2)" in result.notes[-1]
    assert (result.folder / "games.pgn").read_text().count(f'"{termination}"') == 2


def test_a_clock_runs_out(program):
    result = play(program, "Fault=slow,tc=0.3", max_plies=30)
    assert "engine out of time: 2" in result.notes[-1]


def test_getting_ready_is_not_on_the_clock_even_after_a_restart(program):
    env, log = make("chess"), program.parent / "log"
    env.reset()
    options = f"tc=1+0.01,timeout=0.25,Log File={log},Fault=crash,After=2,Setup=1300"
    with contextlib.closing(load(f"uci:{program},{options}", "chess")) as player:
        for _ in range(2):
            env.step(player.act(env))
            env.step(load("random", "chess").act(env))
        with pytest.raises(ForfeitError, match="engine crashed"):
            player.act(env)
        player.act(env)
    clocks = [int(line.split()[2]) for line in log.read_text().splitlines() if line[:3] == "go "]
    assert len(clocks) == 4
    assert min(clocks) > 1  # which is what an engine is told once its time is used up


def test_an_engine_that_never_gets_ready_for_a_game_forfeits(program):
    env, player = make("chess"), load(f"uci:{program},Fault=unready,tc=600", "chess")
    env.reset()
    player._engine = player._start()
    player._engine._ready_timeout = 0.2
    with contextlib.closing(player), pytest.raises(ForfeitError, match=r"no answer in 0\.2 s"):
        player.act(env)


@pytest.mark.parametrize(("limit", "kind"), [("ms=1", "ms"), ("nodes=1", "untimed")])
def test_a_late_engine_forfeits_though_no_timeout_was_given(program, monkeypatch, limit, kind):
    assert GRACE_SECONDS[kind] <= 60
    monkeypatch.setitem(GRACE_SECONDS, kind, 0.02)
    env, player = make("chess"), load(f"uci:{program},Fault=slow,{limit}", "chess")
    env.reset()
    with contextlib.closing(player), pytest.raises(ForfeitError, match="engine out of time"):
        player.act(env)


def test_ray_workers_play_the_same_games_with_engines(program, local_ray, tmp_path):
    here, there = (
        play(program, "nodes=1,Fault=crash,After=6", games=6, workers=n, out=tmp_path / str(n))
        for n in (0, 2)
    )
    assert stored_games(here.folder) == stored_games(there.folder)
    assert here["engine"].losses == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "workers"), [(signal.SIGKILL, 0), (signal.SIGINT, 0), (signal.SIGTERM, 1)]
)
def test_a_hung_engine_and_its_children_end_with_the_tournament(program, number, workers):
    log = program.parent / "log"
    engine = f"uci:{program},Fault=hang,Child=true,timeout=600,Log File={log}"
    command = [*SPARRING, "tournament", "chess", engine, "random", "--workers", str(workers)]
    with subprocess.Popen(command, cwd=program.parent, stderr=subprocess.DEVNULL) as process:
        assert wait_until(lambda: log.exists() and "go " in log.read_text(), 120)
        assert len(processes_of(program)) >= 2
        process.send_signal(number)
    assert wait_until(lambda: not processes_of(program), 10)


def test_a_program_that_never_closes_its_engine_still_ends(program):
    code = """
import sys
from sparring.envs import make
from sparring.players import load
env, player = make("chess"), load(f"uci:{sys.argv[1]},Child=true", "chess")
env.reset()
print(player.act(env))
"""
    assert python(code, program).isdigit()


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("uci:no-such-engine", "chess", "no program 'no-such-engine'"),
        ("uci", "chess", "no program"),
        ("uci:true", "chess", "does not start as a UCI engine"),
        ("uci:{}; echo injected", "chess", "no program"),
        ("uci:{},fualt=crash", "chess", "Did you mean 'Fault'"),
        ("uci:{},UCI_Elo=5", "chess", "at least 1000"),
        ("uci:{},Child=maybe", "chess", "true or false"),
        ("uci:{},Log File=a\nquit", "chess", "Bad engine option"),
        ("uci:{},Log File=caf\udce9", "chess", "not valid text"),
        ("uci:{},args=a\0", "chess", "not valid text"),
        ("uci:{},ms=0", "chess", "Bad engine limit ms"),
        ("uci:{},tc=1,ms=1", "chess", "no ms"),
        ("uci:{}", "forest", "only standard chess"),
        ("uci:{}", "chess:rules=king-capture", "only standard chess"),
    ],
)
def test_a_mistake_is_explained(program, spec, game, message):
    with pytest.raises(InputError, match=message):
        load(spec.format(program), game)


@pytest.mark.skipif(not shutil.which("/usr/games/stockfish"), reason="Stockfish is not installed")
def test_stockfish_beats_random_and_repeats_its_games_at_a_node_limit(tmp_path):
    players = ["uci:stockfish,nodes=200,name=sf", "random"]
    one, other = (tournament("chess", players, games=2, workers=0, out=tmp_path / n) for n in "ab")
    assert one["sf"].wins == 2
    assert stored_games(one.folder) == stored_games(other.folder)
