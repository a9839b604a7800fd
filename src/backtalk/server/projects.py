"""The projects of a running server, and choosing the project that a request is about."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from backtalk.errors import BacktalkError, InputError
from backtalk.server.access import Access
from backtalk.server.documents import Documents
from backtalk.server.monitor import ServerMetrics
from backtalk.server.neighbours import pair_name, pair_of, with_labelled_notes
from backtalk.server.service import Service
from backtalk.text.languages import closest_codes, full_name

_MAX_CODE_LENGTH = 40


class LanguageError(InputError):
    """The request names no project's languages, or too little to choose a project."""


def _fitting(wanted: str, offered: Iterable[str]) -> list[str]:
    return [code for code in offered if closest_codes(wanted, [code])]


class Projects:
    """Holds a `Service` for each project. The constructor loads their models."""

    def __init__(self, access: Access, learn_every: int | None):
        self.access, self.settings, self.several = access, access.settings, len(access.workspaces) > 1
        self.metrics, self.services = ServerMetrics(labelled=self.several), list[Service]()
        self.documents = Documents()
        for workspace in map(with_labelled_notes, access.workspaces) if self.several else access.workspaces:
            try:
                self.services.append(Service(workspace, self, learn_every))
            except BacktalkError:
                if self.several:
                    workspace.progress.note(f"The project {workspace.root} cannot be served.")
                raise

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            for service in self.services:
                stack.enter_context(service.running())
            stack.callback(self.documents.close)
            yield

    def matching(self, source: str | None, target: str | None) -> list[Service]:
        """Return the projects whose languages fit best, first by target. None fits any language."""
        found = self.services
        for fitting in (_fitting, closest_codes):
            for side, wanted in ((1, target), (0, source)):
                if wanted is not None:
                    codes = fitting(wanted[:_MAX_CODE_LENGTH], [pair_of(each.workspace)[side] for each in found])
                    found = [each for each in found if pair_of(each.workspace)[side] in codes]
        return found

    def choose(self, request: Request, target: str | None = None) -> Service:
        """Return the project that `target` names, or else the query's `target`. The query may add a `source`."""
        source, target = (
            request.query_params.get("source") or None,
            target or request.query_params.get("target") or None,
        )
        if len(found := self.matching(source, target)) == 1:
            return found[0]
        offered = ", ".join(pair_name(each.workspace) for each in self.services)
        if not found:
            wanted = [
                f"{word} {code[:_MAX_CODE_LENGTH]!r}" for word, code in (("from", source), ("into", target)) if code
            ]
            raise LanguageError(f"This server does not translate {' '.join(wanted)}. It translates {offered}.")
        if len({each.workspace.settings.target_language for each in found}) == 1:
            advice = f"Choose one with `source` in the query, such as `?{self.query_of(found[0])}`"
        else:
            advice = f"Choose one with `target`, such as `?{self.query_of(found[0])}`"
        raise LanguageError(f"This server translates {offered}. {advice}.")

    async def holding(self, holds: Callable[[Connection], object]) -> list[Service]:
        """Return the projects whose database `holds` something. A failing database matters only if no other does."""

        def search() -> list[Service]:
            found, failure = [], None
            for service in self.services:
                try:
                    with service.workspace.database.reading() as connection:
                        found += [service] if holds(connection) else []
                except BacktalkError as error:
                    failure = error
            if failure and not found:
                raise failure
            return found

        return await run_in_threadpool(search) if self.several else self.services

    def query_of(self, service: Service) -> str:
        """Return the query string that chooses the project. A server with one project needs none."""
        source, target = pair_of(service.workspace)
        needs_source = len(self.matching(None, target)) > 1
        return urlencode([("source", source)] * needs_source + [("target", target)]) if self.several else ""

    def label_of(self, service: Service) -> str:
        return " → ".join(map(full_name, pair_of(service.workspace)))
