"""Middleware that keeps other web sites from using the server through a visitor's browser."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    address = _as_address(host)
    return host == "localhost" if address is None else address.is_loopback


class SameOriginMiddleware:
    """ASGI middleware that checks Host and Origin. `host` is where the server listens."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        reason = self._refusal_reason(Headers(scope=scope), scope["path"])
        app = JSONResponse({"error": reason}, 403) if reason else self._app
        await app(scope, receive, with_headers)

    def _refusal_reason(self, headers: Headers, path: str) -> str | None:
        """Return why a request with these headers is refused, or None if it is allowed."""
        host = headers.get("host", "")
        if not self._is_allowed_host(host):
            return "Open the page by its address, or give its name as --host."
        is_same_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        is_same_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_same_origin or (path.startswith("/api/") and not is_same_site):
            return "Requests from other sites are refused."
        return None

    def _is_allowed_host(self, host: str) -> bool:
        """Return whether a Host header names this server, which defeats DNS rebinding.

        Another site can point a name of its own at this machine, but cannot own an address. Any
        port will do, since it may be forwarded.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if "@" in host or "/" in host:
            return False
        if is_loopback(self._host):
            return is_loopback(name)
        return bool(_as_address(name)) or name in (
            "localhost",
            self._host,
            socket.gethostname().lower(),
        )


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
