"""`backup` and `prune`: archiving a project, and removing old models and cached files."""

import re
import shutil
import tarfile
import time
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import tomli_w

from backtalk import settings
from backtalk.errors import DamageError, InputError
from backtalk.results.serving import Backup, Pruned
from backtalk.storage import answers, database
from backtalk.storage.atomic import replacing
from backtalk.storage.database import records
from backtalk.storage.database.campaigns import list_campaigns
from backtalk.storage.database.shown_translations import forget_shown
from backtalk.storage.database.trials import running_trial
from backtalk.workflows.learn.run_plan import clear_run, run_files
from backtalk.workflows.versions.weights import learned_from_erased
from backtalk.workflows.workspace import AUDIT_REPORT, Workspace

UPLOAD_FOLDER = ".uploaded.draft"
"""The folder in the cache that holds uploaded references while they are read."""
_SECONDS_PER_DAY = 86_400
_CACHE_FILE_NAME = re.compile(r"\.?[0-9a-f]{32}(\.\w+)*|tmp\w{8}|\w+-\d+\.checked|memory-\d+\.index|answers\.db")


def backup(workspace: Workspace, path: Path) -> Backup:
    """Write the project to an archive. The archived project uses SQLite, even if this project uses PostgreSQL."""
    if path.is_dir() or (path.exists() and path.stat().st_size and not _is_backup(workspace, path)):
        raise InputError(
            f"{path} exists and is no earlier backup of this project. Choose another name, such as backup.zip."
        )
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another.")
    if damage := workspace.damage(thorough=True):
        raise DamageError(
            f"No backup was written, since it could replace a good one. {' '.join(damage)} Restore the folder from an "
            "earlier backup; or remove it, after `backtalk rollback` if it is the current version. `backtalk export` "
            "saves the feedback meanwhile."
        )
    values = tomllib.loads((workspace.root / settings.FILE_NAME).read_text(encoding="utf-8-sig"))
    with TemporaryDirectory(dir=path.parent) as scratch:
        files = {name: Path(scratch, name) for name in (settings.FILE_NAME, database.FILE_NAME)}
        if values.pop("database_url", None):
            files[settings.FILE_NAME].write_text(tomli_w.dumps(values), encoding="utf-8")
        else:
            files[settings.FILE_NAME] = workspace.root / settings.FILE_NAME
        # Copy the database first, so that every version that the copy names already has its folder.
        with workspace.database.copy_to(files[database.FILE_NAME]).reading() as connection:
            count = sum(each.records for each in records.list_imports(connection))
        versions = workspace.versions.numbers()
        folders = [each.path(number) for each in workspace.model_directories for number in each.numbers()]
        files |= {file.relative_to(workspace.root).as_posix(): file for folder in folders for file in _files(folder)}
        with replacing(path) as archive:
            _pack(files, archive, path.name.lower(), _label(workspace))
    return Backup(path.resolve(), count, versions)


def _label(workspace: Workspace) -> str:
    """Return the archive's comment, which distinguishes this project's backups from those of other projects."""
    return f"Backtalk project {workspace.privacy.pseudonym('backup')}"


def _is_backup(workspace: Workspace, path: Path) -> bool:
    """Return whether a file is a backup of this project: its settings, its database, its models and nothing else.

    Backups of the first release have no comment, so an archive without a comment is accepted.
    """
    try:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                names, label = tar.getnames(), tar.pax_headers.get("comment")
        else:
            with zipfile.ZipFile(path) as packed:
                names, label = packed.namelist(), packed.comment.decode(errors="replace")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error):
        return False
    if label and label != _label(workspace):
        return False
    model_file = re.compile(rf"({'|'.join(directory.folder.name for directory in workspace.model_directories)})/\d+/.+")
    return {name for name in names if not model_file.fullmatch(name)} == {settings.FILE_NAME, database.FILE_NAME}


def _pack(files: dict[str, Path], archive: BinaryIO, name: str, label: str) -> None:
    if name.endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(
            fileobj=archive, mode="w" if name.endswith(".tar") else "w:gz", pax_headers={"comment": label}
        ) as tar:
            for inner, file in files.items():
                tar.add(file, inner)
        return
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        packed.comment = label.encode()
        for inner, file in files.items():
            # Compressing weights saves almost nothing.
            packed.write(file, inner, zipfile.ZIP_STORED if file.suffix == ".safetensors" else zipfile.ZIP_DEFLATED)


def _files(path: Path) -> Iterator[Path]:
    return (file for file in [path, *sorted(path.rglob("*"))] if file.is_file() and not file.name.startswith("."))


def prune(workspace: Workspace, keep: int, dry_run: bool) -> Pruned:
    """Remove old models, cached files and any unfinished run. Call this under `workspace.exclusive()`."""
    if keep < 1:
        raise InputError(f"--keep must be 1 or more, not {keep}.")
    with workspace.database.reading() as connection:
        needed = {version for each in list_campaigns(connection) if not each.closed for version in each.versions}
        needed |= {trial.version} if (trial := running_trial(connection)) else set()
    needed |= {fallback} if (fallback := workspace.settings.serve.fallback_version) else set()
    history = [version for version in workspace.history().versions if workspace.versions.has(version)]
    erased = set(learned_from_erased(workspace).versions)
    kept = {*needed, history[-1], *({*history[-2:], *workspace.versions.numbers()[-keep:]} - erased)}
    versions = [number for number in workspace.versions.numbers() if number not in kept]
    manifests = workspace.versions.readable_manifests()
    used = {each.service.estimator for number, each in manifests.items() if number in kept and each.service}
    used.add(workspace.settings.learn.estimator)
    estimators = [number for number in workspace.estimators.numbers()[:-keep] if number not in used]
    markers = workspace.markers.numbers()[:-keep]
    correctors = [number for number in workspace.correctors.numbers()[:-keep] if number != workspace.settings.corrector]
    old = zip(workspace.model_directories, (versions, estimators, markers, correctors), strict=True)
    folders = [directory.path(number) for directory, numbers in old for number in numbers]
    leftovers, run = [*unfinished_files(workspace), *cached_files(workspace)], run_files(workspace.run_folder)
    size = sum(file.stat().st_size for path in (*folders, *leftovers, *run) for file in _files(path))
    result = Pruned(versions, estimators, bool(run), size, markers, correctors)
    if not dry_run:
        for path in leftovers:
            remove(path)
        for folder in folders:
            # Rename the folder first, so that an interruption cannot leave half a version.
            shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}.draft")))
        clear_run(workspace.run_folder)
        forget_expired(workspace)
    return result


def unfinished_files(workspace: Workspace) -> list[Path]:
    """Return the files and folders that an interrupted command left unfinished."""
    patterns = (".*.draft", "*/.*.draft")
    found = [path for each in workspace.model_directories for pattern in patterns for path in each.folder.glob(pattern)]
    return [*found, *workspace.root.glob(f".{AUDIT_REPORT}.draft"), *workspace.cache_folder.glob(UPLOAD_FOLDER)]


def cached_files(workspace: Workspace) -> list[Path]:
    """Return the entries of the cache folder that Backtalk wrote."""
    return [path for path in workspace.cache_folder.glob("*") if _CACHE_FILE_NAME.fullmatch(path.name)]


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def forget_expired(workspace: Workspace) -> None:
    """Delete the shown translations that are older than `retention_days`. Feedback on them is kept."""
    before = time.time() - _SECONDS_PER_DAY * workspace.settings.serve.retention_days
    answers.forget_served(workspace.cache_folder, before)
    with workspace.database.writing() as connection:
        forget_shown(connection, before)
