"""Uploading feedback, references, sheets of choices and the sentences of a comparison on the dashboard."""

import json
import os
import re
import shutil
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from starlette.datastructures import FormData, UploadFile

from backtalk.errors import ConflictError, InputError
from backtalk.formats import ReadOptions
from backtalk.formats.references import read_sources
from backtalk.progress import Progress
from backtalk.results import ImportResult
from backtalk.server.routes.common import ADMIN_ONLY
from backtalk.server.routes.dashboard_actions import Answer
from backtalk.server.security import UPLOADS_PATH
from backtalk.server.service import CurrentService
from backtalk.storage.database.campaigns import list_campaigns
from backtalk.storage.database.parts import load_test_set
from backtalk.workflows.campaigns.creating import CampaignOptions
from backtalk.workflows.feedback.importing import import_files, parse_scale
from backtalk.workflows.judge.partition import remember_test_sets
from backtalk.workflows.versions.housekeeping import UPLOAD_FOLDER
from backtalk.workflows.workspace import Workspace, plain_errors

router = APIRouter(prefix=UPLOADS_PATH, dependencies=[ADMIN_ONLY])

_MAX_ANNOTATORS = 50
_MAX_FILES, _MAX_FIELDS, _MAX_DETAILS, _MAX_NAME_BYTES = 50, 20, 20, 200
# The readers' messages name flags. These are the form's fields that stand for them.
_FIELDS = {
    "--skip-bad": "the option “Skip bad rows”",
    "--scale": "the option “Scale”",
    "--column": "the option “Columns”",
    "--format": "the option “Format”",
    "--encoding": "the option “Encoding”",
    "--dev and --keep": "references",
}
_FLAG = re.compile("|".join(_FIELDS))
_one_at_a_time = threading.Lock()


async def _read_upload(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_files=_MAX_FILES, max_fields=_MAX_FIELDS) as form:
        yield form


Upload = Annotated[FormData, Depends(_read_upload)]


class _Reading(Progress):
    """Saves the files of an upload in `folder`, and collects the notes on reading them, in the page's words."""

    def __init__(self, form: FormData, folder: Path):
        self.notes: list[str] = []
        self.paths: list[Path] = []
        self._folder = folder
        for file in form.getlist("files"):
            if not isinstance(file, UploadFile) or not file.filename:
                continue
            # The name is kept, because it tells the format, and the language of line-aligned files.
            name = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", PureWindowsPath(file.filename).name)
            if not name.strip(". ") or len(name.encode()) > _MAX_NAME_BYTES:
                raise InputError(f"The name {name[:60]!r} cannot be used. Rename the file.")
            if (path := folder / name).exists():
                raise InputError(f"Two of the files are named {name}. Upload them one after the other.")
            with path.open("wb") as saved:
                shutil.copyfileobj(file.file, saved)
            self.paths.append(path)
        if not self.paths:
            raise InputError("Choose a file.")

    def note(self, message: str) -> None:
        self.notes.append(self.reworded(message))

    def reworded(self, message: str) -> str:
        return _FLAG.sub(lambda flag: _FIELDS[flag[0]], message.replace(f"{self._folder}{os.sep}", ""))


@contextmanager
def _reading(form: FormData, folder: Path) -> Iterator[_Reading]:
    with _one_at_a_time, plain_errors():
        reading = _Reading(form, folder)
        try:
            yield reading
        except InputError as error:
            raise InputError(reading.reworded(str(error))) from None


def _read_options(form: FormData, options: ReadOptions) -> ReadOptions:
    names = ("format", "scale", "columns", "encoding")
    format, scale, columns, encoding = (str(form.get(name, "")).strip() or None for name in names)
    pairs = [line.rpartition("=") for line in (columns or "").splitlines() if line.strip()]
    if wrong := [f"{name}{equals}{field}" for name, equals, field in pairs if not name.strip()]:
        raise InputError(f"Each line of --column takes the form NAME=FIELD, such as stars=rating, not {wrong[0]!r}.")
    if encoding and not re.fullmatch(r"[\w -]{1,40}", encoding, re.ASCII):
        raise InputError(f"{encoding[:40]!r} is not an encoding. Give a name such as utf-8 or cp1252.")
    mapping = {name.strip(): field.strip() for name, _, field in pairs}
    return replace(
        options, format=format, scale=parse_scale(scale) if scale else None, columns=mapping, encoding=encoding
    )


def _import(workspace: Workspace, form: FormData, skip_bad: bool, dry_run: bool) -> tuple[ImportResult, list[str]]:
    """Return the result, and its details: the notes, the bad rows, and after a dry run the first records."""
    with TemporaryDirectory() as folder, _reading(form, Path(folder)) as reading:
        workspace = workspace.reporting_to(reading)
        result = import_files(workspace, reading.paths, _read_options(form, workspace.read_options), skip_bad, dry_run)
    for problem in result.problems[:_MAX_DETAILS]:
        reading.note(problem)
    if result.skipped > _MAX_DETAILS:
        reading.note(f"… and {result.skipped - _MAX_DETAILS:,} more bad rows.")
    for place, fields in list(result.first.items())[:_MAX_DETAILS]:
        values = (f"{name}: {json.dumps(value, ensure_ascii=False)[:200]}" for name, value in fields.items())
        reading.notes.append(f"{reading.reworded(place)} is read as {', '.join(values)}")
    return result, reading.notes


@router.post("/feedback")
def upload_feedback(form: Upload, service: CurrentService) -> Answer:
    result, details = _import(service.workspace, form, "skip_bad" in form, dry_run := "dry_run" in form)
    counts = f"{result.imported:,} new, {result.duplicates:,} duplicates, {result.skipped:,} bad"
    heading = "Nothing new" if result.number is None else f"Import {result.number}"
    tone = "open" if result.skipped else "good"
    return Answer(
        f"{'Checked, and nothing was imported' if dry_run else heading}: {counts}.",
        details,
        tone,
        result.number is not None,
    )


@router.post("/choices/{version}")
def upload_choices(version: int, form: Upload, service: CurrentService) -> Answer:
    """Import a sheet of choices, which need not be complete, and judge the version again."""
    service.workspace.versions.require(version)
    result, details = _import(service.workspace, form, skip_bad=True, dry_run=False)
    if not result.imported + result.duplicates:
        advice = "The sheet has no answers. Write translation, other or tie in the column `preferred`."
        raise InputError("\n".join([advice, *details[:3]]))
    message = f"Answers: {result.imported:,} new, {result.duplicates:,} known. Rows left out: {result.skipped:,}."
    details = [each for each in details if "holds no feedback" not in each and not each.startswith("…")]
    try:
        service.learner.start("judge", version)
    except ConflictError:
        return Answer(
            f"{message} Another run is in progress, so press “Judge again” when it has ended.", details, "open"
        )
    return Answer(message, details)


@router.post("/references/{role}")
def upload_references(role: Literal["dev", "keep"], form: Upload, service: CurrentService) -> Answer:
    """Store references as `--dev` or `--keep` does. A second file must be line-aligned with the first."""
    # A test set is known by its path. The folder is always the same, so a file replaces an earlier one of its name.
    workspace, folder = service.workspace, service.workspace.cache_folder / UPLOAD_FOLDER
    with plain_errors(), workspace.exclusive():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            with _reading(form, folder) as reading:
                first, *others = sorted(reading.paths)
                if len(others) > 1 or (others and others[0].stem != first.stem):
                    raise InputError("Choose one file, or two line-aligned files such as test.en and test.de.")
                workspace = workspace.reporting_to(reading)
                workspace.read_options = _read_options(form, workspace.read_options)
                remember_test_sets(workspace, first if role == "dev" else None, first if role == "keep" else None)
        finally:
            shutil.rmtree(folder)
    with workspace.database.reading() as connection:
        lines = len(load_test_set(connection, role))
    return Answer(f"There are now {lines:,} such references. The next verdict uses them.", reading.notes)


@router.post("/comparison/{version}", status_code=202)
def start_comparison(version: int, form: Upload, service: CurrentService) -> Answer:
    """Create a blind A/B campaign of a version against the current one. That loads both versions, so it is a run."""
    workspace, current = service.workspace, service.workspace.history().current
    workspace.versions.require(version)
    if version == current:
        raise ConflictError(f"Version {current} is the current version. Compare another version with it.")
    annotators = list(dict.fromkeys(filter(None, map(str.strip, str(form.get("annotators", "")).split(",")))))
    if not 0 < len(annotators) <= _MAX_ANNOTATORS:
        raise InputError(f"Name from 1 to {_MAX_ANNOTATORS} annotators, with commas between them.")
    with workspace.database.reading() as connection:
        taken = {each.name for each in list_campaigns(connection)}
    names = (f"version-{version}-against-{current}" + f"-{number}" * (number > 1) for number in count(1))
    name = next(name for name in names if name not in taken)
    given = {"name": name, "against": current, "annotators": annotators, "size": form.get("size")}
    options = CampaignOptions.parse(given | {"mode": "ab"}, "The comparison").model_dump(include=set(given))
    if any(isinstance(file, UploadFile) and file.filename for file in form.getlist("files")):
        with TemporaryDirectory() as folder, _reading(form, Path(folder)) as reading:
            found, _ = read_sources(reading.paths[0], workspace.read_options)
        options["sentences"] = [each.model_dump(include={"source", "document"}, exclude_none=True) for each in found]
    service.learner.start("compare", version, **options)
    return Answer()
