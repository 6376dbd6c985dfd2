"""What keeps other web sites from using the server through a visitor's browser."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    address = _as_address(host)
    return host == "localhost" if address is None else address.is_loopback


class Guard:
    """Checks Host and Origin. `host` is where the server listens."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        objection = self._objection(Headers(scope=scope), scope["path"])
        app = JSONResponse({"error": objection}, 403) if objection else self._app
        await app(scope, receive, with_headers)

    def _objection(self, headers: Headers, path: str) -> str | None:
        host = headers.get("host", "")
        if not self._is_ours(host):
            return "Open the page by its address, or give its name as --host."
        is_own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own_origin or (path.startswith("/api/") and not is_own_site):
            return "Requests from other sites are refused."
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but cannot own an address.

        Any port will do, since it may be forwarded.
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
