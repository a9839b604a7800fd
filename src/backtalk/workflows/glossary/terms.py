"""Adding, removing, importing and exporting the glossary's terms."""

import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from backtalk.errors import InputError, NotFoundError
from backtalk.formats.files.file import File
from backtalk.formats.glossary.entries import MAX_TERMS
from backtalk.results.glossary import TermInfo, TermsImported
from backtalk.storage.atomic import replacing
from backtalk.storage.database import glossary
from backtalk.text.term_case import is_case_sensitive
from backtalk.workflows.workspace import Workspace

MAX_TERM_LENGTH = 200
_MAX_LISTED = 20
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def list_terms(workspace: Workspace) -> list[TermInfo]:
    with workspace.database.reading() as connection:
        return glossary.list_terms(connection)


def add_term(workspace: Workspace, source: str, target: str | None, keep: bool) -> tuple[TermInfo, list[TermInfo]]:
    """Store a term. Return it as it is stored, and the terms that it replaced."""
    try:
        term = _checked(TermInfo(source, target or "", keep))
    except ValueError as error:
        raise InputError(f"The term {error}.") from None
    return term, _store(workspace, [term])[1]


def remove_term(workspace: Workspace, source: str) -> TermInfo:
    """Remove the term with this source, or else the only term whose source differs from it just in case."""
    source = _tidy(source)
    with workspace.database.writing() as connection:
        similar = [term for term in glossary.list_terms(connection) if _fold(term.source) == _fold(source)]
        found = [term for term in similar if term.source == source] or similar
        if not found:
            raise NotFoundError(f"The glossary has no term {source[:80]!r}. `backtalk glossary list` shows the terms.")
        if len(found) > 1:
            raise InputError(f"The glossary has {' and '.join(repr(term.source) for term in found)}. Give one of them.")
        glossary.change_terms(connection, found)
    return found[0]


def import_terms(workspace: Workspace, file: File, encoding: str | None) -> TermsImported:
    """Store all terms of a file, or none if an entry is bad. Of a source's several targets, the first is used."""
    from backtalk.formats.glossary.reading import read_terms

    options = replace(workspace.read_options, encoding=encoding or workspace.read_options.encoding)
    chosen, conflicts = _TermIndex(), dict[str, None]()
    for place, entry in read_terms(file, options):
        try:
            term = _checked(entry)
        except ValueError as error:
            raise InputError(f"{place}: the term {error}. Nothing was imported.") from None
        if not (earlier := chosen.same_source(term)):
            chosen.add(term)
        elif (earlier[0].target, earlier[0].keep) != (term.target, term.keep):
            conflict = f"{term.source!r} has two targets. Used {_target(earlier[0])}, and left out {_target(term)}."
            conflicts[f"{place}: {conflict}"] = None
    notes = [*dict.fromkeys(file.notes), *list(conflicts)[:_MAX_LISTED]]
    if len(conflicts) > _MAX_LISTED:
        notes.append(f"{file.name}: left out {len(conflicts) - _MAX_LISTED:,} more second targets.")
    terms = chosen.terms()
    changed, replaced = _store(workspace, terms)
    replacing_terms = min(len(changed), len(replaced))
    return TermsImported(len(changed) - replacing_terms, replacing_terms, len(terms) - len(changed), notes)


def export_terms(workspace: Workspace, to: TextIO | Path) -> None:
    from backtalk.formats.glossary import tables

    if not isinstance(to, Path):
        tables.write(list_terms(workspace), to)
        return
    if (delimiter := _DELIMITERS.get(to.suffix.lower())) is None:
        raise InputError(f"A glossary is exported as CSV or TSV. Give a name that ends in .csv or .tsv, not {to}.")
    if not to.parent.is_dir():
        raise InputError(f"The folder {to.parent} does not exist. Make it, or choose another.")
    start = File(to).start(100).decode("utf-8-sig", errors="replace") if to.exists() else ""
    if start and not start.startswith(delimiter.join(tables.HEADER)):
        raise InputError(f"{to} exists, and is not an exported glossary. Choose another name.")
    # Excel needs the byte-order mark to recognise UTF-8.
    with replacing(to) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as stream:
        tables.write(list_terms(workspace), stream, delimiter)


class _TermIndex:
    """Terms by their source. Case distinguishes two sources only if one is a kept name or an acronym."""

    def __init__(self, terms: Iterable[TermInfo] = ()):
        self._by_folded_source: dict[str, list[TermInfo]] = {}
        for term in terms:
            self.add(term)

    def add(self, term: TermInfo) -> None:
        self._by_folded_source.setdefault(_fold(term.source), []).append(term)

    def terms(self) -> list[TermInfo]:
        return [term for similar in self._by_folded_source.values() for term in similar]

    def same_source(self, term: TermInfo) -> list[TermInfo]:
        similar = self._by_folded_source.get(_fold(term.source), [])
        return [each for each in similar if each.source == term.source or not (_has_case(each) or _has_case(term))]


def _store(workspace: Workspace, terms: list[TermInfo]) -> tuple[list[TermInfo], list[TermInfo]]:
    """Store the terms in one transaction. Return the terms that were not stored yet, and those that they replaced."""
    with workspace.database.writing() as connection:
        stored = glossary.list_terms(connection)
        index = _TermIndex(stored)
        changed = [term for term in terms if term not in index.same_source(term)]
        replaced = list(dict.fromkeys(old for term in changed for old in index.same_source(term)))
        if (total := len(stored) + len(changed) - len(replaced)) > MAX_TERMS:
            raise InputError(
                f"The glossary would have {total:,} terms, and holds at most {MAX_TERMS:,}. Nothing was added. "
                "Remove the terms that you do not need."
            )
        glossary.change_terms(connection, replaced, changed)
    return changed, replaced


def _checked(term: TermInfo) -> TermInfo:
    """Return the term as it is stored. Raises ValueError, whose message continues "The term", if it is invalid."""
    # Only a translation keeps its no-break spaces, which French typography needs.
    source, target = " ".join(_tidy(term.source).split()), _tidy(term.target)
    if term.keep and target and target.split() != source.split():
        raise ValueError(f"{source[:60]!r} has both `keep` and the target {target[:60]!r}. Give only one of them")
    if source and not (target or term.keep):
        raise ValueError(f"{source[:60]!r} has no target. Give its translation, or `keep` for a name that stays")
    for side, text in (("source", source), ("target", target or source)):
        if not text:
            raise ValueError(f"has no {side}")
        if len(text) > MAX_TERM_LENGTH:
            raise ValueError(
                f"has a {side} of {len(text):,} characters, and the limit is {MAX_TERM_LENGTH}. "
                "A whole sentence belongs in a correction"
            )
        if control := re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", text):
            raise ValueError(f"has U+{ord(control[0]):04X} in its {side}, which is not text. Check the encoding")
    if not any(map(str.isalnum, source)):
        raise ValueError(f"{source[:60]!r} has no letter or digit")
    return TermInfo(source, source if term.keep else target, term.keep)


def _tidy(text: str) -> str:
    """Normalise a text's Unicode form and spacing. A no-break space between two words is kept."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()
    return re.sub(r"\s{2,}|[^\S\u00a0\u202f]", " ", text)


def _fold(source: str) -> str:
    return re.sub(r"[\s\-‐‑]+", " ", source.casefold().replace("’", "'"))


def _has_case(term: TermInfo) -> bool:
    return is_case_sensitive(term.source, term.keep)


def _target(term: TermInfo) -> str:
    return "`keep`" if term.keep else repr(term.target)
