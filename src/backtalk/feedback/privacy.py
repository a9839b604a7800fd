"""Protecting personal data: blanking contacts before they are stored, and describing the data that `erase` deletes."""

import hmac
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from backtalk.feedback.record import Record

_TEXTS = ("source", "translation", "other", "correction", "query", "query_translation")
_NAMES = ("rater", "document")


@dataclass(frozen=True)
class Privacy:
    """Blanks contact details if `blanking` is on, which is the setting `blank_contacts`.

    `secret` is the project's key for hashing names, and is never exported.
    """

    blanking: bool
    secret: str

    def pseudonym(self, name: str) -> str:
        """Return a keyed hash of the name. The hash has only letters, because digits could look like a phone number."""
        digest = hmac.new(self.secret.encode(), name.encode(errors="replace"), "sha256").hexdigest()
        return digest[:16].translate(str.maketrans("0123456789", "ghijklmnop"))

    def text(self, text: str) -> str:
        if not self.blanking:
            return text
        # The patterns are slow to compile, and most projects never need them.
        from backtalk.text.contacts import blank_contacts

        return blank_contacts(text)

    def name(self, name: str) -> str:
        """Replace each contact in a name with a pseudonym, so that different people keep different names."""
        if not self.blanking:
            return name
        from backtalk.text.contacts import find_contacts

        for start, end in reversed(find_contacts(name)):
            name = f"{name[:start]}{self.pseudonym(name[start:end])[: end - start]}{name[end:]}"
        return name

    def fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return the given fields of a record, with their contacts blanked."""
        if not self.blanking:
            return dict(fields)
        blankers = dict.fromkeys(_TEXTS, self.text) | dict.fromkeys(_NAMES, self.name) | {"extra": self._json}
        return {name: blankers[name](value) if name in blankers and value else value for name, value in fields.items()}

    def record(self, record: Record) -> Record:
        return record.model_copy(update=self.fields(vars(record))) if self.blanking else record

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._json(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self._json, value))
        return self.text(value) if isinstance(value, str) else value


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
        corrections: the templates of those records' corrections, which the memory may have served to others.
        sources: the sources of those records that no remaining record has. A campaign's sources are not included,
            because the annotator did not write them.
    """

    term: str | None = None
    raters: list[str] = field(default_factory=list)
    numbers: set[int] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    corrections: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)

    def has_term(self, value: object) -> bool:
        return self.term is not None and any(self.term in fold(text) for text in strings_in(value))

    def covers(self, source: str, *other_texts: str) -> bool:
        """Whether the source is one of `sources`, another text is one of `corrections`, or any has the term."""
        # Quick commands import this module, and should not load what templates need.
        from backtalk.text.variables import template

        if self.corrections and not self.corrections.isdisjoint(map(template, other_texts)):
            return True
        return source in self.sources or self.has_term([source, *other_texts])
