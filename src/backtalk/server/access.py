"""Identifying callers by their API keys, checking their rights, and rate-limiting anonymous feedback."""

import asyncio
import ipaddress
import math
import time
from collections import OrderedDict
from dataclasses import dataclass

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from backtalk.results.serving import KeyInfo, Right
from backtalk.server.security import is_cross_origin
from backtalk.storage.database import keys
from backtalk.workflows.workspace import Workspace

COOKIE = "backtalk_key"
_MAX_ADDRESSES = 50_000
_RELOAD_SECONDS = 0.05
_PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "cdn-loop"}


@dataclass(frozen=True)
class Caller:
    """The sender of a request.

    Feedback from a `trusted` caller may decide a promotion. `name` is the name of the caller's key, if there is one. A
    `local` caller is on the server's machine, and needs no key.
    """

    rights: frozenset[Right] = frozenset()
    trusted: bool = False
    name: str | None = None
    local: bool = False

    def require(self, *rights: Right) -> None:
        """Raise an HTTP error unless the caller has at least one of these rights."""
        if self.rights.isdisjoint(rights):
            wanted = f"a key with the right `{'` or `'.join(rights)}`"
            if self.name is not None:
                raise HTTPException(403, f"This needs {wanted}.")
            raise HTTPException(
                401, f"This needs {wanted}, as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"}
            )


def bearer_token(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() or None if scheme.lower() == "bearer" else None


def address_of(request: Request) -> str:
    """Return the sender's IP address. For IPv6, return the /64 network, since one subscriber gets all of it."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _is_forwarded(request: Request) -> bool:
    return any(name.startswith("x-forwarded-") or name in _PROXY_HEADERS for name in request.headers)


def _may_be_forwarded(request: Request) -> bool:
    """Detect a proxy that adds no header, by HTTP/1.0 (nginx's default) or by a rewritten Host header."""
    origin = request.headers.get("origin")
    rewritten = origin is not None and origin.lower().partition("://")[2] != request.headers.get("host", "").lower()
    return rewritten or request.scope["http_version"] == "1.0"


class Access:
    """Holds the API keys and the rate limits. `private` means that only this machine can reach the server."""

    def __init__(self, workspace: Workspace, private: bool):
        self._workspace, self._private = workspace, private
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self.keys: dict[str, KeyInfo] = {}
        self._reloading = asyncio.Lock()
        self.reload()

    @property
    def open(self) -> bool:
        """Whether local callers need no key. Once a project has had a key, they always need one."""
        return self._private and not self._had_keys

    def reload(self) -> None:
        started = time.monotonic()
        with self._workspace.database.reading() as connection:
            self._had_keys = keys.has_had_keys(connection)
            self.keys, self._loaded_at = keys.load_keys(connection), started

    async def _reload_for_unknown_key(self) -> None:
        """Load every key made so far. Concurrent requests share a reload, so wrong keys cannot flood the database."""
        asked = time.monotonic()
        async with self._reloading:
            if self._loaded_at <= asked:
                await asyncio.sleep(self._loaded_at + _RELOAD_SECONDS - time.monotonic())
                await run_in_threadpool(self.reload)

    async def identify(self, request: Request, given_key: str | None = None) -> Caller:
        """Return the caller, by `given_key`, or else the Authorization header, or else the cookie.

        A wrong key is refused, unless it is in a cookie, which may be outdated, or the server needs no keys.
        """
        cross_origin = is_cross_origin(request.headers)
        sent = given_key or bearer_token(request)
        secret = sent or (None if cross_origin else request.cookies.get(COOKIE))
        digest = keys.digest(secret) if secret else None
        if digest and digest not in self.keys:
            await self._reload_for_unknown_key()
        if key := self.keys.get(digest or ""):
            return Caller(frozenset(key.rights), "annotate" in key.rights, key.name)
        if self.open and not _is_forwarded(request):
            if cross_origin or _may_be_forwarded(request):
                return Caller(frozenset(["translate"]))
            return Caller(frozenset(["translate", "admin"]), local=True)
        if sent:
            raise HTTPException(401, "Invalid API key", {"WWW-Authenticate": "Bearer"})
        return Caller()

    def limit_rate(self, request: Request) -> None:
        """Take a token from the token bucket of the sender's address. Raise HTTP 429 if the bucket is empty."""
        settings, now = self._workspace.settings.serve, time.monotonic()
        address, rate = address_of(request), settings.anonymous_per_minute / 60
        tokens, updated_at = self._buckets.pop(address, (settings.anonymous_burst, now))
        tokens = min(settings.anonymous_burst, tokens + rate * (now - updated_at))
        self._buckets[address] = tokens - (tokens >= 1), now
        if len(self._buckets) > _MAX_ADDRESSES:
            self._buckets.popitem(last=False)
        if tokens < 1:
            wait = {"Retry-After": str(math.ceil((1 - tokens) / rate))}
            raise HTTPException(429, "Too much anonymous feedback. Slow down, or use a key with `annotate`.", wait)
