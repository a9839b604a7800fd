"""Blanking e-mail addresses and phone numbers in what is about to be stored."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from backtalk.feedback.record import Record

_TEXTS = ("source", "translation", "other", "correction", "query", "query_translation")
_NAMES = ("rater", "document")


@dataclass(frozen=True)
class Privacy:
    """`blanking` is the setting `blank_contacts`. `secret` is the project's key for hashes, which no export has."""

    blanking: bool
    secret: str

    def pseudonym(self, name: str) -> str:
        """It has only letters, since digits could look like a phone number."""
        digest = hmac.new(self.secret.encode(), name.encode(errors="replace"), "sha256").hexdigest()
        return digest[:16].translate(str.maketrans("0123456789", "ghijklmnop"))

    def text(self, text: str) -> str:
        if not self.blanking:
            return text
        # The patterns are slow to compile, and most projects never need them.
        from backtalk.text.contacts import blank_contacts

        return blank_contacts(text)

    def name(self, name: str) -> str:
        """Replace each contact in a name by a pseudonym, so that different people stay apart."""
        if not self.blanking:
            return name
        from backtalk.text.contacts import find_contacts

        for start, end in reversed(find_contacts(name)):
            name = f"{name[:start]}{self.pseudonym(name[start:end])[: end - start]}{name[end:]}"
        return name

    def fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return some of a record's fields as they are to be stored."""
        if not self.blanking:
            return dict(fields)
        ways = dict.fromkeys(_TEXTS, self.text) | dict.fromkeys(_NAMES, self.name) | {"extra": self._json}
        return {name: ways[name](value) if name in ways and value else value for name, value in fields.items()}

    def record(self, record: Record) -> Record:
        return record.model_copy(update=self.fields(vars(record))) if self.blanking else record

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._json(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self._json, value))
        return self.text(value) if isinstance(value, str) else value
