"""Checking each request's host, origin and size, and adding security headers to each response."""

import ipaddress
import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtalk.settings import ServeSettings

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
UPLOADS_PATH, MAX_UPLOAD_BYTES = "/dashboard/uploads", 200_000_000
"""The routes under this path take larger bodies, and so must check the caller's key before they read one."""
_DOCUMENT_PATHS = ("/v1/documents", "/translate_file", "/documents/columns")
_MAX_MESSAGE_LENGTH = 1500
_TOO_LARGE = "The body is over the limit of {:,} bytes."
_STATIC_PATHS = ("/static/", "/swagger/")
_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """Return an error in the JSON shape that all routes use, which is also LibreTranslate's."""
    return Response(json.dumps({"error": message[:_MAX_MESSAGE_LENGTH]}), status, headers, "application/json")


def is_cross_origin(headers: Headers) -> bool:
    """Whether a browser sent the request for a page of another origin. Following a link does not count."""
    if headers.get("sec-fetch-site") in ("same-origin", "none"):
        return False
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers.get("host", "").lower()
    return "sec-fetch-site" in headers and headers.get("sec-fetch-mode") != "navigate"


def origin_pattern(settings: ServeSettings) -> str:
    """Return a regular expression for `cors_origins`. A `*` stands for the id of any browser extension."""
    origins = (re.escape(origin).replace(r"\*", r"[\w-]+") for origin in settings.cors_origins)
    return f"(?i:{'|'.join(origins) or '(?!)'})"


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class SecurityMiddleware:
    """Rejects requests for unknown hosts, cross-origin writes and oversized bodies, and sets the security headers.

    `hosts` are the server's host names. An IP address is always accepted, since another site's page cannot have the
    server's address as its host.
    """

    def __init__(self, app: ASGIApp, settings: ServeSettings, hosts: Collection[str]):
        self._app, self._settings, self._hosts = app, settings, hosts
        self._origins = re.compile(origin_pattern(settings))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size, limit = 0, self._settings.max_body_bytes
        if scope["path"].startswith(f"{UPLOADS_PATH}/"):
            limit = max(limit, MAX_UPLOAD_BYTES)
        elif scope["path"] in _DOCUMENT_PATHS:
            limit = self._settings.max_document_bytes

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise HTTPException(413, _TOO_LARGE.format(limit))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # Any response but a static file may hold data that needs a key, and so must not be stored.
                is_static = scope["path"].startswith(_STATIC_PATHS)
                headers.setdefault("Cache-Control", "no-cache" if is_static else "no-store")
            await send(message)

        return await (self._rejection(scope, limit) or self._app)(scope, receive_within_limit, send_with_headers)

    def _rejection(self, scope: Scope, limit: int) -> Response | None:
        headers = Headers(scope=scope)
        try:
            host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        except ValueError:
            host = ""
        if host not in self._hosts and not _is_ip_address(host):
            return error_response(400, "The Host header is unknown. Add the name to `allowed_hosts` under [serve].")
        cross_origin = is_cross_origin(headers) or headers.get("sec-fetch-site") in ("cross-site", "same-site")
        allowed = self._origins.fullmatch(headers.get("origin", ""))
        if scope["method"] not in ("GET", "HEAD") and cross_origin and not allowed:
            return error_response(403, "This origin may not post here. Add it to `cors_origins` under [serve].")
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length[:20]) > limit:
            return error_response(413, _TOO_LARGE.format(limit))
        return None
