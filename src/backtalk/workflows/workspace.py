"""A project's folder: its settings, database and versions, opened together."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from backtalk import settings as settings_file
from backtalk.errors import BacktalkError, InputError, is_out_of_memory
from backtalk.formats import ReadOptions
from backtalk.progress import Progress
from backtalk.settings import Settings
from backtalk.store import database
from backtalk.text.languages import language_name
from backtalk.versions.atomic import replacing
from backtalk.versions.manifest import CorrectorManifest, EstimatorManifest, Manifest, MarkerManifest
from backtalk.versions.shelf import Shelf


class Workspace:
    def __init__(self, root: Path, progress: Progress):
        self.root = root.resolve()
        self.progress = progress
        self.settings = Settings.read(root)
        check_languages(self.settings.source_language, self.settings.target_language)
        url = os.environ.get("BACKTALK_DATABASE_URL") or self.settings.database_url
        self.database = database.Database(url or self.root / database.FILE_NAME)
        self.shelf = Shelf(self.root, "version", Manifest)
        self.estimators = Shelf(self.root, "estimator", EstimatorManifest)
        self.markers = Shelf(self.root, "marker", MarkerManifest)
        self.correctors = Shelf(self.root, "corrector", CorrectorManifest)
        self.shelves: list[Shelf[Any]] = [self.shelf, self.estimators, self.markers, self.correctors]
        self.run_folder, self.cache_folder = self.root / "run", self.root / "cache"
        self.read_options = ReadOptions(self.settings.source_language, self.settings.target_language)

    def newest_seen(self) -> int:
        """Return the number of the newest record that a run of `learn` has had before it."""
        manifests = map(self.shelf.manifest, reversed(self.shelf.numbers()))
        return next((each.feedback.newest for each in manifests if each.learned_from == "log"), 0)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other runs that train or judge out. The lock ends with its process, however that ends."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.root / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise BacktalkError(
                f"Another command that trains, judges or prunes is running on {self.root}. Wait, or stop it."
            ) from None
        try:
            yield
        finally:
            lock.release()


def create(root: Path, model: str, source_language: str, target_language: str) -> None:
    # A folder is stored by its full path, so that the project works from any directory.
    model = str(Path(model).expanduser().resolve()) if model and Path(model).expanduser().is_dir() else model
    values = {"model": model, "source_language": source_language, "target_language": target_language}
    Settings.parse(values, "The new project")
    check_languages(source_language, target_language)
    if (root / settings_file.FILE_NAME).exists():
        raise InputError(f"{root} is a project already. Use it with -C, or choose another folder.")
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. A project needs a folder.")
    root.mkdir(parents=True, exist_ok=True)
    with replacing(root / settings_file.FILE_NAME) as file:
        tomli_w.dump(values, file)


def check_languages(source: str, target: str) -> None:
    for code in (source, target):
        # A code with a script is a model's own tag, and may name a language that has no English name on file.
        if language_name(code) is None and not (len(code) == 8 and code[3] == "_"):
            raise InputError(f"{code!r} is not a language code. Use one such as de, pt-BR or deu_Latn.")
    if source.lower() == target.lower():
        raise InputError(f"The source and target language are both {source}.")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn what the file system or the memory refuses into a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise BacktalkError(
            "The memory ran out. Set `memory_gb` under [learn] to what is free, which makes training take less; or "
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
