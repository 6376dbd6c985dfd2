"""An engine's process. Every call to it has a deadline, and it cannot outlive this process."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import subprocess
import threading
import weakref
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

import chess
import chess.engine

from sparring.envs.errors import InputError, unknown
from sparring.players.player import ForfeitError

# No handler of ours runs after a SIGKILL. So a watcher in the engine's own process group waits on a
# pipe that only we hold open, and then ends the group, with whatever the engine has started.
WATCHED = '(read _ </dev/fd/"$0"; kill -9 0) >/dev/null 2>&1 & exec "$@"'
QUIT_SECONDS = 1.0

Result = TypeVar("Result")

# Engines print all manner of things, and python-chess would warn of each.
logging.getLogger("chess.engine").addHandler(logging.NullHandler())


class _Protocol(chess.engine.UciProtocol):
    def end_group(self) -> None:
        assert self.transport is not None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.transport.get_pid(), signal.SIGKILL)

    def process_exited(self) -> None:
        """A crash would go unnoticed while a child of the engine held its output open."""
        if self.transport:
            self.end_group()


class Engine:
    """What the engine does wrong is raised as `ForfeitError`."""

    def __init__(self, command: Sequence[str], options: Mapping[str, str], patience: float) -> None:
        """Start it, and wait up to `patience` seconds for it to take its options."""
        watched, held = os.pipe()
        self._let_go = weakref.finalize(self, os.close, held)
        try:
            starting = _Protocol.popen(
                ["/bin/sh", "-c", WATCHED, str(watched), *command],
                pass_fds=[watched],
                start_new_session=True,
                stderr=subprocess.DEVNULL,
            )
            self._transport, self._protocol = _wait(starting, None)
        finally:
            os.close(watched)
        try:
            _wait(self._prepare(options), patience)
        except BaseException:
            self.close(politely=False)
            raise

    def move(
        self, board: chess.Board, limit: chess.engine.Limit, game: object, seconds: float
    ) -> chess.Move:
        """A legal move within `seconds`. The engine is told of a new game when `game` changes."""
        move = _wait(self._protocol.play(board, limit, game=game), seconds).move
        if not move:
            raise ForfeitError("illegal move by engine", "it gave none")
        return move

    def close(self, politely: bool = True) -> None:
        try:
            if politely and not self._protocol.returncode.done():
                with contextlib.suppress(ForfeitError):
                    _wait(self._protocol.quit(), QUIT_SECONDS)
        finally:
            if self._transport.get_returncode() is None:
                self._protocol.end_group()
            self._let_go()
        _wait(self._reap(), None)

    async def _prepare(self, options: Mapping[str, str]) -> None:
        await self._protocol.initialize()
        known, chosen = self._protocol.options, {}
        for name, value in options.items():
            if name not in known:
                raise unknown("engine option", name, known)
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

    async def _reap(self) -> None:
        await asyncio.wait([self._protocol.returncode], timeout=QUIT_SECONDS)
        self._transport.close()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """python-chess's own thread would keep a program from ending while an engine is open."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="uci", daemon=True).start()
    return loop


def _wait(work: Coroutine[Any, Any, Result], seconds: float | None) -> Result:
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        return future.result(seconds)
    except TimeoutError:
        raise ForfeitError("engine out of time", f"no answer in {seconds:.3g} s") from None
    except chess.engine.EngineTerminatedError as error:
        raise ForfeitError("engine crashed", str(error)) from None
    except chess.engine.EngineError as error:
        raise ForfeitError(
            "illegal move by engine", str(error).partition(" in ")[0][:100]
        ) from None
    finally:
        future.cancel()
