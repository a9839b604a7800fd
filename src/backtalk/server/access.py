"""Identifying callers by their API keys, checking their rights, and rate-limiting anonymous feedback."""

import asyncio
import ipaddress
import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from backtalk.errors import BacktalkError
from backtalk.results.serving import KeyInfo, Right
from backtalk.server.neighbours import server_settings
from backtalk.server.security import is_cross_origin
from backtalk.storage.database import keys
from backtalk.workflows.workspace import Workspace

COOKIE = "backtalk_key"
OTHER_PROJECTS_KEY = "This key has only the right `annotate`, so it holds only in the project that made it."
_MAX_ADDRESSES = 50_000
_RELOAD_SECONDS = 0.05
_PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "cdn-loop"}


@dataclass(frozen=True)
class Caller:
    """The sender of a request.

    Feedback from a `trusted` caller may decide a promotion. `name` is the name of the caller's key, if there is one. A
    `local` caller is on the server's machine, and needs no key. A caller with a name and no rights has a key that holds
    only in another project.
    """

    rights: frozenset[Right] = frozenset()
    trusted: bool = False
    name: str | None = None
    local: bool = False

    def require(self, *rights: Right) -> None:
        """Raise an HTTP error unless the caller has at least one of these rights."""
        if self.rights.isdisjoint(rights):
            wanted = f"a key with the right `{'` or `'.join(rights)}`"
            if self.name is not None and not self.rights:
                raise HTTPException(403, OTHER_PROJECTS_KEY)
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
    """Holds the API keys of all projects, and the rate limits. `private` means that only this machine can connect.

    A key holds in every project, unless its only right is `annotate`: a reviewer is trusted with one language.
    """

    def __init__(self, workspaces: Sequence[Workspace], private: bool):
        self.workspaces, self.settings, self._private = workspaces, server_settings(workspaces), private
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._keys: dict[Path, dict[str, KeyInfo]] = {each.root: {} for each in workspaces}
        self._reloading, self._loaded_at, self._had_keys = asyncio.Lock(), 0.0, False
        self._warned_of_proxy = False
        for workspace in workspaces:
            self.reload(workspace)

    @property
    def open(self) -> bool:
        """Whether local callers need no key. Once any of the projects has had a key, they always need one."""
        return self._private and not self._had_keys

    @property
    def has_keys(self) -> bool:
        return any(self._keys.values())

    def reload(self, workspace: Workspace) -> None:
        with workspace.database.reading() as connection:
            if keys.has_had_keys(connection):
                self._had_keys = True
            self._keys[workspace.root] = keys.load_keys(connection)

    def _reload_all(self, workspace: Workspace | None) -> None:
        """Only the database of the project that the request is about has to answer."""
        started = time.monotonic()
        for each in self.workspaces:
            try:
                self.reload(each)
            except BacktalkError:
                if workspace is None or each.root == workspace.root:
                    raise
        self._loaded_at = started

    async def _reload_for_unknown_key(self, workspace: Workspace | None) -> None:
        """Load every key made so far. Concurrent requests share a reload, so wrong keys cannot flood the database."""
        asked = time.monotonic()
        async with self._reloading:
            if self._loaded_at <= asked:
                await asyncio.sleep(self._loaded_at + _RELOAD_SECONDS - time.monotonic())
                await run_in_threadpool(self._reload_all, workspace)

    def _key_holder(self, digest: str, workspace: Workspace | None) -> Caller | None:
        if not (found := {root: known[digest] for root, known in self._keys.items() if digest in known}):
            return None
        key = next(iter(found.values()))
        if workspace is not None and workspace.root not in found and set(key.rights) == {"annotate"}:
            return Caller(name=key.name)
        return Caller(frozenset(key.rights), "annotate" in key.rights, key.name)

    def _warn_of_untrusted_proxy(self, request: Request) -> None:
        """Uvicorn takes the scheme from the header of a trusted proxy, so a difference shows an untrusted one."""
        ignored = request.headers.get("x-forwarded-proto") == "https" and request.scope["scheme"] != "https"
        if ignored and request.client and not self._warned_of_proxy:
            self._warned_of_proxy = True
            self.workspaces[0].progress.note(
                f"Warning: the X-Forwarded headers from {request.client.host} are ignored, so its visitors count as "
                "one, and their sign-in cookie is not limited to HTTPS. If that address is your proxy, put it into "
                "the environment variable FORWARDED_ALLOW_IPS."
            )

    async def identify(self, request: Request, workspace: Workspace | None, given_key: str | None = None) -> Caller:
        """Return the caller, by `given_key`, or else the Authorization header, or else the cookie.

        The rights are those in `workspace`, or with None those in the key's own project. A wrong key is refused, unless
        it is in a cookie, which may be outdated, or the server needs no keys.
        """
        cross_origin = is_cross_origin(request.headers)
        sent = given_key or bearer_token(request)
        if secret := sent or (None if cross_origin else request.cookies.get(COOKIE)):
            digest = keys.digest(secret)
            if not self._key_holder(digest, workspace):
                await self._reload_for_unknown_key(workspace)
            if caller := self._key_holder(digest, workspace):
                self._warn_of_untrusted_proxy(request)
                return caller
        if self.open and not _is_forwarded(request):
            if cross_origin or _may_be_forwarded(request):
                return Caller(frozenset(["translate"]))
            return Caller(frozenset(["translate", "admin"]), local=True)
        if sent:
            raise HTTPException(401, "Invalid API key", {"WWW-Authenticate": "Bearer"})
        return Caller()

    def limit_rate(self, request: Request) -> None:
        """Take a token from the token bucket of the sender's address. Raise HTTP 429 if the bucket is empty."""
        settings, now = self.settings, time.monotonic()
        address, rate = address_of(request), settings.anonymous_per_minute / 60
        tokens, updated_at = self._buckets.pop(address, (settings.anonymous_burst, now))
        tokens = min(settings.anonymous_burst, tokens + rate * (now - updated_at))
        self._buckets[address] = tokens - (tokens >= 1), now
        if len(self._buckets) > _MAX_ADDRESSES:
            self._buckets.popitem(last=False)
        if tokens < 1:
            wait = {"Retry-After": str(math.ceil((1 - tokens) / rate))}
            raise HTTPException(429, "Too much anonymous feedback. Slow down, or use a key with `annotate`.", wait)
