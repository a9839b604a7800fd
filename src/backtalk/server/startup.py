"""Starting the server."""

import ipaddress
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import uvicorn

from backtalk.errors import BacktalkError, InputError
from backtalk.server.access import Access
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from fastapi import FastAPI

_SHUTDOWN_SECONDS = 30


Application = Callable[[Access, set[str]], AbstractContextManager[tuple["FastAPI", str]]]
"""Given who may call and the server's names: the application, and words on where to look."""


def serve(workspace: Workspace, host: str, port: int, application: Application) -> None:
    if threading.current_thread() is threading.main_thread():
        # Uvicorn raises the signal again once it has stopped, which would else leave the learner running.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with prepared(workspace, host, port, application) as (server, listener):
        server.run([listener])


@contextmanager
def prepared(
    workspace: Workspace, host: str, port: int, application: Application
) -> Iterator[tuple[uvicorn.Server, socket.socket]]:
    """Refuse what cannot work, take the port, and only then load the model."""
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535.")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"--host {host!r} is no address of this machine. Use 127.0.0.1, or 0.0.0.0 for all.") from None
    named = workspace.settings.serve.allowed_hosts
    # A name that the server goes by means that a proxy lets others in.
    private = ipaddress.ip_address(address[0]).is_loopback and set(named) <= {"localhost"}
    access = Access(workspace, private)
    if not private and not access.keys:
        raise InputError(
            "Other machines could reach this server, by its --host or its `allowed_hosts`, and it has no keys. "
            "Make one with `backtalk key add NAME --right admin`."
        )
    if not access.open and not access.keys:
        workspace.progress.note("This project has had keys, and has none now. Make one with `backtalk key add`.")
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
            listener.bind(address)
        except OSError as error:
            raise BacktalkError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
            ) from None
        with application(access, {"localhost", host.lower(), *named}) as (app, pages):
            listener.listen(2048)
            place = f"[{host}]" if ":" in host else host
            workspace.progress.note(f"Serving at http://{place}:{listener.getsockname()[1]}, {pages}.")
            # No access log: LibreTranslate's clients may put keys and texts into the URL.
            options = uvicorn.Config(
                app, access_log=False, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
            )
            yield uvicorn.Server(options), listener


def translating(workspace: Workspace, learn_every: int | None) -> Application:
    if learn_every is not None and learn_every < 1:
        raise InputError("--learn-every must be 1 or more.")

    @contextmanager
    def application(access: Access, hosts: set[str]) -> Iterator[tuple["FastAPI", str]]:
        # These are slow to import, which a refusal should not have to wait for.
        from backtalk.server.app import create_app
        from backtalk.server.service import Service

        service = Service(workspace, access, learn_every)
        with service.running():
            yield create_app(service, hosts), "with a /dashboard and /docs"

    return application
