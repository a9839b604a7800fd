"""`erase`: delete data from the database, its copies and the project's files, and say where else it may be."""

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
from backtalk.feedback.erasure import ErasureTargets, fold
from backtalk.formats.files import textfile
from backtalk.results.serving import Erased
from backtalk.storage import database
from backtalk.storage.atomic import replacing
from backtalk.storage.database import erasing, version_history
from backtalk.storage.database.retractions import Selection, rater_names
from backtalk.storage.model_directory import REPORT
from backtalk.workflows.learn.run_plan import RunPlan, clear_run
from backtalk.workflows.versions.housekeeping import cached_files, drafts, remove
from backtalk.workflows.versions.weights import Models, learned_from
from backtalk.workflows.workspace import AUDIT_REPORT, LEARN_LOG, Workspace

# Reports shorten long texts, so a text is recognised there by its beginning.
_BEGINNING = 200
_FILES_NAMED = 10
_PACKED = (".zip", ".gz", ".tgz", ".xlsx", ".ods")


def erase(workspace: Workspace, id: str | None, rater: str | None, containing: str | None, dry_run: bool) -> Erased:
    if [id, rater, containing].count(None) != 2:
        raise InputError("Say what to erase: give exactly one of --id, --rater and --containing.")
    if containing is not None and not fold(containing):
        raise InputError("--containing needs a text, and this one is blank.")
    stored_rater = None if rater is None else workspace.privacy.name(rater)
    traces = ErasureTargets(containing and fold(containing), rater_names(rater, stored_rater or "") if rater else [])
    if containing and (pseudonym := workspace.privacy.name(containing)) != containing:
        traces.raters = rater_names(pseudonym)
        workspace.progress.note("Contacts are blanked as they are stored, so a text that had this one cannot be found.")
    condition = None if containing else Selection(id=id, rater=rater, stored_rater=stored_rater).condition
    with ExitStack() as locks:
        if not dry_run:
            locks.enter_context(workspace.exclusive())
        with workspace.database.writing() as connection:
            current = version_history.load_history(connection).current
            erasing.find_records(connection, traces, condition)
            deleted = erasing.delete_traces(connection, traces)
            if dry_run:
                connection.rollback()
            else:
                for name in deleted.campaigns:
                    locks.enter_context(workspace.campaign_checkpoint(name)).unlink(missing_ok=True)
                erasing.finish_erasure(connection, traces)
                # The transaction ends last. If anything fails before, the same command still finds the records.
                workspace.database.change_copies(partial(erasing.delete_traces, traces=traces))
                if traces.numbers or deleted.rows:
                    _remove_derived_files(workspace)
                _erase_files(workspace, traces)
        if not dry_run:
            workspace.database.purge()
    models = learned_from(workspace, traces.numbers)
    warnings = list(_warnings(workspace, models, current)) if traces.numbers or deleted.rows else []
    if not dry_run:
        warnings += _other_files(workspace, [text for text in (containing, rater) if text] or traces.sources)
    return Erased(len(traces.numbers), deleted.rows, **asdict(models), warnings=warnings, dry_run=dry_run)


def _remove_derived_files(workspace: Workspace) -> None:
    if RunPlan.exists(workspace.run_folder):
        workspace.progress.note("The unfinished run of `learn` is removed, since it may hold the data.")
        clear_run(workspace.run_folder)
    for path in (workspace.root / AUDIT_REPORT, workspace.root / LEARN_LOG):
        remove(path)


def _erase_files(workspace: Workspace, traces: ErasureTargets) -> None:
    """These can have a text that the database no longer has. Reports and sheets lose only the parts with the data."""
    if not (traces.texts or traces.term):
        return
    translations = [path for path in cached_files(workspace) if path.name.endswith((".json", ".json.draft"))]
    for path in (*translations, *drafts(workspace)):
        remove(path)
    for folder in map(workspace.versions.path, workspace.versions.numbers()):
        for path in (*folder.glob(REPORT), *folder.glob("*-choices-against-*.csv")):
            try:
                (_erase_examples if path.name == REPORT else _erase_rows)(path, traces)
            except (InputError, csv.Error, etree.LxmlError):
                workspace.progress.note(f"{path} cannot be read. It is removed, since it may hold the data.")
                path.unlink()


def _erase_examples(path: Path, traces: ErasureTargets) -> None:
    page = html.document_fromstring(path.read_bytes(), html.HTMLParser(encoding="utf-8"))
    beginnings = {fold(text[:_BEGINNING]) for text in traces.texts}
    examples = {example: [each.text_content() for each in example.iter("dd")] for example in page.find_class("change")}
    found = [
        example
        for example, texts in examples.items()
        if traces.has_term(texts) or not beginnings.isdisjoint(fold(text[:_BEGINNING]) for text in texts)
    ]
    for example in found:
        example.drop_tree()
    if found:
        with replacing(path) as file:
            file.write(html.tostring(page, encoding="utf-8", doctype="<!doctype html>"))


def _erase_rows(path: Path, traces: ErasureTargets) -> None:
    """Someone may have answered in the sheet and saved it with a spreadsheet program, so its other rows are kept."""
    text = textfile.load(path, None).whole()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    header, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    # Export puts an apostrophe before a text that a spreadsheet would run as a formula.
    kept = [row for row in rows if not (row and (traces.covers(*row) or traces.covers(row[0].removeprefix("'"))))]
    if len(kept) < len(rows):
        with replacing(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows([header, *kept])


def _warnings(workspace: Workspace, models: Models, current: int) -> Iterator[str]:
    if named := [f"{kind[:-1]} {number}" for kind, numbers in asdict(models).items() for number in numbers]:
        yield f"These models learned from the data, and their weights can repeat it: {', '.join(named)}."
    if current in models.versions:
        yield f"Version {current} is current. Run `backtalk learn` and promote the new version, or roll back."
    if models.versions:
        yield "`backtalk prune` removes those versions, except the current one. `learn` never starts from them."
    yield "Backups, exports and the files that you imported are not changed. Delete or replace them yourself."
    if workspace.database_url:
        yield "PostgreSQL keeps deleted rows in its log and its data files until it overwrites them."


def _other_files(workspace: Workspace, texts: Collection[str]) -> list[str]:
    """Name the files in the project's folder that Backtalk does not manage, and that are packed or have a text."""
    needles = [text.encode(errors="replace") for text in islice(texts, _FILES_NAMED)]

    def has_one(path: Path) -> bool:
        with suppress(OSError, ValueError), path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            return any(data.find(needle) >= 0 for needle in needles)
        return False

    ours = re.compile(rf"{re.escape(database.FILE_NAME)}(\.\d{{4}}\.backup)?(-wal|-shm)?")
    files = [path for path in sorted(workspace.root.iterdir()) if path.is_file() and not ours.fullmatch(path.name)]
    found = [path.name for path in files if needles and (path.suffix.lower() in _PACKED or has_one(path))]
    listed = ", ".join(found[:_FILES_NAMED])
    return [f"These files of yours in the project's folder may still have the data: {listed}."] if found else []
