"""The names and texts that `erase` looks for outside the records that it deletes."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

ERASED = "[erased]"


def fold(text: str) -> str:
    """Normalise the case, spacing and Unicode form of a text."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def strings_in(value: object) -> Iterator[str]:
    """Yield every key, string and number in a JSON value, as a string."""
    stack = [value]
    while stack:
        if isinstance(each := stack.pop(), dict):
            stack += [*each.keys(), *each.values()]
        elif isinstance(each, list | tuple):
            stack += each
        elif each is not None:
            yield str(each)


@dataclass
class ErasureTargets:
    """Everything that one `erase` has to remove.

    Attributes:
        term: the text of `--containing`, normalised by `fold`.
        raters: the names of `--rater`, in every form in which they are stored.
        numbers: the numbers of the records to delete.
        ids: the ids of those records.
        texts: all texts of those records. Reports must not show these as examples.
        sources: the sources of those records that no remaining record has. A campaign's sources are not included,
            because the annotator did not write them.
    """

    term: str | None = None
    raters: list[str] = field(default_factory=list)
    numbers: set[int] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)

    def has_term(self, value: object) -> bool:
        return self.term is not None and any(self.term in fold(text) for text in strings_in(value))

    def covers(self, source: str, *other_texts: str) -> bool:
        """Whether the source is one of `sources`, or any of the texts contains the term."""
        return source in self.sources or self.has_term([source, *other_texts])
