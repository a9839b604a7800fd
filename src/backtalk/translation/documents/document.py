"""What every reader of documents takes and returns: `read(file: File, options: DocumentOptions) -> Document`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backtalk.text.languages import base_language, script_of


@dataclass(frozen=True)
class DocumentOptions:
    """`columns` are those of a table to translate. `system` names who translates, such as "version 3"."""

    source_language: str
    target_language: str
    columns: Sequence[str] = ()
    encoding: str | None = None
    system: str = "version 0"


@dataclass(frozen=True)
class Segment:
    """A text to translate. `place` starts each of its warnings, as in "line 12".

    With `html`, the text and its translation are markup, in which `<` and `&` are escaped.
    """

    text: str
    place: str
    html: bool = False


@dataclass(frozen=True)
class Document:
    """A file that has been read. A reader raises InputError for a broken file, so that nothing is translated in vain.

    Attributes:
        write: takes a translation of each segment, and returns the translated file. It is called once. The reader
            chooses the encoding, because a translation may not fit that of the input.
        notes: how the file was read, and what is left out.
        warnings: what may be wrong with the result, each starting with its place. `write` may add to them.
        unused: `write` adds the index of each segment whose translation it had no need for.
    """

    segments: Sequence[Segment]
    write: Callable[[Sequence[str]], bytes]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused: set[int] = field(default_factory=set)


def language_tag(code: str) -> str:
    """Return a project's language as files name it: `pt-BR` for `pt_BR`, `de` for `deu_Latn`."""
    if len(code) == 8 and code[3] == "_":
        language = base_language(code)
        return language if script_of(language) == code[4:] else f"{language}-{code[4:]}"
    return code.replace("_", "-")
