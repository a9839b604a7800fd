"""Translating a document in chunks, for the command, the Python API and the server."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.progress import ProgressCallback
from backtalk.results.documents import TranslatedFile
from backtalk.translation.documents.document import Document, DocumentOptions, Segment
from backtalk.translation.documents.registry import read_document
from backtalk.translation.pipeline import MatchedTranslation

MAX_CHARACTERS = 10_000_000
"""The limit on the text to translate in one document."""

_CHUNK_TEXTS, _CHUNK_CHARACTERS = 100, 20_000

Translate = Callable[[Sequence[str], Sequence[bool]], Sequence[MatchedTranslation]]
"""Takes texts, and whether each is HTML."""


def translate_document(
    path: Path,
    options: DocumentOptions,
    translate: Translate,
    advance: ProgressCallback = lambda share: None,
    *,
    name: str | None = None,
    max_characters: int = MAX_CHARACTERS,
) -> tuple[bytes, TranslatedFile]:
    """Return the translated file and the result. `name` replaces the path in messages, and gives the extension.

    A file that is broken or past a limit raises InputError before `translate` is called.
    """
    return translate_segments(read_checked(path, options, name, max_characters), translate, advance)


def read_checked(
    path: Path, options: DocumentOptions, name: str | None = None, max_characters: int = MAX_CHARACTERS
) -> Document:
    """Read a document, and refuse it if it has too much text."""
    document, name = read_document(path, options, name), name or str(path)
    if (total := sum(len(segment.text) for segment in document.segments)) > max_characters:
        raise InputError(
            f"{name} has {total:,} characters to translate; the limit is {max_characters:,}. "
            "Split it into smaller files."
        )
    for segment in document.segments:
        if len(segment.text) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{name}, {segment.place}: the text has {len(segment.text):,} characters; the limit is "
                f"{MAX_TEXT_LENGTH:,}. Break it into paragraphs."
            )
    return document


def translate_segments(
    document: Document, translate: Translate, advance: ProgressCallback
) -> tuple[bytes, TranslatedFile]:
    """Translate each different text once, and write the document."""
    distinct = list({(each.text, each.html): each for each in document.segments if each.text.strip()}.values())
    total, done = sum(len(each.text) for each in distinct), 0
    results: dict[tuple[str, bool], MatchedTranslation] = {}
    for chunk in _chunks(distinct):
        texts, html = [each.text for each in chunk], [each.html for each in chunk]
        results.update(zip(zip(texts, html, strict=True), translate(texts, html), strict=True))
        done += sum(map(len, texts))
        advance(done / total)
    content = document.write(
        [results[each.text, each.html].text if each.text.strip() else each.text for each in document.segments]
    )
    used = [each for at, each in enumerate(document.segments) if each.text.strip() and at not in document.unused]
    warnings = [f"{each.place}: {warning}" for each in used for warning in results[each.text, each.html].warnings]
    return content, TranslatedFile(len(used), [*dict.fromkeys([*warnings, *document.warnings])], document.notes)


def _chunks(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    chunk: list[Segment] = []
    length = 0
    for segment in segments:
        if chunk and (len(chunk) == _CHUNK_TEXTS or length + len(segment.text) > _CHUNK_CHARACTERS):
            yield chunk
            chunk, length = [], 0
        chunk.append(segment)
        length += len(segment.text)
    if chunk:
        yield chunk
