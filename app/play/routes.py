"""The requests that the page makes. They are for it alone, and may change with it."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from sparring.play.lobby import Lobby
from sparring.play.roster import stage_of
from sparring.play.sitting import RefusalError
from sparring.players.solved import move_grader

STATIC = Path(__file__).parent / "static"
MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MOST_BYTES = 4_096


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Opening(Body):
    game: str
    players: list[str]


class Change(Body):
    revision: int


class Seating(Change):
    players: list[str]


class Moving(Change):
    seat: int
    action: int


Kind = TypeVar("Kind", bound=Body)


def application(lobby: Lobby) -> Starlette:
    files = [path for path in STATIC.rglob("*") if path.suffix in MEDIA]
    pages = {"/": STATIC / "index.html"} | {
        f"/{p.relative_to(STATIC).as_posix()}": p for p in files
    }
    routes = [
        *(Route(address, _page) for address in pages),
        Route("/api/roster", _roster),
        Route("/api/games", _open, methods=["POST"]),
        Route("/api/games/{key}", _view),
        Route("/api/games/{key}/hint", _hint),
        Route("/api/games/{key}/pgn", _pgn),
        Route("/api/games/{key}/seats", _reseat, methods=["POST"]),
        Route("/api/games/{key}/move", _move, methods=["POST"]),
        Route("/api/games/{key}/advance", _advance, methods=["POST"]),
        Route("/api/games/{key}/take-back", _take_back, methods=["POST"]),
    ]
    handlers: dict[Any, Any] = {RefusalError: _refuse, HTTPException: _refuse}
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.lobby, app.state.pages = lobby, pages
    return app


async def _page(request: Request) -> Response:
    path = request.app.state.pages.get(request.scope["path"])
    if path is None:  # a route's pattern also admits a newline at the end
        raise HTTPException(404)
    return FileResponse(path, media_type=MEDIA[path.suffix])


async def _roster(request: Request) -> Response:
    roster = await _lobby(request).roster()
    games: dict[str, dict[str, Any]] = {}
    for spec, game in roster.variants.items():
        stage = stage_of(game.name)
        about = {"title": stage.title, "script": stage.script, "seats": stage.seats[: game.seats]}
        listed = games.setdefault(game.name, {"name": game.name, **about, "variants": []})
        players = [entry._asdict() for entry in roster.entries[spec]]
        listed["variants"].append({"spec": spec, "players": players})
    return JSONResponse({"games": list(games.values()), "notes": roster.notes})


async def _open(request: Request) -> Response:
    body, lobby = await _read(request, Opening), _lobby(request)
    key = await lobby.open(body.game, body.players)
    return JSONResponse({"key": key} | lobby.find(key).view(), 201)


async def _view(request: Request) -> Response:
    return JSONResponse({"key": _key(request)} | _lobby(request).find(_key(request)).view())


async def _hint(request: Request) -> Response:
    lobby = _lobby(request)
    game = lobby.find(_key(request)).game
    if not (table := await lobby.in_turn(lambda: move_grader(game))):
        raise RefusalError(404, "This game has no table of moves.")
    return JSONResponse(lobby.find(_key(request)).hint(table))


async def _pgn(request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="sparring.pgn"'}
    text = _lobby(request).find(_key(request)).pgn()
    return Response(text, headers=headers, media_type="application/x-chess-pgn")


async def _reseat(request: Request) -> Response:
    body = await _read(request, Seating)
    await _lobby(request).reseat(_key(request), body.revision, body.players)
    return await _view(request)


async def _move(request: Request) -> Response:
    body = await _read(request, Moving)
    _lobby(request).find(_key(request), body.revision).move(body.seat, body.action)
    return await _view(request)


async def _advance(request: Request) -> Response:
    await _lobby(request).advance(_key(request), (await _read(request, Change)).revision)
    return await _view(request)


async def _take_back(request: Request) -> Response:
    body = await _read(request, Change)
    _lobby(request).find(_key(request), body.revision).take_back()
    return await _view(request)


def _lobby(request: Request) -> Lobby:
    lobby: Lobby = request.app.state.lobby
    return lobby


def _key(request: Request) -> str:
    return str(request.path_params["key"])


async def _read(request: Request, kind: type[Kind]) -> Kind:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise RefusalError(415, "Send JSON, as application/json.")
    content = b""
    try:
        async for chunk in request.stream():
            if len(content := content + chunk) > MOST_BYTES:
                raise RefusalError(413, f"A request may have {MOST_BYTES:,} bytes at most.")
        return kind.model_validate_json(content)
    except (ClientDisconnect, ValidationError):
        raise RefusalError(400, f"Send an object with {', '.join(kind.model_fields)}.") from None


async def _refuse(request: Request, error: RefusalError | HTTPException) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": f"{error.detail}."}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, error.status)
