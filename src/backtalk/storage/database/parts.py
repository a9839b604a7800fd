"""Assigning sources to the train, select and judge parts, and storing test sets.

The select part picks a run's checkpoint, and the judge part decides the verdict. A source is assigned when `learn`
first sees it, and its part never changes.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Table, delete, func, insert, select

from backtalk.storage.database import batches
from backtalk.storage.database.schema import parts, project_state, test_lines, trained_sentences

Part = Literal["train", "select", "judge"]
Role = Literal["dev", "keep"]

MIN_JUDGED = 30
MAX_SELECTED = 200
_MAX_JUDGED = 400
_ENOUGH_DEV = 100
_MIN_TO_SELECT = 300
_MIN_TO_CHECK = 100
# Two versions translate about half of the sources alike, so this many give a sheet of over `MIN_JUDGED` choices.
_ENOUGH_TO_CHOOSE = 80
_DOCUMENTS = "documents of test lines"


def assign(
    known: dict[str, Part],
    *,
    dev: Collection[str],
    keep: Collection[str],
    referenced: Collection[str],
    unreferenced: Collection[str],
    sources: Collection[str],
    compared: Collection[str] = (),
    similar: Collection[str] = (),
) -> dict[str, Part]:
    """Return a part for each source key that has none yet. Keys are hashes, so sorting them gives a random order.

    Args:
        known: the parts that are already assigned.
        dev, keep: the sources of those test sets, which are never trained on.
        referenced: the sources of feedback with a trusted correction, which can serve as a reference.
        unreferenced: other sources of feedback that may be held out, to check the translations for harm.
        sources: every source of feedback.
        compared: the sources on which people chose between two versions.
        similar: the sources of feedback that have a near copy. They are held out only if there are too few others.
    """
    assigned = dict(known)

    def fill(part: Part, pool: Iterable[str], quota: int, counted: Iterable[str] = (), least: int = MIN_JUDGED) -> None:
        held, free = sum(assigned.get(key) == part for key in counted), sorted(set(pool) - assigned.keys())
        chosen = [key for key in free if key not in similar][: max(0, quota - held)]
        chosen += [key for key in free if key in similar][: max(0, min(quota, least) - held - len(chosen))]
        assigned.update(dict.fromkeys(chosen, part))

    fill("select", dev, min(MAX_SELECTED, 2 * len(dev) // 5) if len(dev) >= 2.5 * MIN_JUDGED else 0, dev)
    fill("judge", [*dev, *keep, *compared], len(dev) + len(keep) + len(compared))
    if sum(assigned[key] == "judge" for key in dev) < _ENOUGH_DEV:
        scorable = {*dev, *referenced}
        # Hold nothing out if there would be too few sources for a verdict, or too few left to learn from.
        if len(scorable) >= MIN_JUDGED and len({*scorable, *sources}) >= 2 * MIN_JUDGED:
            fill("judge", referenced, min(_MAX_JUDGED, max(MIN_JUDGED, len(referenced) // 5)), scorable)
        if len(referenced) >= _MIN_TO_SELECT:
            fill("select", referenced, min(MAX_SELECTED, len(referenced) // 10), scorable)
        if len(unreferenced) >= _MIN_TO_CHECK:
            has_references = sum(assigned.get(key) == "judge" for key in scorable) >= MIN_JUDGED
            for_choices = 0 if has_references else min(_ENOUGH_TO_CHOOSE, len(unreferenced) // 2)
            quota = min(_MAX_JUDGED, max(for_choices, len(unreferenced) // 10))
            fill("judge", unreferenced, quota, {*scorable, *unreferenced}, for_choices)
    fill("train", sources, len(sources), least=len(sources))
    return {key: part for key, part in assigned.items() if key not in known}


def load_parts(connection: Connection, keys: Iterable[str]) -> dict[str, Part]:
    """Return the part of each of these keys that has one."""
    return dict(_find(connection, parts, keys))


def add_parts(connection: Connection, new: dict[str, Part]) -> None:
    """Store the new parts. A source that has been assigned a part in the meantime keeps that part."""
    known = load_parts(connection, new)
    if rows := [{"key": key, "part": part} for key, part in new.items() if key not in known]:
        connection.execute(insert(parts), rows)


def find_trained_sentences(connection: Connection, keys: Iterable[str]) -> set[str]:
    """Return the keys of those sentences that were trained on without being in the feedback log."""
    return {key for (key,) in _find(connection, trained_sentences, keys)}


def add_trained_sentences(connection: Connection, keys: set[str]) -> None:
    if new := keys - find_trained_sentences(connection, keys):
        connection.execute(insert(trained_sentences), [{"key": key} for key in new])


def _find(connection: Connection, table: Table, keys: Iterable[str]) -> Iterator[Any]:
    for batch in batches(set(keys), 5000):
        yield from connection.execute(select(table).where(table.c.key.in_(batch)))


def count_parts(connection: Connection) -> dict[str, int]:
    """Count each part's sources. `train` is found by subtraction, as SQLite counts a whole table much faster."""
    every = select(func.count()).select_from(parts)
    held_out = {
        part: connection.execute(every.where(parts.c.part == part)).scalar_one() for part in ("select", "judge")
    }
    return {"train": connection.execute(every).scalar_one() - sum(held_out.values())} | held_out


def remember_test_set(
    connection: Connection,
    role: Role,
    file: str,
    pairs: Sequence[tuple[str, str]],
    documents: Mapping[str, str] | None = None,
) -> None:
    """Store a test set. Dev files accumulate, unless the path is the same. A keep set replaces the previous one.

    `documents` identifies the document of each source that has one.
    """
    outdated = delete(test_lines).where(test_lines.c.role == role)
    connection.execute(outdated.where(test_lines.c.file == file) if role == "dev" else outdated)
    # Lines that were deleted are forgotten first, because their numbers may be given out again.
    numbered = {number: document for number, _, document in _documented_lines(connection)}
    rows = [{"source": source, "reference": reference} for source, reference in pairs]
    connection.execute(insert(test_lines).values(role=role, file=file), rows)
    if documents:
        added = select(test_lines).where(test_lines.c.role == role, test_lines.c.file == file)
        numbered |= {row.number: documents[row.source] for row in connection.execute(added) if row.source in documents}
    connection.execute(delete(project_state).where(project_state.c.name == _DOCUMENTS))
    connection.execute(insert(project_state).values(name=_DOCUMENTS, value=json.dumps(numbered)))


def load_test_documents(connection: Connection) -> dict[str, str]:
    """Return the document of each test source that has one."""
    return {source: document for _, source, document in _documented_lines(connection)}


def _documented_lines(connection: Connection) -> list[tuple[int, str, str]]:
    stored = json.loads(
        connection.scalar(select(project_state.c.value).where(project_state.c.name == _DOCUMENTS)) or "{}"
    )
    lines = connection.execute(select(test_lines.c.number, test_lines.c.source)) if stored else ()
    return [(number, source, stored[str(number)]) for number, source in lines if str(number) in stored]


def load_test_set(connection: Connection, role: Role) -> list[tuple[str, str]]:
    query = select(test_lines.c.source, test_lines.c.reference).where(test_lines.c.role == role)
    return [(source, reference) for source, reference in connection.execute(query.order_by(test_lines.c.number))]
