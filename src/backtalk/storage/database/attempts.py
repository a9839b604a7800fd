"""The attempts to beat a version, which are numbered so that each gets its share of `alpha`.

The attempts against one version share one count. A version that earned its promotion starts a new count. A version
that was promoted by hand, without the verdict `better`, continues the count of the version that it replaced. A
rollback returns to the earlier version's count.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.storage.database.schema import project_state, switches, verdicts

_NAME = "attempts"
CHOICES = "choices"
"""The evidence of every attempt by choices. Their test is sequential, so more choices are the same attempt."""


class Attempt(NamedTuple):
    """One test that could promote `version`. `evidence` is `CHOICES`, or the result of `references_evidence`."""

    version: int
    against: int
    evidence: str


def references_evidence(judged: int, digest: str = "") -> str:
    """Identify a test's references by their number and their hash. Verdicts of earlier releases have no hash."""
    return f"{judged}:{digest}"


def number_attempts(connection: Connection, new: Sequence[Attempt]) -> list[int]:
    """Return each attempt's number, from 1. An attempt that was made before keeps its number. Nothing is stored."""
    made, first = _including(connection, new), _first_versions(connection)

    def number(attempt: Attempt) -> int:
        count = first.get(attempt.against, attempt.against)
        return [each for each in made if first.get(each.against, each.against) == count].index(attempt) + 1

    return [number(attempt) for attempt in new]


def add_attempts(connection: Connection, new: Sequence[Attempt]) -> None:
    """Store a verdict's attempts, if any. Call this before the verdict is added."""
    value = json.dumps(_including(connection, new))
    connection.execute(delete(project_state).where(project_state.c.name == _NAME))
    connection.execute(insert(project_state).values(name=_NAME, value=value))


def _including(connection: Connection, new: Sequence[Attempt]) -> list[Attempt]:
    """Return the stored attempts in order, followed by those of `new` that are not among them."""
    if stored := connection.scalar(select(project_state.c.value).where(project_state.c.name == _NAME)):
        made = [Attempt(*fields) for fields in json.loads(stored)]
    else:
        rows = connection.execute(select(verdicts).where(verdicts.c.judged >= MIN_JUDGED).order_by(verdicts.c.number))
        made = list(dict.fromkeys(Attempt(row.version, row.against, references_evidence(row.judged)) for row in rows))
    for attempt in new:
        without_hash = attempt._replace(evidence=attempt.evidence.partition(":")[0] + ":")
        if without_hash in made:
            made[made.index(without_hash)] = attempt
        elif attempt not in made:
            made.append(attempt)
    return made


def _first_versions(connection: Connection) -> dict[int, int]:
    """Map each version that has been current to the version that started its count."""
    better = select(verdicts.c.version, func.min(verdicts.c.time)).where(verdicts.c.verdict == "better")
    better_since = {version: time for version, time in connection.execute(better.group_by(verdicts.c.version))}  # noqa: C416
    first, current = {0: 0}, 0
    for switch in connection.execute(select(switches).order_by(switches.c.number)):
        was_better = switch.version in better_since and better_since[switch.version] <= switch.time
        first.setdefault(
            switch.version, first[current] if switch.cause == "hand" and not was_better else switch.version
        )
        current = switch.version
    return first
