"""Giving new sources their part, and reading the feedback and evidence as they then stand."""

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

# With fewer, so few are held out that a verdict can spare none of them.
_FEW_REFERENCES = 250


@dataclass(frozen=True)
class Partition:
    """Records by their number.

    Attributes:
        train: those of the train part that are on its first `page`: all of them, or a fair sample of a large log.
        judged: those of the held-out ones that are in the judge part.
    """

    page: Page
    train: dict[int, Record]
    held_out: list[int]
    judged: dict[int, Record]
    evidence: HeldOutData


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
        if parts.count_parts(connection)["train"] or not newest_record(connection):
            return
        left = any(source_key(record.source) not in tested for _, record in active_records(connection))
    if not left:
        raise InputError(
            "The files of --dev and --keep hold every source of the feedback, which would leave nothing to train on. "
            "Give files of other sentences, or leave them out."
        )


def claim_for_training(workspace: Workspace, sources: Collection[str]) -> list[str]:
    """Bind sources to the train part, and return them without those that are held out already."""
    with workspace.database.writing() as connection:
        known = parts.load_parts(connection, map(source_key, sources))
        free = [source for source in sources if known.get(source_key(source), "train") == "train"]
        parts.add_parts(connection, dict.fromkeys(map(source_key, free), "train"))
        parts.add_taught(connection, _sentences(workspace, free))
    if len(free) < len(sources):
        workspace.progress.note(f"Left out {len(sources) - len(free):,} sources that are held out for judging.")
    return free


def new_choices(workspace: Workspace, limit: int) -> list[Record]:
    """Return the latest trusted choices on sources that have no part yet."""
    with workspace.database.reading() as connection:
        return list(deque(filter(is_choice, pages.new_preferences(connection)), limit))


def partition(
    workspace: Workspace, compared: Collection[str] = (), *, training: bool = True, page: Page | int | None = None
) -> Partition:
    """Call this under `workspace.exclusive()`.

    Args:
        compared: new sources on which two versions were compared.
        training: if off, new sources are not yet bound to the train part.
        page: the first page of an earlier run, or how many records a page may have.
    """
    with workspace.database.writing() as connection:
        # A reviewer who approves a text that `learn` left out expects the next run to learn it.
        pages.bind_records(connection, newly_approved(workspace, connection))
    with workspace.database.reading() as connection:
        dev, keep = parts.load_test_set(connection, "dev"), parts.load_test_set(connection, "keep")
        newest, new = newest_record(connection), _hold_out(workspace, connection, dev, keep, compared)
    with workspace.database.writing() as connection:
        parts.add_parts(connection, new)
        if training:
            pages.bind_the_rest(connection, newest)
    with workspace.database.reading() as connection:
        if not isinstance(page, Page):
            size = page or workspace.settings.learn.page_records
            page = Page(newest, max(1, -(-pages.count_training(connection, newest) // size)))
        held_out = dict(active_records(connection, pages.IS_HELD_OUT))
        tested = {source for source, _ in dev} | {record.source for record in held_out.values()}
        placed = parts.load_parts(connection, map(source_key, [*tested, *(source for source, _ in keep)]))
        # Parts go by lines, but a model trains on their sentences.
        wanted = _sentences(workspace, tested)
        seen = parts.find_taught(connection, wanted)
        learnable = is_learnable(workspace.settings.learn.trust_visitors)
        for source in pages.training_sources(connection, learnable) if wanted else ():
            seen |= wanted & _sentences(workspace, [source])
        train = pages.training_records(connection, page)
        usable = record_numbers(connection, pages.IS_HELD_OUT, learnable)
        usable = [number for number in usable if number in held_out]
    judged = {number: held_out[number] for number in usable if placed[source_key(held_out[number].source)] == "judge"}
    language = workspace.settings.target_language
    evidence = gather_held_out(
        placed, held_out.values(), dev, keep, language, lambda source: _sentences(workspace, [source]) <= seen
    )
    return Partition(page, train, list(held_out), judged, evidence)


def _hold_out(
    workspace: Workspace,
    connection: Connection,
    dev: Iterable[tuple[str, str]],
    keep: Iterable[tuple[str, str]],
    compared: Collection[str],
) -> dict[str, parts.Part]:
    """Return the part of each new source that is not for training."""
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
        pools["referenced"] -= _repeats(workspace, sources)
    new = parts.assign(parts.load_parts(connection, set().union(*pools.values())), **pools)
    return {key: part for key, part in new.items() if part != "train"}


def _repeats(workspace: Workspace, sources: dict[str, str]) -> set[str]:
    """Return the keys of the sources whose sentences all occur in others, and so would not be judged on."""
    sentences = {key: _sentences(workspace, [source]) for key, source in sources.items()}
    counts = Counter(sentence for own in sentences.values() for sentence in own)
    return {key for key, own in sentences.items() if all(counts[sentence] > 1 for sentence in own)}


def _sentences(workspace: Workspace, sources: Iterable[str]) -> set[str]:
    """Return the keys of the sources' sentences."""
    language = workspace.settings.source_language
    return {
        source_key(source[start:end])
        for source in sources
        for start, end in split_sentences(source, language, []) or [(0, len(source))]
    }
