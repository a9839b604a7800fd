"""What every request passes first: its host, its origin and its size. Every answer gets the security headers."""

import ipaddress
import json
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtalk.settings import ServeSettings

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_MAX_MESSAGE_LENGTH = 1500
_PUBLIC = ("/static/", "/swagger/")
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """Every error has this shape, which is LibreTranslate's too."""
    return Response(json.dumps({"error": message[:_MAX_MESSAGE_LENGTH]}), status, headers, "application/json")


def is_foreign(headers: Headers) -> bool:
    """Whether a browser sends this for a page of another origin. Following a link from one is not."""
    if headers.get("sec-fetch-site") in ("same-origin", "none"):
        return False
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers.get("host", "").lower()
    return "sec-fetch-site" in headers and headers.get("sec-fetch-mode") != "navigate"


def is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class SecurityMiddleware:
    """`hosts` are the names that the server goes by. An IP address always passes: no stranger's page can have it."""

    def __init__(self, app: ASGIApp, settings: ServeSettings, hosts: Collection[str]):
        self._app, self._settings, self._hosts = app, settings, hosts
        self._too_large = f"The body is over the limit of {settings.max_body_bytes:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._settings.max_body_bytes:
                raise HTTPException(413, self._too_large)
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # Anything but our scripts and styles may hold what only a key may see.
                headers.setdefault("Cache-Control", "no-cache" if scope["path"].startswith(_PUBLIC) else "no-store")
            await send(message)

        return await (self._objection(scope) or self._app)(scope, counting, guarded)

    def _objection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        try:
            host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        except ValueError:
            host = ""
        if host not in self._hosts and not is_address(host):
            return refusal(400, "The Host header is not this server's. Add the name to `allowed_hosts` under [serve].")
        crossing = is_foreign(headers) or headers.get("sec-fetch-site") in ("cross-site", "same-site")
        allowed = headers.get("origin", "").lower() in self._settings.cors_origins
        if scope["method"] not in ("GET", "HEAD") and crossing and not allowed:
            return refusal(403, "Pages of this origin may not post here. Add it to `cors_origins` under [serve].")
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length[:20]) > self._settings.max_body_bytes:
            return refusal(413, self._too_large)
        return None
