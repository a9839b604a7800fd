"""Assigning new sources to the train, select or judge part, and loading the training and held-out data."""

from collections import Counter, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.verdict.choices import is_choice, names_versions
from backtalk.evidence.verdict.held_out import HeldOutData, gather_held_out, trusted_reference
from backtalk.feedback.record import Record
from backtalk.feedback.visitors import is_visitors_vote
from backtalk.storage.database import pages, parts
from backtalk.storage.database.pages import Page
from backtalk.storage.database.records import active_records, newest_record, record_numbers
from backtalk.text.sentences import split_sentences
from backtalk.text.source_keys import source_key
from backtalk.workflows.feedback.moderation import is_learnable, newly_approved
from backtalk.workflows.workspace import Workspace

# Below this many references, so few are held out that none can be wasted on a source that cannot be judged.
_FEW_REFERENCES = 250


@dataclass(frozen=True)
class Partition:
    """The feedback, divided into training and held-out data. Records are keyed by their numbers.

    Attributes:
        train: the records of the train part on `page`, the first page. For a large log, this is a random sample.
        held_out: the numbers of the records in the select and judge parts.
        judged: the records in the judge part.
        held_out_data: the held-out sources with their references.
    """

    page: Page
    train: dict[int, Record]
    held_out: list[int]
    judged: dict[int, Record]
    held_out_data: HeldOutData


def remember_test_sets(workspace: Workspace, dev: Path | None, keep: Path | None) -> None:
    given: dict[parts.Role, Path | None] = {"dev": dev, "keep": keep}
    read = [(role, path, formats.read_references(path, workspace.read_options)) for role, path in given.items() if path]
    if read:
        _require_training_data(workspace, {source_key(source) for _, _, pairs in read for source, _ in pairs})
    with workspace.database.writing() as connection:
        for role, path, pairs in read:
            parts.remember_test_set(connection, role, str(path.resolve()), pairs)


def _require_training_data(workspace: Workspace, tested: set[str]) -> None:
    """Refuse test sets that cover all of the feedback. A source's part is permanent, so this could not be undone."""
    with workspace.database.reading() as connection:
        if parts.count_parts(connection)["train"] or not newest_record(connection):
            return
        left = any(source_key(record.source) not in tested for _, record in active_records(connection))
    if not left:
        raise InputError(
            "The files of --dev and --keep hold every source of the feedback, which would leave nothing to train on. "
            "Give files of other sentences, or leave them out."
        )


def reserve_for_training(workspace: Workspace, sources: Collection[str]) -> list[str]:
    """Assign the sources to the train part and return them, leaving out those that are already held out."""
    with workspace.database.writing() as connection:
        known = parts.load_parts(connection, map(source_key, sources))
        free = [source for source in sources if known.get(source_key(source), "train") == "train"]
        parts.add_parts(connection, dict.fromkeys(map(source_key, free), "train"))
        parts.add_trained_sentences(connection, _sentence_keys(workspace, free))
    if len(free) < len(sources):
        workspace.progress.note(f"Left out {len(sources) - len(free):,} sources that are held out for judging.")
    return free


def unassigned_choices(workspace: Workspace, limit: int) -> list[Record]:
    """Return the latest trusted choices whose sources have no part yet."""
    with workspace.database.reading() as connection:
        return list(deque(filter(is_choice, pages.new_preferences(connection)), limit))


def partition_sources(
    workspace: Workspace, compared: Collection[str] = (), *, training: bool = True, page: Page | int | None = None
) -> Partition:
    """Assign new sources to parts, and load the data. Call this under `workspace.exclusive()`.

    Args:
        compared: new sources on which people compared two versions. They go to the judge part.
        training: whether to assign the remaining new sources to the train part.
        page: the first page of the run that is being resumed, or the maximum number of records on a page.
    """
    with workspace.database.writing() as connection:
        # A moderator who approves a text that `learn` left out expects the next run to learn from it.
        pages.assign_to_train(connection, newly_approved(workspace, connection))
    with workspace.database.reading() as connection:
        dev, keep = parts.load_test_set(connection, "dev"), parts.load_test_set(connection, "keep")
        newest, new = newest_record(connection), _choose_held_out(workspace, connection, dev, keep, compared)
    with workspace.database.writing() as connection:
        parts.add_parts(connection, new)
        if training:
            pages.assign_rest_to_train(connection, newest)
    with workspace.database.reading() as connection:
        if not isinstance(page, Page):
            size = page or workspace.settings.learn.page_records
            page = Page(newest, max(1, -(-pages.count_training(connection, newest) // size)))
        held_out = dict(active_records(connection, pages.IS_HELD_OUT))
        tested = {source for source, _ in dev} | {record.source for record in held_out.values()}
        part_of = parts.load_parts(connection, map(source_key, [*tested, *(source for source, _ in keep)]))
        # Parts are assigned to whole lines, but a model trains on sentences, which several lines can share.
        test_sentences = _sentence_keys(workspace, tested)
        trained_sentences = parts.find_trained_sentences(connection, test_sentences)
        learnable = is_learnable(workspace.settings.learn.trust_visitors)
        for source in pages.training_sources(connection, learnable) if test_sentences else ():
            trained_sentences |= test_sentences & _sentence_keys(workspace, [source])
        train = pages.training_records(connection, page)
        usable = record_numbers(connection, pages.IS_HELD_OUT, learnable)
        usable = [number for number in usable if number in held_out]
    judged = {number: held_out[number] for number in usable if part_of[source_key(held_out[number].source)] == "judge"}
    language = workspace.settings.target_language

    def was_trained_on(source: str) -> bool:
        return _sentence_keys(workspace, [source]) <= trained_sentences

    held_out_data = gather_held_out(part_of, held_out.values(), dev, keep, language, was_trained_on)
    return Partition(page, train, list(held_out), judged, held_out_data)


def _choose_held_out(
    workspace: Workspace,
    connection: Connection,
    dev: Iterable[tuple[str, str]],
    keep: Iterable[tuple[str, str]],
    compared: Collection[str],
) -> dict[str, parts.Part]:
    """Choose the new sources to hold out, and return the part of each by its key."""
    versions = [0, *workspace.versions.numbers()]
    chosen = (record.source for record in pages.new_preferences(connection) if names_versions(record, versions))
    pools = {
        "dev": {source_key(source) for source, _ in dev},
        "keep": {source_key(source) for source, _ in keep},
        "compared": {*map(source_key, compared), *map(source_key, chosen)},
        **{name: set() for name in ("referenced", "unreferenced", "sources")},
    }
    sources: dict[str, str] = {}
    for _, record in pages.candidates(connection):
        pools["sources"].add(key := source_key(record.source))
        if not is_visitors_vote(record):
            sources[key] = record.source
        if trusted_reference(record, workspace.settings.target_language):
            pools["referenced"].add(key)
        elif record.origin != "anonymous":
            pools["unreferenced"].add(key)
    pools["unreferenced"] -= pools["referenced"]
    if 0 < len(pools["referenced"]) < _FEW_REFERENCES:
        pools["referenced"] -= _repeated_sources(workspace, sources)
    new = parts.assign(parts.load_parts(connection, set().union(*pools.values())), **pools)
    return {key: part for key, part in new.items() if part != "train"}


def _repeated_sources(workspace: Workspace, sources: dict[str, str]) -> set[str]:
    """Return the keys of the sources that cannot be judged on, because all their sentences occur in other sources."""
    sentences = {key: _sentence_keys(workspace, [source]) for key, source in sources.items()}
    counts = Counter(sentence for keys in sentences.values() for sentence in keys)
    return {key for key, keys in sentences.items() if all(counts[sentence] > 1 for sentence in keys)}


def _sentence_keys(workspace: Workspace, sources: Iterable[str]) -> set[str]:
    """Return the keys of the sources' sentences."""
    language = workspace.settings.source_language
    return {
        source_key(source[start:end])
        for source in sources
        for start, end in split_sentences(source, language, []) or [(0, len(source))]
    }
