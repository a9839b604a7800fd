"""Storing feedback that arrives one record at a time, as it does from the server."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection

from backtalk.errors import ConflictError, InputError, NotFoundError
from backtalk.feedback.faults import rejects
from backtalk.feedback.record import Record, system_name
from backtalk.feedback.visitors import ADDRESS, initial_status, translations_of, visitor_key
from backtalk.formats.rows import BadRow, make_row
from backtalk.settings import RetrySetting
from backtalk.storage.database import now, records
from backtalk.storage.database.importing import Import
from backtalk.storage.database.line_feedback import counts_for_retry
from backtalk.storage.database.retractions import supersede
from backtalk.storage.database.shown_translations import LoggedTranslation, find_shown, last_shown, shown_translations
from backtalk.text.html_markup import restore_markup
from backtalk.workflows.trials.recording import record_votes


@dataclass(frozen=True)
class Submission:
    """The fields of a record, as a client sent them.

    Attributes:
        about: the id of the shown translation that the feedback is about. That translation fills in missing fields.
        suggestion: the feedback is about the most recently shown translation of its source, if there is one.
        from_html: the correction was made on the translation after a browser had rewritten its markup.
        replaces: the id of an earlier rating that this record replaces.
    """

    fields: dict[str, Any]
    about: str | None = None
    suggestion: bool = False
    from_html: bool = False
    replaces: str | None = None


@dataclass(frozen=True)
class Receipt:
    """`duplicate` means that the record was already stored. A visitor's correction or query `awaits_approval`.

    `can_retry` means that the feedback rejects the translation and counts for a retry, so another may be asked for.
    """

    id: str
    duplicate: bool
    awaits_approval: bool = False
    can_retry: bool = False


def receive(
    connection: Connection, submissions: Sequence[Submission], trust_visitors: bool, retry: RetrySetting = "off"
) -> list[Receipt | InputError]:
    """Store the valid submissions under today's import. A missing `id` or `time` is filled in."""
    shown = find_shown(connection, [each.about for each in submissions if each.about is not None])
    known = records.find_by_id(connection, [each.fields["id"] for each in submissions if "id" in each.fields])
    results: list[Receipt | InputError] = []
    new: list[tuple[Submission, Record]] = []
    for submission in submissions:
        try:
            record = _build_record(connection, submission, shown)
            id = record.id or ""
            content = _comparable(record, submission)
            repeated = [each.record for each in known.get(id, ()) if _comparable(each.record, submission) == content]
            origins = {each.record.origin for each in known.get(id, ()) if not each.retracted}
            if not repeated and (origins if record.origin == "anonymous" else origins - {"anonymous"}):
                raise ConflictError(f"The id {id[:80]!r} is known with other content. Give this record a new one.")
        except InputError as error:
            results.append(error)
            continue
        if not repeated:
            known.setdefault(id, []).append(records.StoredRecord(0, record, retracted=False))
            new.append((submission, record))
        stored = repeated[-1] if repeated else record
        waits = stored.origin == "anonymous" and not trust_visitors and initial_status(stored) == "pending"
        about = shown.get(submission.about or "")
        can_retry = about and about.may_retry and counts_for_retry(stored, retry) and rejects(stored, about.translation)
        results.append(Receipt(id, bool(repeated), waits, bool(can_retry)))
    if new:
        Import.continued(connection, f"serve {now()[:10]}").add([record for _, record in new])
        record_votes(connection, [(each.about, record) for each, record in new if each.about])
        for submission, record in new:
            if submission.replaces not in (None, record.id):
                _replace_rating(connection, str(submission.replaces), record)
    return results


def _replace_rating(connection: Connection, old_id: str, new: Record) -> None:
    """Retract the record `old_id`, if it is only a rating of the same translation by the same sender.

    An unknown id is no error, since the sender cannot always know whether the earlier rating arrived.
    """
    found = records.find_by_id(connection, [old_id, new.id or ""])
    same = attrgetter("source", "translation", "origin", "rater")
    for old in found.get(old_id, ()):
        by_sender = same(old.record) == same(new) and visitor_key(old.record) == visitor_key(new)
        if by_sender and not old.retracted and old.record.kinds == ("rating",) and new.rating is not None:
            supersede(connection, old.number, found[new.id or ""][-1].number)


def _comparable(record: Record, submission: Submission) -> Record:
    """Drop the fields that may differ when a client retries: the time, the address and the moderator's decision."""
    extra = {name: value for name, value in (record.extra or {}).items() if name != ADDRESS}
    time = record.time if "time" in submission.fields else None
    return record.model_copy(update={"time": time, "extra": extra, "moderation": None})


def _build_record(connection: Connection, submission: Submission, known: dict[str, LoggedTranslation]) -> Record:
    """Build a submission's record, with the fields that come from the shown translation."""
    fields = {"id": uuid.uuid4().hex, "time": now()} | submission.fields
    shown = last_shown(connection, fields["source"]) if submission.suggestion else known.get(submission.about or "")
    if shown is not None:
        given = {"source": shown.source, "translation": shown.translation}
        if differing := [name for name, text in given.items() if fields.get(name, text) != text]:
            raise InputError(f"`{differing[0]}` is not that of the translation with this id. Leave it out.")
        fields |= given | {"system": system_name(shown.version), "log_prob": shown.log_prob}
        if submission.from_html and fields.get("correction"):
            fields["correction"] = restore_markup(fields["correction"], shown.translation)
    elif submission.about is not None:
        raise NotFoundError(
            "No translation has this `translation_id`, or it is past its retention. "
            "Send `source` and `translation` in its place."
        )
    row = make_row("The record", fields)
    if isinstance(row, BadRow):
        raise InputError(f"{row.place}: {row.cause}.")
    record = row.record
    if record.origin != "anonymous" or record.moderation is not None:
        return record
    if record.correction is not None and not record.correction.strip():
        raise InputError("`correction` is empty. Leave it out, or send the corrected text.")
    if initial_status(record) == "unverified":
        unknown = translations_of(record) - ({shown.translation.strip()} if shown else set())
        if not unknown or unknown <= shown_translations(connection, record.source):
            return record.model_copy(update={"moderation": "exempt"})
    return record
