"""Running the play server under uvicorn, until a signal stops it."""

import contextlib
import signal
import socket
import sys
from pathlib import Path

import uvicorn

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.play.catalogue import Catalogue
from sparring.play.routes import application
from sparring.play.same_origin import SameOriginMiddleware, is_loopback
from sparring.play.session_manager import SessionManager

MAX_CONNECTIONS = 256


def serve(home: Path, host: str, port: int, seed: int | None, game: Game | None = None) -> None:
    """Serve the page and its API, with the runs of `home`, and print the address."""
    manager = SessionManager(home, seed, game)
    with contextlib.closing(manager), _listen(host, port) as listener:
        if game:
            Catalogue.of(home, game).as_json()  # so that a fault in its code shows in the terminal
        config = uvicorn.Config(
            SameOriginMiddleware(application(manager), host),
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
        if not is_loopback(host):
            print("Anyone who can reach this address can play, and see your runs.", file=sys.stderr)
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            print(
                f"Play at http://{shown}:{listener.getsockname()[1]}/\nCtrl-C stops it.", flush=True
            )
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise an error that says why there is none."""
    if not host:  # which to the system means every address
        raise InputError("--host is empty. Give an address, or leave it out.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Try another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each answer waits 40 ms
    return listener
