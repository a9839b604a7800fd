"""`glossary suggest`: the terms that reviewers keep correcting, and that the glossary lacks."""

from backtalk.errors import InputError
from backtalk.results.glossary import TermSuggestion
from backtalk.storage.database import glossary, records, schema, visitors
from backtalk.text.corrected_terms import find_corrected_terms
from backtalk.text.source_keys import source_key
from backtalk.text.terms import Glossary
from backtalk.workflows.glossary.terms import MAX_TERM_LENGTH
from backtalk.workflows.workspace import Workspace

MAX_SUGGESTIONS = 1000
_LATEST_RECORDS = 10_000
# In a longer text, too many phrases occur together by chance.
_MAX_TEXT_LENGTH = 1000


def suggest_terms(workspace: Workspace, top: int) -> list[TermSuggestion]:
    if not 1 <= top <= MAX_SUGGESTIONS:
        raise InputError(f"--top must be from 1 to {MAX_SUGGESTIONS:,}, not {top}.")
    languages = workspace.settings.source_language, workspace.settings.target_language
    with workspace.database.reading() as connection:
        known = Glossary(glossary.load_terms(connection), *languages)
        newest_first = records.find_records(
            connection,
            ~records.IS_RETRACTED,
            ~visitors.IS_VISITORS | visitors.has_status("approved"),
            schema.records.c.kinds.contains("correction"),
            # A large translation memory must not displace the corrections that have a translation.
            schema.records.c.data.contains('"translation":'),
            latest=_LATEST_RECORDS,
        )
    lines: dict[str, tuple[str, str, str]] = {}
    for record in (each.record for each in newest_first):
        line = record.source, record.translation or "", record.correction or ""
        if all(0 < len(text) <= _MAX_TEXT_LENGTH for text in line):
            lines.setdefault(source_key(record.source), line)
    suggestions = []
    for term in find_corrected_terms(list(lines.values()), *languages):
        is_known = any(match.end - match.start == len(term.source) for match in known.find(term.source))
        if not is_known and max(len(term.source), len(term.target)) <= MAX_TERM_LENGTH:
            is_name = term.source == term.target and term.source != term.source.lower()
            suggestions.append(TermSuggestion(term.source, term.target, is_name, term.replaced, term.count))
    return suggestions[:top]
