"""Starting the server."""

import ipaddress
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import uvicorn

from backtalk.errors import BacktalkError, InputError
from backtalk.server.access import Access
from backtalk.server.neighbours import check_compatible, server_settings
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from fastapi import FastAPI

_SHUTDOWN_SECONDS = 30
# Proxies reuse an idle connection for up to a minute. A request fails if the server closes the connection just then.
_KEEP_ALIVE_SECONDS = 75


Application = Callable[[Access, set[str]], AbstractContextManager[tuple["FastAPI", str]]]
"""Takes the access rules and the server's host names. Yields the app, and a phrase that lists its pages."""


def serve(
    workspace: Workspace, host: str, port: int, application: Application, others: Sequence[Workspace] = ()
) -> None:
    """Run the server until it is interrupted. `others` are the further projects at the same address."""
    if threading.current_thread() is threading.main_thread():
        # Uvicorn raises SIGTERM again after it has stopped. The default handler would leave `learn` running.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with prepare_server(workspace, host, port, application, others) as (server, listener):
        server.run([listener])


@contextmanager
def prepare_server(
    workspace: Workspace, host: str, port: int, application: Application, others: Sequence[Workspace] = ()
) -> Iterator[tuple[uvicorn.Server, socket.socket]]:
    """Yield a server that is ready to run, and its socket. The model is loaded last, so that mistakes show early."""
    if not 0 <= port < 2**16:
        raise InputError("--port must be from 0 to 65535.")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"--host {host!r} is not a local address. Use 127.0.0.1, or 0.0.0.0 for all.") from None
    check_compatible(workspaces := [workspace, *others])
    allowed_hosts = server_settings(workspaces).allowed_hosts
    # An allowed host other than localhost means that a proxy forwards requests from other machines.
    private = ipaddress.ip_address(address[0]).is_loopback and set(allowed_hosts) <= {"localhost"}
    access = Access(workspaces, private)
    if not private and not access.has_keys:
        raise InputError(
            "--host or `allowed_hosts` lets other machines reach this server, but "
            f"{'the projects have' if others else 'the project has'} no keys. "
            "Make one with `backtalk key add NAME --right admin`."
        )
    if not access.open and not access.has_keys:
        workspace.progress.note("A key is required, but all keys were removed. Make one with `backtalk key add`.")
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
            listener.bind(address)
        except OSError as error:
            raise BacktalkError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
            ) from None
        with application(access, {"localhost", host.lower(), *allowed_hosts}) as (app, pages):
            listener.listen(2048)
            place = f"[{host}]" if ":" in host else host
            workspace.progress.note(f"Serving at http://{place}:{listener.getsockname()[1]}, {pages}.")
            # No access log: LibreTranslate's clients may put keys and texts into the URL.
            options = uvicorn.Config(
                app,
                access_log=False,
                log_level="warning",
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
            yield uvicorn.Server(options), listener


def translation_application(
    workspace: Workspace, learn_every: int | None, others: Sequence[Workspace] = ()
) -> Application:
    if learn_every is not None and learn_every < 1:
        raise InputError("--learn-every must be 1 or more.")
    for each in (workspace, *others):
        settings, name = each.settings.serve, "`auto_trial_share`" + f" in {each.root}" * bool(others)
        if settings.auto_trial_share and not settings.retention_days:
            raise InputError(f"{name} needs `retention_days` above 0, to join feedback to what was shown.")
        if settings.auto_trial_share and not learn_every:
            each.progress.note(f"{name} has no effect without --learn-every.")

    @contextmanager
    def application(access: Access, hosts: set[str]) -> Iterator[tuple["FastAPI", str]]:
        # These are slow to import, so they come after the checks of the address and the keys.
        from backtalk.server.app import create_app
        from backtalk.server.projects import Projects

        projects = Projects(access, learn_every)
        with projects.running():
            yield create_app(projects, hosts), "with the dashboard at /dashboard and the API at /docs"

    return application
