"""`erase`: deleting data from the database, its copies and the project's files, and saying where else it may be."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path

from lxml import etree, html

from backtalk.errors import InputError
from backtalk.feedback.privacy import ErasureTargets, fold
from backtalk.formats.files import textfile
from backtalk.results.serving import Erased
from backtalk.storage import answers, database
from backtalk.storage.atomic import replacing
from backtalk.storage.database import erasing, version_history
from backtalk.storage.database.retractions import Selection, rater_names
from backtalk.storage.model_directory import REPORT
from backtalk.storage.usage import load_usage
from backtalk.translation.memory import forget_erased
from backtalk.workflows.learn.run_plan import RunPlan, clear_run
from backtalk.workflows.versions.housekeeping import cached_files, remove, unfinished_files
from backtalk.workflows.versions.weights import ModelNumbers, learned_from
from backtalk.workflows.workspace import AUDIT_REPORT, LEARN_LOG, Workspace

# Reports shorten long texts, so a text is recognised there by its beginning.
_PREFIX_LENGTH = 200
_MAX_LISTED = 10
_COMPRESSED = (".zip", ".gz", ".tgz", ".xlsx", ".ods")


def erase(workspace: Workspace, id: str | None, rater: str | None, containing: str | None, dry_run: bool) -> Erased:
    if [id, rater, containing].count(None) != 2:
        raise InputError("Say what to erase: give exactly one of --id, --rater and --containing.")
    if containing is not None and not fold(containing):
        raise InputError("--containing needs a text, and this one is blank.")
    stored_rater = None if rater is None else workspace.privacy.name(rater)
    targets = ErasureTargets(containing and fold(containing), rater_names(rater, stored_rater or "") if rater else [])
    if containing and (pseudonym := workspace.privacy.name(containing)) != containing:
        targets.raters = rater_names(pseudonym)
        workspace.progress.note("Contacts are blanked as they are stored, so a text that had this one cannot be found.")
    condition = None if containing else Selection(id=id, rater=rater, stored_rater=stored_rater).condition
    with ExitStack() as locks:
        if not dry_run:
            locks.enter_context(workspace.exclusive())
        with workspace.database.writing() as connection:
            current = version_history.load_history(connection).current
            erasing.find_records(connection, targets, condition)
            deleted = erasing.delete_traces(connection, targets)
            if dry_run:
                connection.rollback()
            else:
                for name in deleted.campaigns:
                    locks.enter_context(workspace.campaign_checkpoint(name)).unlink(missing_ok=True)
                erasing.finish_erasure(connection, targets)
                # The transaction is committed last, so after a failure the same command still finds the records.
                workspace.database.change_copies(partial(erasing.delete_traces, targets=targets))
                if targets.numbers or deleted.rows:
                    _remove_derived_files(workspace)
                _erase_files(workspace, targets)
                forget_erased(connection, workspace.cache_folder, targets.numbers)
        if not dry_run:
            workspace.database.purge()
    models = learned_from(workspace, targets.numbers)
    warnings = list(_warnings(workspace, models, current)) if targets.numbers or deleted.rows else []
    if not dry_run:
        warnings += _warn_of_user_files(workspace, [text for text in (containing, rater) if text] or targets.sources)
    return Erased(len(targets.numbers), deleted.rows, **asdict(models), warnings=warnings, dry_run=dry_run)


def _remove_derived_files(workspace: Workspace) -> None:
    if RunPlan.exists(workspace.run_folder):
        workspace.progress.note("The unfinished run of `learn` is removed, since it may hold the data.")
        clear_run(workspace.run_folder)
    for path in (workspace.root / AUDIT_REPORT, workspace.root / LEARN_LOG):
        remove(path)


def _erase_files(workspace: Workspace, targets: ErasureTargets) -> None:
    """Erase the data from cached translations, reports and choice sheets, which can outlive their records."""
    if not (targets.texts or targets.term):
        return
    endings = ".json", ".json.draft", answers.FILE_NAME
    translations = [path for path in cached_files(workspace) if path.name.endswith(endings)]
    for path in (*translations, *unfinished_files(workspace)):
        remove(path)
    for folder in map(workspace.versions.path, workspace.versions.numbers()):
        for path in (*folder.glob(REPORT), *folder.glob("*-choices-against-*.csv")):
            try:
                (_erase_examples if path.name == REPORT else _erase_rows)(path, targets)
            except (InputError, csv.Error, etree.LxmlError):
                workspace.progress.note(f"{path} cannot be read. It is removed, since it may hold the data.")
                path.unlink()


def _erase_examples(path: Path, targets: ErasureTargets) -> None:
    """Remove from a report the examples that contain the data."""
    page = html.document_fromstring(path.read_bytes(), html.HTMLParser(encoding="utf-8"))
    prefixes = {fold(text[:_PREFIX_LENGTH]) for text in targets.texts}
    examples = {example: [each.text_content() for each in example.iter("dd")] for example in page.find_class("change")}
    found = [
        example
        for example, texts in examples.items()
        if targets.has_term(texts) or not prefixes.isdisjoint(fold(text[:_PREFIX_LENGTH]) for text in texts)
    ]
    for example in found:
        example.drop_tree()
    if found:
        with replacing(path) as file:
            file.write(html.tostring(page, encoding="utf-8", doctype="<!doctype html>"))


def _erase_rows(path: Path, targets: ErasureTargets) -> None:
    """Remove the rows with the data from a choice sheet. The other rows stay, since they may contain answers."""
    text = textfile.load(path, None).whole()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    header, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    # Export puts an apostrophe before a text that a spreadsheet would run as a formula.
    kept = [row for row in rows if not (row and (targets.covers(*row) or targets.covers(row[0].removeprefix("'"))))]
    if len(kept) < len(rows):
        with replacing(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows([header, *kept])


def _warnings(workspace: Workspace, models: ModelNumbers, current: int) -> Iterator[str]:
    if named := [f"{kind[:-1]} {number}" for kind, numbers in asdict(models).items() for number in numbers]:
        yield f"These models learned from the data, and their weights can repeat it: {', '.join(named)}."
    if current in models.versions:
        yield f"Version {current} is current. Run `backtalk learn` and promote the new version, or roll back."
    if models.versions:
        yield "`backtalk prune` removes those versions, except the current one. `learn` never starts from them."
    yield "Backups, exports and the files that you imported are not changed. Delete or replace them yourself."
    if load_usage(workspace.root):
        yield "An outside engine may have received the data. Ask its provider to delete it."
    if workspace.database_url:
        yield "PostgreSQL keeps deleted rows in its log and its data files until it overwrites them."


def _warn_of_user_files(workspace: Workspace, texts: Collection[str]) -> list[str]:
    """Warn about the user's files in the project's folder that contain one of the texts, or are compressed."""
    needles = [text.encode(errors="replace") for text in islice(texts, _MAX_LISTED)]

    def contains_text(path: Path) -> bool:
        with suppress(OSError, ValueError), path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            return any(data.find(needle) >= 0 for needle in needles)
        return False

    database_file = re.compile(rf"{re.escape(database.FILE_NAME)}(\.\d{{4}}\.backup)?(-wal|-shm)?")
    files = [
        path for path in sorted(workspace.root.iterdir()) if path.is_file() and not database_file.fullmatch(path.name)
    ]
    found = [path.name for path in files if needles and (path.suffix.lower() in _COMPRESSED or contains_text(path))]
    listed = ", ".join(found[:_MAX_LISTED])
    return [f"These files of yours in the project's folder may still have the data: {listed}."] if found else []
