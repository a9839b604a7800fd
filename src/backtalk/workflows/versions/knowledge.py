"""A project's corrections, terms and ratings, as a pipeline needs them."""

import sqlite3
import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache

from rapidfuzz import fuzz, process

from backtalk.errors import BacktalkError, cause_of
from backtalk.feedback.record import system_name
from backtalk.storage.database import corrections
from backtalk.storage.database.glossary import load_terms
from backtalk.storage.database.keys import load_value
from backtalk.storage.database.line_feedback import LineFeedback
from backtalk.text.source_keys import normalise
from backtalk.text.terms import Glossary
from backtalk.text.variables import template
from backtalk.translation.judged_lines import JudgedLines
from backtalk.translation.memory import Memory
from backtalk.translation.pipeline import Knowledge
from backtalk.translation.retry import Retry
from backtalk.workflows.workspace import Workspace

_NEAR_COPY = 90


class KnowledgeLoader:
    """Calling it returns the memory and the glossary as they are now.

    Args:
        version: the version whose trust in near matches applies, or None for the default.
        hidden: sources that the memory must not have, nor their near copies.
        tolerant: if the database cannot be read, go on with the last glossary and without the memory.
    """

    def __init__(
        self, workspace: Workspace, version: int | None, hidden: Collection[str] = (), *, tolerant: bool = False
    ):
        self._workspace, self._version, self._tolerant = workspace, version, tolerant
        self._languages = workspace.settings.source_language, workspace.settings.target_language
        hides = _near_copy_test(hidden)
        self._memory = Memory(workspace.database, workspace.cache_folder, self._languages, workspace.progress, hides)
        self._judged, self._lock = JudgedLines(workspace.database, hides), threading.Lock()
        self._knowledge, self._failure = Knowledge(), ""
        self._glossary_change: str | None = None

    def __call__(self) -> Knowledge:
        with self._lock:
            return self._load_or_keep()

    def _load_or_keep(self) -> Knowledge:
        try:
            self._knowledge, self._failure = self._load(), ""
        except (BacktalkError, sqlite3.Error, OSError) as error:
            if not self._tolerant:
                raise
            if self._failure != (failure := cause_of(error)):
                self._workspace.progress.note(f"Warning: translating without the memory. {failure}")
            self._knowledge, self._failure = replace(self._knowledge, memory=None, judged=None), failure
        return self._knowledge

    def _load(self) -> Knowledge:
        with self._workspace.database.reading() as connection:
            glossary = self._knowledge.glossary
            if (change := load_value(connection, "glossary change")) != self._glossary_change:
                terms = load_terms(connection)
                glossary, self._glossary_change = Glossary(terms, *self._languages) if terms else None, change
            judged = self._judged if corrections.has_kind(connection, "marking", "rating") else None
            if not corrections.has_corrections(connection):
                return Knowledge(None, glossary, judged=judged)
            trust = 0.0 if self._version is None else corrections.load_trust(connection, self._version)
        self._memory.catch_up()
        return Knowledge(self._memory, glossary, trust, judged=judged)


def open_retry(workspace: Workspace, version: int) -> Retry | None:
    """Return the retry that the project's settings ask for."""
    settings = workspace.settings
    if settings.serve.retry == "off":
        return None
    languages = settings.source_language, settings.target_language
    return Retry(LineFeedback(workspace.database, settings.serve.retry), system_name(version), languages)


def _near_copy_test(sources: Collection[str]) -> Callable[[str], bool]:
    """Return a test of whether a text is at least 90% like one of the sources, or differs only in its numbers."""
    plain, templates = list(set(map(normalise, sources))), set(map(template, sources))

    @cache
    def is_near_copy(text: str) -> bool:
        alike = process.extractOne(normalise(text), plain, scorer=fuzz.ratio, score_cutoff=_NEAR_COPY)
        return alike is not None or template(text) in templates

    return is_near_copy if sources else lambda text: False
