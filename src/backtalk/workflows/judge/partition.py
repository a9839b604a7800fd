"""Assigning new sources to the train, select or judge part, and loading the training and held-out data."""

from collections import Counter, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.verdict.choices import is_choice, names_versions
from backtalk.evidence.verdict.held_out import HeldOutData, document_key, gather_held_out, trusted_reference
from backtalk.evidence.verdict.near_copies import find_near_copies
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
# Limits on the search for near copies: how many sources of each group are looked up, and how many copies of each.
_MAX_LOOKED_UP, _MAX_COPIES = 2000, 20
# The largest share of the feedback that is held out as near copies of stored held-out sources, and of new dev lines.
# In a log of templated lines, holding out every near copy would leave too little to train on.
_MAX_SHARE_OF_COPIES, _MAX_SHARE_OF_DEV_COPIES = 0.2, 0.05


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


def remember_test_sets(workspace: Workspace, dev: Path | None, keep: Path | None) -> bool:
    """Store the files' lines, and return whether that changed the project's test sets."""
    given: dict[parts.Role, Path | None] = {"dev": dev, "keep": keep}
    read = [(role, path, formats.read_references(path, workspace.read_options)) for role, path in given.items() if path]
    if read:
        _require_training_data(workspace, {source_key(source) for _, _, pairs in read for source, _ in pairs})
    documents = _read_documents(workspace, dev) if dev else {}
    with workspace.database.writing() as connection:
        before = {role: set(parts.load_test_set(connection, role)) for role, _, _ in read}
        for role, path, pairs in read:
            parts.remember_test_set(connection, role, str(path.resolve()), pairs, documents if role == "dev" else None)
        return any(set(parts.load_test_set(connection, role)) != lines for role, lines in before.items())


def _read_documents(workspace: Workspace, path: Path) -> dict[str, str]:
    """Return a hash of each source's `document`. A file without a header has no documents."""
    try:
        inputs = formats.read([path], workspace.read_options) if path.is_file() else ()
        records = [row.record for each in inputs for row in each.rows if row.record]
    except InputError:
        return {}
    return {record.source: document_key(record.document) for record in records if record.document}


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


def unassigned_sources(workspace: Workspace, limit: int) -> list[str]:
    """Return the latest sources of trusted feedback that have no part yet."""
    with workspace.database.reading() as connection:
        found = (record for _, record in active_records(connection, ~pages.HAS_PART))
        return list(dict.fromkeys(deque((record.source for record in found if record.origin == "trusted"), limit)))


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
        train, documents = pages.training_records(connection, page), parts.load_test_documents(connection)
        usable = record_numbers(connection, pages.IS_HELD_OUT, learnable)
        usable = [number for number in usable if number in held_out]
    judged = {number: held_out[number] for number in usable if part_of[source_key(held_out[number].source)] == "judge"}
    language = workspace.settings.target_language

    def was_trained_on(source: str) -> bool:
        return _sentence_keys(workspace, [source]) <= trained_sentences

    held_out_data = gather_held_out(part_of, held_out.values(), dev, keep, language, was_trained_on, documents)
    return Partition(page, train, list(held_out), judged, held_out_data)


def _choose_held_out(
    workspace: Workspace,
    connection: Connection,
    dev: Collection[tuple[str, str]],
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
    texts = {source_key(source): source for source, _ in dev}
    for _, record in pages.candidates(connection):
        pools["sources"].add(key := source_key(record.source))
        texts[key] = record.source
        if not is_visitors_vote(record):
            sources[key] = record.source
        if trusted_reference(record, workspace.settings.target_language):
            pools["referenced"].add(key)
        elif record.origin != "anonymous":
            pools["unreferenced"].add(key)
    pools["unreferenced"] -= pools["referenced"]
    if 0 < len(pools["referenced"]) < _FEW_REFERENCES:
        pools["referenced"] -= _repeated_sources(workspace, sources)
    known = parts.load_parts(connection, set().union(*pools.values()))
    fixed = known.keys() | pools["dev"] | pools["keep"] | pools["compared"]
    free = {key for name in ("referenced", "unreferenced") for key in sorted(pools[name] - fixed)[:_MAX_LOOKED_UP]}
    new = parts.assign(known, **pools, similar=find_near_copies(free, texts, 1))
    movable = {key for key in sources.keys() - fixed if new[key] == "train"}
    new_dev = {key: new[key] for key in pools["dev"] - known.keys()}
    for originals, share in (new_dev, _MAX_SHARE_OF_DEV_COPIES), (known, _MAX_SHARE_OF_COPIES):
        moved = _parts_of_near_copies(originals, movable, texts)
        new |= moved if len(moved) <= share * len(pools["sources"]) else {}
    return {key: part for key, part in new.items() if part != "train"}


def _parts_of_near_copies(
    originals: dict[str, parts.Part], movable: set[str], texts: dict[str, str]
) -> dict[str, parts.Part]:
    """Return the part of each `movable` source that is a near copy of a held-out source among the `originals`."""
    held_out = sorted(key for key, part in originals.items() if part != "train" and key in texts) if movable else []
    moved: dict[str, parts.Part] = {}
    for key, copies in find_near_copies(held_out[:_MAX_LOOKED_UP], texts, _MAX_COPIES).items():
        moved |= {copy: originals[key] for copy in copies if copy in movable and moved.get(copy) != "judge"}
    return moved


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
