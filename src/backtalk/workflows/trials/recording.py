"""Turning what a server shows and receives during a trial into the trial's rows."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection

from backtalk.evidence.trials.live_guards import CheckedLine
from backtalk.evidence.verdict.guards import check_output
from backtalk.feedback.record import Record, marked_errors
from backtalk.feedback.visitors import ADDRESS
from backtalk.storage.database import trials
from backtalk.storage.database.importing import fingerprint_of
from backtalk.storage.database.shown_translations import LoggedTranslation
from backtalk.storage.database.trials import NewVote, StoredTrial, TrialTranslation
from backtalk.text.segments import Translation
from backtalk.text.source_keys import normalise
from backtalk.text.words import mark_words

MARKING = "marking"


def compare_translations(
    trial: StoredTrial,
    visitor: str,
    logged: LoggedTranslation,
    translations: tuple[Translation, Translation],
    language: str,
) -> TrialTranslation:
    """Return the row for a shown translation. `translations` has the shown one, and then the other version's."""
    is_candidate, source = trial.shows_candidate(visitor), logged.source
    candidate, baseline = translations if is_candidate else translations[::-1]
    checks = CheckedLine(len(source), *(check_output(source, each, language) for each in (candidate, baseline)))
    return TrialTranslation(
        id=logged.id,
        trial=trial.number,
        moment=logged.moment,
        visitor=trial.pseudonym(visitor),
        is_candidate=is_candidate,
        line=trial.pseudonym(normalise(source)),
        differs=candidate.text.split() != baseline.text.split(),
        checks=json.dumps(checks),
    )


def record_votes(connection: Connection, feedback: Sequence[tuple[str, Record]]) -> None:
    """Store the ratings and markings among new records as votes, if a trial is running.

    Each record comes with the id of the shown translation that it is about.
    """
    if not feedback or (trial := trials.running_trial(connection)) is None:
        return
    votes = []
    for translation_id, record in feedback:
        if vote := _kind_and_value(record):
            address = (record.extra or {}).get(ADDRESS)
            hashed = None if address is None else trial.pseudonym(str(address))
            votes.append(NewVote(fingerprint_of(record.to_dict()), translation_id, *vote, hashed))
    trials.add_votes(connection, votes)


def _kind_and_value(record: Record) -> tuple[str, float] | None:
    """Return a rating's scale and its value from 0 to 1. A marking's value is the share of words that are unmarked."""
    if record.unit_rating is not None:
        return json.dumps(record.scale), record.unit_rating
    if record.errors is None:
        return None
    errors = marked_errors(record)
    marked = [is_marked for _, is_marked in mark_words(record.translation or "", [e for e in errors if e[0] < e[1]])]
    omissions = sum(start == end for start, end in errors)
    return MARKING, 1 - (sum(marked) + omissions) / max(1, len(marked) + omissions)
