"""The rules that distinguish the feedback of anonymous visitors from trusted feedback."""

import hashlib
from typing import Literal

from backtalk.feedback.record import Record

ADDRESS = "visitor_address"
"""The key in `extra` that holds the hashed network address of a visitor who sent no API key."""

Status = Literal["exempt", "unverified", "pending", "approved", "rejected"]
"""Whether the texts of a visitor's record may be learned.

`exempt`: the project's models wrote all the texts. `unverified`: the record has only translations, and `learn` has not
yet checked who wrote them. `pending`: the visitor wrote a text, and nobody has approved or rejected it yet.
"""
UNDECIDED: tuple[Status, ...] = ("unverified", "pending")

# Manifests store these texts as reasons for setting a record aside, and they are looked up there: do not reword.
PENDING = "has a visitor's text, which waits for `approve` or `reject`"
REJECTED = "has a visitor's text, which was rejected"


def initial_status(record: Record) -> Status:
    """Return the status of a new record.

    A query counts as the visitor's text, because some methods put its words into the translation.
    """
    if record.moderation in ("approved", "rejected"):
        return record.moderation
    if (record.correction, record.query, record.query_translation) != (None, None, None):
        return "pending"
    return record.moderation or "unverified"


def is_trusted_correction(record: Record) -> bool:
    return record.correction is not None and (record.origin == "trusted" or record.moderation == "approved")


def is_visitors_vote(record: Record) -> bool:
    """Whether the record is anonymous. An approved correction counts as trusted feedback."""
    return record.origin == "anonymous" and not is_trusted_correction(record)


def visitor_key(record: Record) -> str | None:
    """Return a hash that identifies the visitor. It uses the address if known, because anyone can invent a name."""
    address = (record.extra or {}).get(ADDRESS)
    name = record.rater if address is None else f"address {address}"
    return None if name is None else hashlib.sha256(name.encode()).hexdigest()[:32]


def translations_of(record: Record) -> set[str]:
    return {text.strip() for text in (record.translation, record.other) if text is not None}
