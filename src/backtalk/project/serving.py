"""Serving several projects at one address."""

from collections.abc import Iterable

from backtalk.errors import InputError
from backtalk.project import Project
from backtalk.settings import DEFAULT_PORT
from backtalk.workflows.workspace import plain_errors


@plain_errors()
def serve(
    projects: Iterable[Project], *, host: str = "127.0.0.1", port: int = DEFAULT_PORT, learn_every: int | None = None
) -> None:
    """Like `Project.serve`, for projects with different languages. Requests choose a project by `target`."""
    from backtalk.server import startup

    listed = list(projects) if isinstance(projects, Iterable) else []
    if not listed or not all(isinstance(each, Project) for each in listed):
        raise InputError("Give a list of projects, such as [Project.open('shop-de'), Project.open('shop-fr')].")
    first, *others = (each._workspace for each in listed)
    startup.serve(first, host, port, startup.translation_application(first, learn_every, others), others)
