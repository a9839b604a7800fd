"""Giving new sources their part, and reading the feedback and evidence as they then stand."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evaluation.choices import is_choice, names_versions
from backtalk.evaluation.evidence import Evidence, gather_evidence, trusted_reference
from backtalk.feedback.record import Record
from backtalk.store import parts
from backtalk.store.records import active_records
from backtalk.text.identity import source_key
from backtalk.text.sentences import split_sentences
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
    if read:
        _check_something_is_left(workspace, {source_key(source) for _, _, pairs in read for source, _ in pairs})
    with workspace.database.writing() as connection:
        for role, path, pairs in read:
            parts.remember_test_set(connection, role, str(path.resolve()), pairs)


def _check_something_is_left(workspace: Workspace, tested: set[str]) -> None:
    """Parts are for good, so the feedback file given as a test set by mistake must not get that far."""
    with workspace.database.reading() as connection:
        if parts.count_parts(connection)["train"]:
            return
        sources = {source_key(record.source) for _, record in active_records(connection)}
    if sources and sources <= tested:
        raise InputError(
            "The files of --dev and --keep hold every source of the feedback, which would leave nothing to train on. "
            "Give files of other sentences, or leave them out."
        )


def claim_for_training(workspace: Workspace, sources: Collection[str]) -> list[str]:
    """Bind sources to the train part, and return them without those that are held out already."""
    with workspace.database.writing() as connection:
        known = parts.load_parts(connection)
        free = [source for source in sources if known.get(source_key(source), "train") == "train"]
        parts.add_parts(connection, dict.fromkeys(map(source_key, free), "train"))
    if len(free) < len(sources):
        workspace.progress.note(f"Left out {len(sources) - len(free):,} sources that are held out for judging.")
    return free


def new_choices(workspace: Workspace) -> list[Record]:
    """Return the trusted choices on sources that have no part yet, the newest first."""
    with workspace.database.reading() as connection:
        known = parts.load_parts(connection)
        choices = [record for _, record in active_records(connection) if is_choice(record)]
    return [record for record in reversed(choices) if source_key(record.source) not in known]


def partition(
    workspace: Workspace, compared: Collection[str] = (), *, training: bool = True, taught: Collection[str] = ()
) -> Partition:
    """Call this under `workspace.exclusive()`.

    Args:
        compared: new sources on which two versions were compared.
        training: if off, new sources are not yet bound to the train part.
        taught: sources outside of the store that the candidate learns from.
    """
    versions = [0, *workspace.shelf.numbers()]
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
        compared={
            *map(source_key, compared),
            *(keys[n] for n, record in feedback.items() if names_versions(record, versions)),
        },
    )
    with workspace.database.writing() as connection:
        parts.add_parts(connection, {key: part for key, part in new.items() if training or part != "train"})
        placed = new | parts.load_parts(connection)
    train = {number: record for number, record in feedback.items() if placed[keys[number]] == "train"}
    held_out = {number: record for number, record in feedback.items() if number not in train}
    judged = {number: record for number, record in held_out.items() if placed[keys[number]] == "judge"}

    def sentences(source: str) -> set[str]:
        stretches = split_sentences(source, workspace.settings.source_language, [])
        return {source_key(source[start:end]) for start, end in stretches} or {source_key(source)}

    # Parts go by lines, but a model trains on their sentences.
    seen = {key for source in {*taught, *(record.source for record in train.values())} for key in sentences(source)}
    evidence = gather_evidence(placed, held_out.values(), dev, keep, language, lambda s: sentences(s) <= seen)
    return Partition(train, list(held_out), judged, evidence)
