"""What `erase` looks for outside of the records that it deletes."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

ERASED = "[erased]"


def fold(text: str) -> str:
    """Return a text without differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def strings_in(value: object) -> Iterator[str]:
    """Yield every name, text and number of a JSON value, as text."""
    left = [value]
    while left:
        if isinstance(each := left.pop(), dict):
            left += [*each.keys(), *each.values()]
        elif isinstance(each, list | tuple):
            left += each
        elif each is not None:
            yield str(each)


@dataclass
class ErasureTargets:
    """
    Attributes:
        term: the text of `--containing`, folded.
        raters: the names of `--rater`, in every form in which they are stored.
        numbers: the records to delete.
        ids: their ids.
        texts: all of their texts. Reports must not show these as examples.
        sources: those of their sources that no remaining record has. A campaign's sources are not among them, since
            the annotator did not write them.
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
