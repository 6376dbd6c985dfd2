"""A UCI engine's subprocess. Every call to it has a deadline, and it cannot outlive its parent."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import subprocess
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeVar

import chess
import chess.engine

from sparring.core.errors import InputError, unknown_name
from sparring.players.player import ForfeitError

# No handler of ours runs after a SIGKILL. So a watcher in the engine's own process group waits on a
# pipe that only we hold open, and then ends the group, with whatever the engine has started.
WATCHDOG_SCRIPT = '(read _ </dev/fd/"$0"; kill -9 0) >/dev/null 2>&1 & exec "$@"'
QUIT_SECONDS = 1.0

Result = TypeVar("Result")

# Engines print all manner of things, and python-chess would warn of each.
logging.getLogger("chess.engine").addHandler(logging.NullHandler())


class _Protocol(chess.engine.UciProtocol):
    """python-chess's UCI protocol, with a hook at `go` and clean-up of the process group."""

    on_go: Callable[[], None]

    def send_line(self, line: str) -> None:
        if line.partition(" ")[0] == "go":
            self.on_go()
        super().send_line(line)

    def kill_group(self) -> None:
        assert self.transport is not None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.transport.get_pid(), signal.SIGKILL)

    def process_exited(self) -> None:
        """Kill the group, or a crash would go unnoticed while a child held the output open."""
        if self.transport:
            self.kill_group()


class Engine:
    """A running UCI engine. A crash, a timeout or an illegal move raises `ForfeitError`."""

    def __init__(
        self, command: Sequence[str], options: Mapping[str, str], ready_timeout: float
    ) -> None:
        """Start the engine. It has `ready_timeout` seconds to get ready, now and for each game."""
        self._ready_timeout = ready_timeout
        read_end, write_end = os.pipe()
        self._close_pipe = weakref.finalize(self, os.close, write_end)
        try:
            starting = _Protocol.popen(
                ["/bin/sh", "-c", WATCHDOG_SCRIPT, str(read_end), *command],
                pass_fds=[read_end],
                start_new_session=True,
                stderr=subprocess.DEVNULL,
            )
            self._transport, self._protocol = _wait(starting, None)
        finally:
            os.close(read_end)
        try:
            _wait(self._prepare(options), ready_timeout)
        except BaseException:
            self.close(graceful=False)
            raise

    def move(
        self, board: chess.Board, limit: chess.engine.Limit, game: object, seconds: float
    ) -> tuple[chess.Move, float]:
        """Return a legal move made within `seconds` of `go`, and the seconds that it took.

        The engine is told of a new game when `game` changes, and gets ready off its clock.
        """
        return _wait(self._play(board, limit, game, seconds), None)

    def close(self, graceful: bool = True) -> None:
        """Kill the engine and its children, after asking it to quit if `graceful`."""
        try:
            if graceful and not self._protocol.returncode.done():
                with contextlib.suppress(ForfeitError):
                    _wait(self._protocol.quit(), QUIT_SECONDS)
        finally:
            if self._transport.get_returncode() is None:
                self._protocol.kill_group()
            self._close_pipe()
        _wait(self._reap(), None)

    async def _prepare(self, options: Mapping[str, str]) -> None:
        await self._protocol.initialize()
        known, chosen = self._protocol.options, {}
        for name, value in options.items():
            if name not in known:
                raise unknown_name("engine option", name, known)
            if known[name].type == "check" and value.lower() not in ("true", "false"):
                raise InputError(f"The engine option {name} is true or false, not {value!r}.")
            chosen[known[name].name] = value.lower() if known[name].type == "check" else value
        if "UCI_Elo" in chosen and "UCI_LimitStrength" in known:  # or it has no effect
            chosen.setdefault(known["UCI_LimitStrength"].name, "true")
        try:
            await self._protocol.configure(chosen)
        except chess.engine.EngineTerminatedError:
            raise
        except chess.engine.EngineError as error:
            raise InputError(f"Bad engine option: {error}.") from None
        await self._protocol.ping()

    async def _play(
        self, board: chess.Board, limit: chess.engine.Limit, game: object, seconds: float
    ) -> tuple[chess.Move, float]:
        deadline, started = asyncio.timeout(self._ready_timeout), 0.0

        def start_clock() -> None:
            nonlocal started
            started = time.monotonic()
            deadline.reschedule(asyncio.get_running_loop().time() + seconds)

        self._protocol.on_go = start_clock
        try:
            async with deadline:
                move = (await self._protocol.play(board, limit, game=game)).move
        except TimeoutError:
            raise _timeout_error(seconds if started else self._ready_timeout) from None
        if not move:
            raise ForfeitError("illegal move by engine", "it gave none")
        return move, time.monotonic() - started

    async def _reap(self) -> None:
        await asyncio.wait([self._protocol.returncode], timeout=QUIT_SECONDS)
        self._transport.close()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """Return the event loop of all engines, which runs in a daemon thread.

    python-chess's own thread would keep a program from ending while an engine is open.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="uci", daemon=True).start()
    return loop


def _timeout_error(seconds: float | None) -> ForfeitError:
    return ForfeitError("engine out of time", f"no answer in {seconds:.3g} s")


def _wait(coroutine: Coroutine[Any, Any, Result], seconds: float | None) -> Result:
    """Run a coroutine on the engines' loop, and turn an engine's failure into `ForfeitError`."""
    future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    try:
        return future.result(seconds)
    except TimeoutError:
        raise _timeout_error(seconds) from None
    except chess.engine.EngineTerminatedError as error:
        raise ForfeitError("engine crashed", str(error)) from None
    except chess.engine.EngineError as error:
        raise ForfeitError(
            "illegal move by engine", str(error).partition(" in ")[0][:100]
        ) from None
    finally:
        future.cancel()
