"""An open project: its settings, its database and its folders of models."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from backtalk import settings as settings_file
from backtalk.errors import (
    BacktalkError,
    ConflictError,
    DamageError,
    InputError,
    LockedError,
    NotFoundError,
    is_out_of_memory,
)
from backtalk.feedback.privacy import Privacy
from backtalk.formats import ReadOptions
from backtalk.progress import Progress
from backtalk.settings import NewEngine, Settings
from backtalk.storage import database, usage
from backtalk.storage.atomic import replacing
from backtalk.storage.database import keys, version_history
from backtalk.storage.manifest import CorrectorManifest, EstimatorManifest, FeedbackUse, Manifest, MarkerManifest
from backtalk.storage.model_directory import CACHE, ModelDirectory
from backtalk.text.languages import language_name

AUDIT_REPORT, LEARN_LOG = "audit.html", "learn.log"
# The files and folders in a project's folder that Backtalk overwrites or removes.
MANAGED_NAMES = (
    database.FILE_NAME,
    usage.FILE_NAME,
    AUDIT_REPORT,
    LEARN_LOG,
    "run",
    CACHE,
    "versions",
    "estimators",
    "markers",
    "correctors",
)
_HUB_NAME = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


class Workspace:
    def __init__(self, root: Path, progress: Progress, encoding: str | None = None):
        self.root = root.resolve()
        self.progress = progress
        self.settings = Settings.read(root)
        check_languages(self.settings.source_language, self.settings.target_language)
        url = self.database_url = os.environ.get("BACKTALK_DATABASE_URL") or self.settings.database_url
        self.versions = ModelDirectory(self.root, "version", Manifest)
        if not url:
            self._check_database_file()
        self.database = database.Database(url or self.root / database.FILE_NAME, progress.note)
        self.estimators = ModelDirectory(self.root, "estimator", EstimatorManifest)
        self.markers = ModelDirectory(self.root, "marker", MarkerManifest)
        self.correctors = ModelDirectory(self.root, "corrector", CorrectorManifest)
        self.model_directories: list[ModelDirectory[Any]] = [
            self.versions,
            self.estimators,
            self.markers,
            self.correctors,
        ]
        self.run_folder, self.cache_folder = self.root / "run", self.root / CACHE
        self.read_options = ReadOptions(
            self.settings.source_language, self.settings.target_language, encoding=encoding, note=progress.note
        )

    def _check_database_file(self) -> None:
        """Refuse an empty or missing database file. Opening it would create a new database and hide the loss."""
        path = self.root / database.FILE_NAME
        if path.exists() and path.stat().st_size == 0:
            raise DamageError(f"{path} is empty, so the feedback in it is lost. {database.RESTORE}")
        if not path.exists() and self.versions.numbers():
            raise DamageError(
                f"{path} is missing, though the project has versions. If its database is PostgreSQL, "
                f"set BACKTALK_DATABASE_URL. {database.RESTORE}"
            )

    @cached_property
    def privacy(self) -> Privacy:
        with self.database.reading() as connection:
            return Privacy(self.settings.blank_contacts, keys.load_value(connection, "secret") or "")

    def reporting_to(self, progress: Progress) -> "Workspace":
        """Return this workspace with another receiver of its notes, such as that of one request."""
        other = copy(self)
        other.progress, other.read_options = progress, replace(self.read_options, note=progress.note)
        return other

    def history(self) -> version_history.VersionHistory:
        with self.database.reading() as connection:
            return version_history.load_history(connection)

    def damage(self, *, thorough: bool = False) -> list[str]:
        """Return a message for each damaged model. A current version without a folder counts as damaged."""
        stored = [(directory, number) for directory in self.model_directories for number in directory.numbers()]
        models = dict.fromkeys([(self.versions, self.history().current), *stored])
        return [damage for directory, number in models if (damage := directory.damage(number, thorough=thorough))]

    def last_use(self) -> FeedbackUse | None:
        """Return how the latest run of `learn` used the feedback, or None if there has been no run."""
        if use := self.idle_use():
            return use
        for number in reversed(self.versions.numbers()):
            with suppress(DamageError, NotFoundError):
                if (manifest := self.versions.manifest(number)).learned_from == "log":
                    return manifest.feedback
        return None

    def idle_use(self) -> FeedbackUse | None:
        """Return the records that the latest run of `learn` saw, if it found nothing new and so made no version."""
        with self.database.reading() as connection:
            stored = keys.load_value(connection, "idle run")
        return FeedbackUse.model_validate_json(stored) if stored else None

    def save_idle_use(self, use: FeedbackUse | None) -> None:
        with self.database.writing() as connection:
            keys.save_value(connection, "idle run", use.model_dump_json() if use else "")

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Lock the project against other commands that train, judge, erase or prune. A crash frees the lock."""
        busy = f"Another command that trains, judges, erases or prunes is running on {self.root}. Wait, or stop it."
        with _locked(self.root / ".lock", LockedError(busy)):
            yield

    @contextmanager
    def campaign_checkpoint(self, name: str) -> Iterator[Path]:
        """Lock a live campaign against a second learner, and yield the path of the campaign's checkpoint."""
        path = self.root / "campaigns" / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.pt"
        path.parent.mkdir(exist_ok=True)
        with _locked(path.with_suffix(".lock"), ConflictError(f"The campaign {name} has a learner running already.")):
            yield path


def _locked(path: Path, error_if_locked: BacktalkError) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise error_if_locked from None


def create(root: Path, model: str | NewEngine, source_language: str, target_language: str) -> None:
    if isinstance(model, NewEngine):
        values = {"model": model.engine} | model.model_dump(exclude_none=True)
    else:
        # A folder is stored by its full path, so that the project works from any directory.
        model = str(Path(model).expanduser().resolve()) if model and Path(model).expanduser().is_dir() else model
        values = {"model": model}
    values |= {"source_language": source_language, "target_language": target_language}
    Settings.parse(values, "The new project")
    check_languages(source_language, target_language)
    if isinstance(model, str):
        _check_model(model)
    if (root / settings_file.FILE_NAME).exists():
        raise InputError(f"{root} is a project already. Use it with -C, or choose another folder.")
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. A project needs a folder.")
    taken = [name for name in MANAGED_NAMES if (root / name).exists()]
    if taken and not database.is_backtalk_database(root / database.FILE_NAME):
        raise InputError(f"{root} has `{taken[0]}` in it, which a project would overwrite. Choose another folder.")
    root.mkdir(parents=True, exist_ok=True)
    with replacing(root / settings_file.FILE_NAME) as file:
        tomli_w.dump(values, file)


def _check_model(model: str) -> None:
    if Path(model).is_dir() or (_HUB_NAME.fullmatch(model) and not Path(model).is_file()):
        return
    page = re.match(r"(?:https?://)?(?:huggingface|hf)\.co/([\w.-]+/[\w.-]+)", model)
    example = f"Give --model {page[1]}." if page else "Give a name such as google-t5/t5-small, or a model's folder."
    raise InputError(f"The model {model} is neither a folder nor a name on the Hugging Face Hub. {example}")


def check_languages(source: str, target: str) -> None:
    for code in (source, target):
        # A code with a script, such as deu_Latn, is a model's language tag. We may not know that language's name.
        if language_name(code) is None and not (len(code) == 8 and code[3] == "_"):
            raise InputError(f"{code!r} is not a language code. Use one such as de, pt-BR or deu_Latn.")
    if source.lower() == target.lower():
        raise InputError(f"The source and target language are both {source}.")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn file system errors and out-of-memory errors into messages for the user."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise BacktalkError(
            "The memory ran out. Set `memory_gb` under [learn] to the free memory, so that training uses less, or "
            "use a smaller model. The feedback and all finished versions are intact."
        ) from error
    except OSError as error:
        if error.errno is None:
            raise
        place = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise BacktalkError(
                f"The disk is full{place}. The feedback and all finished versions are intact. Free some space "
                "and run the command again; `learn --resume` goes on from its last checkpoint."
            ) from error
        raise BacktalkError(f"{error.strerror}{place}.") from error
