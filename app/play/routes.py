"""The HTTP routes of the play server. They serve the page alone, and may change with it."""

import asyncio
import functools
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from sparring.play.session import GameSession, RequestError
from sparring.play.session_manager import SessionManager
from sparring.players.solvers import move_grader

STATIC = Path(__file__).parent / "static"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MAX_BYTES = 4_096


class Body(BaseModel):
    """The JSON body of a request, which is validated strictly."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewGameBody(Body):
    game: str
    players: list[str]
    replaces: str | None = None


class RevisionBody(Body):
    """A request to change a game, with the revision that the page last saw."""

    revision: int


class PlayersBody(RevisionBody):
    players: list[str]


class MoveBody(RevisionBody):
    seat: int
    action: int


BodyType = TypeVar("BodyType", bound=Body)


def application(manager: SessionManager) -> Starlette:
    """Return the ASGI application, with the page's files and its API."""
    files = [path for path in STATIC.rglob("*") if path.suffix in MEDIA_TYPES]
    pages = {"/": STATIC / "index.html"} | {
        f"/{p.relative_to(STATIC).as_posix()}": p for p in files
    }
    routes = [
        *(Route(address, _page) for address in pages),
        Route("/api/catalogue", _catalogue),
        Route("/api/games", _open, methods=["POST"]),
        Route("/api/games/{key}", _view),
        Route("/api/games/{key}/hint", _hint),
        Route("/api/games/{key}/pgn", _pgn),
        Route("/api/games/{key}/seats", _set_players, methods=["POST"]),
        Route("/api/games/{key}/move", _move, methods=["POST"]),
        Route("/api/games/{key}/advance", _advance, methods=["POST"]),
        Route("/api/games/{key}/take-back", _take_back, methods=["POST"]),
    ]
    handlers: dict[Any, Any] = {RequestError: _error_response, HTTPException: _error_response}
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.manager, app.state.pages = manager, pages
    return app


async def _page(request: Request) -> Response:
    path = request.app.state.pages.get(request.scope["path"])
    if path is None:  # a route's pattern also admits a newline at the end
        raise HTTPException(404)
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix])


async def _catalogue(request: Request) -> Response:
    return JSONResponse(await asyncio.to_thread((await _manager(request).catalogue()).as_json))


async def _open(request: Request) -> Response:
    body, manager = await _read_body(request, NewGameBody), _manager(request)
    key = await manager.open(body.game, body.players, body.replaces)
    return JSONResponse(await manager.view(key), 201)


async def _view(request: Request) -> Response:
    return JSONResponse(await _manager(request).view(_key(request)))


async def _hint(request: Request) -> Response:
    manager = _manager(request)
    session = manager.find(_key(request))
    if not (table := await manager.run_in_thread(lambda: move_grader(session.game))):
        raise RequestError(404, "This game has no table of moves.")
    return JSONResponse(await manager.call(_key(request), None, lambda game: game.hint(table)))


async def _pgn(request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="sparring.pgn"'}
    text = _manager(request).find(_key(request)).pgn()
    return Response(text, headers=headers, media_type="application/x-chess-pgn")


async def _set_players(request: Request) -> Response:
    body, manager = await _read_body(request, PlayersBody), _manager(request)
    return JSONResponse(await manager.set_players(_key(request), body.revision, body.players))


async def _move(request: Request) -> Response:
    body = await _read_body(request, MoveBody)
    move = functools.partial(GameSession.move, seat=body.seat, action=body.action)
    return JSONResponse(await _manager(request).view(_key(request), body.revision, move))


async def _advance(request: Request) -> Response:
    body = await _read_body(request, RevisionBody)
    return JSONResponse(await _manager(request).advance(_key(request), body.revision))


async def _take_back(request: Request) -> Response:
    body, manager = await _read_body(request, RevisionBody), _manager(request)
    return JSONResponse(await manager.view(_key(request), body.revision, GameSession.take_back))


def _manager(request: Request) -> SessionManager:
    manager: SessionManager = request.app.state.manager
    return manager


def _key(request: Request) -> str:
    return str(request.path_params["key"])


async def _read_body(request: Request, model: type[BodyType]) -> BodyType:
    """Read and validate a request's JSON body, of at most `MAX_BYTES`."""
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise RequestError(415, "Send JSON, as application/json.")
    content = b""
    try:
        async for chunk in request.stream():
            if len(content := content + chunk) > MAX_BYTES:
                raise RequestError(413, f"A request may have {MAX_BYTES:,} bytes at most.")
        return model.model_validate_json(content)
    except (ClientDisconnect, ValidationError):
        raise RequestError(400, f"Send an object with {', '.join(model.model_fields)}.") from None


async def _error_response(request: Request, error: RequestError | HTTPException) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": f"{error.detail}."}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, error.status)
