"""What sets the feedback of anonymous visitors apart from trusted feedback."""

import hashlib
from typing import Literal

from backtalk.feedback.record import Record

ADDRESS = "visitor_address"
"""The name in `extra` of the hashed address of a visitor who sent no key."""

Status = Literal["exempt", "unverified", "pending", "approved", "rejected"]
"""Whether the texts of a visitor's record may be learned.

`exempt`: versions of the project wrote them all. `unverified`: the record has only translations, and `learn` has yet
to check who wrote them. `pending`: the visitor wrote a text, and nobody has decided on it.
"""
UNDECIDED: tuple[Status, ...] = ("unverified", "pending")

# Manifests keep these as the reasons for setting a record aside, and later code looks them up there.
PENDING = "has a visitor's text, which waits for `approve` or `reject`"
REJECTED = "has a visitor's text, which was rejected"


def initial_status(record: Record) -> Status:
    """A query counts as the visitor's text, since some methods put its words into the translation."""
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
    """Return what tells one visitor from another: the address if there is one, since anyone can invent a name."""
    address = (record.extra or {}).get(ADDRESS)
    name = record.rater if address is None else f"address {address}"
    return None if name is None else hashlib.sha256(name.encode()).hexdigest()[:32]


def translations_of(record: Record) -> set[str]:
    return {text.strip() for text in (record.translation, record.other) if text is not None}
