"""Giving new sources their part, and reading the feedback and evidence as they then stand."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from backtalk import formats
from backtalk.evaluation.choices import is_choice, names_versions
from backtalk.evaluation.evidence import Evidence, gather_evidence, trusted_reference
from backtalk.feedback.record import Record
from backtalk.store import parts
from backtalk.store.records import active_records
from backtalk.text.identity import source_key
from backtalk.workflows.workspace import Workspace


@dataclass(frozen=True)
class Partition:
    """Records by their number. `judged` are those of the held-out ones that are in the judge part."""

    train: dict[int, Record]
    held_out: list[int]
    judged: dict[int, Record]
    evidence: Evidence


def remember_test_sets(workspace: Workspace, dev: Path | None, keep: Path | None) -> None:
    given: dict[parts.Role, Path | None] = {"dev": dev, "keep": keep}
    read = [(role, path, formats.read_references(path, workspace.read_options)) for role, path in given.items() if path]
    with workspace.database.writing() as connection:
        for role, path, pairs in read:
            parts.remember_test_set(connection, role, str(path.resolve()), pairs)


def new_choices(workspace: Workspace) -> list[Record]:
    """Return the trusted choices on sources that have no part yet, the newest first."""
    with workspace.database.reading() as connection:
        known = parts.load_parts(connection)
        choices = [record for _, record in active_records(connection) if is_choice(record)]
    return [record for record in reversed(choices) if source_key(record.source) not in known]


def partition(workspace: Workspace, compared: Collection[str] = ()) -> Partition:
    """Call this under `workspace.exclusive()`. `compared` are new sources on which two versions were compared."""
    language = workspace.settings.target_language
    with workspace.database.reading() as connection:
        feedback = dict(active_records(connection))
        known = parts.load_parts(connection)
        dev, keep = parts.load_test_set(connection, "dev"), parts.load_test_set(connection, "keep")
    keys = {number: source_key(record.source) for number, record in feedback.items()}
    referenced = {keys[number] for number, record in feedback.items() if trusted_reference(record, language)}
    new = parts.assign(
        known,
        dev={source_key(source) for source, _ in dev},
        keep={source_key(source) for source, _ in keep},
        referenced=referenced,
        unreferenced={keys[number] for number, record in feedback.items() if record.origin != "anonymous"} - referenced,
        sources=keys.values(),
        compared={*map(source_key, compared), *(keys[n] for n, record in feedback.items() if names_versions(record))},
    )
    with workspace.database.writing() as connection:
        parts.add_parts(connection, new)
    placed = known | new
    train = {number: record for number, record in feedback.items() if placed[keys[number]] == "train"}
    held_out = {number: record for number, record in feedback.items() if number not in train}
    judged = {number: record for number, record in held_out.items() if placed[keys[number]] == "judge"}
    return Partition(train, list(held_out), judged, gather_evidence(placed, held_out.values(), dev, keep, language))
