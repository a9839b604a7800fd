"""Translating uploaded documents in the background. A result stays in memory for a while."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from backtalk.errors import BacktalkError, BusyError, InputError, NotFoundError, ServiceError, cause_of
from backtalk.results.documents import TranslatedFile
from backtalk.server.current_version import LoadedVersion, small_parts
from backtalk.server.service import Service
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.pipeline import MatchedTranslation
from backtalk.workflows.documents.translating import read_checked, translate_segments
from backtalk.workflows.workspace import plain_errors

KEPT_MINUTES = 30
MAX_RUNNING = 8
_MAX_KEPT, _MAX_KEPT_BYTES = 1000, 200_000_000


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes


@dataclass
class Job:
    """The translation of a document. `id` is a secret, and `name` is that of the translated file."""

    name: str
    version: int
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    progress: float = 0.0
    outcome: Future[tuple[bytes, TranslatedFile]] = field(default_factory=Future)
    files: ExitStack = field(default_factory=ExitStack)
    ended: float | None = None
    size: int = 0
    cancelled: bool = False


@contextmanager
def saved(upload: Upload) -> Iterator[Path]:
    with plain_errors(), TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(upload.content)
        yield path


class Documents:
    """The documents of all projects. They take turns, with one small part at a time among the other requests."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock, self.reading = threading.Lock(), threading.Lock()
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "document")
        self._turns = ThreadPoolExecutor(1, "document part")

    def start(self, service: Service, upload: Upload, columns: Sequence[str], encoding: str | None) -> Job:
        """Read the file, and refuse it if it is broken. One version translates the whole file."""
        settings, loaded = service.workspace.settings, service.current.assign(None).shown
        languages, path = (settings.source_language, settings.target_language), Path(upload.name)
        options = DocumentOptions(*languages, columns, encoding, f"version {loaded.version}")
        suffix = ".po" if path.suffix.lower() == ".pot" else path.suffix
        job = Job(f"{path.stem}.{settings.target_language}{suffix}", loaded.version)
        with self._lock:
            if sum(each.ended is None for each in self._jobs.values()) >= MAX_RUNNING:
                raise BusyError(f"{MAX_RUNNING} documents are being translated. Try again when one has finished.")
            self._jobs[job.id] = job
        try:
            # Writing the translation may read the upload again.
            file = job.files.enter_context(saved(upload))
            with self.reading, plain_errors():
                document = read_checked(file, options, upload.name, service.settings.max_document_length)
            job.outcome = self._threads.submit(self._translate, job, service, loaded, document)
        except BaseException:
            job.files.close()
            self.remove(job.id)
            raise
        return job

    def find(self, id: str) -> Job:
        if (job := self._jobs.get(id)) is None:
            raise NotFoundError(
                f"There is no such document. A translated file is kept for {KEPT_MINUTES} minutes, "
                "and until the server restarts."
            )
        return job

    def remove(self, id: str) -> None:
        """Stop translating the document, and forget it."""
        with self._lock:
            if job := self._jobs.pop(id, None):
                job.cancelled = True

    def forget_old(self) -> None:
        with self._lock:
            ended = sorted(((job.ended, job.id) for job in self._jobs.values() if job.ended), reverse=True)
            size = 0
            for newer, (moment, id) in enumerate(ended):
                if time.monotonic() - moment > 60 * KEPT_MINUTES or newer >= _MAX_KEPT or size > _MAX_KEPT_BYTES:
                    del self._jobs[id]
                else:
                    size += self._jobs[id].size

    def close(self) -> None:
        for id in list(self._jobs):
            self.remove(id)
        self._threads.shutdown()
        self._turns.shutdown()

    def _translate(
        self, job: Job, service: Service, loaded: LoadedVersion, document: Document
    ) -> tuple[bytes, TranslatedFile]:
        total, done = sum(map(len, {each.text for each in document.segments})), 0

        def translate(texts: Sequence[str], html: Sequence[bool]) -> list[MatchedTranslation]:
            nonlocal done
            results: list[MatchedTranslation] = []
            for part in small_parts(texts):
                if job.cancelled:
                    raise InputError("The translation was cancelled.")
                work = partial(loaded.pipeline.translate, texts[part], html=html[part])
                results += self._turns.submit(_run, service, loaded, work).result()
                done += sum(map(len, texts[part]))
                job.progress = min(done / total, 1.0)
            service.count_translations(loaded.version, len(texts))
            return results

        try:
            with plain_errors():
                content, result = translate_segments(document, translate, lambda share: None)
            job.progress, job.size = 1.0, len(content)
            return content, result
        except InputError:
            raise
        except Exception as error:
            service.workspace.progress.note(f"Error: a document could not be translated. {cause_of(error)}")
            if isinstance(error, ServiceError):
                raise ServiceError(error.cause, error.cause) from error
            raise BacktalkError("The translation failed. The server's log has the cause.") from error
        finally:
            job.files.close()
            job.ended = time.monotonic()
            self.forget_old()


def _run(
    service: Service, loaded: LoadedVersion, work: Callable[[], list[MatchedTranslation]]
) -> list[MatchedTranslation]:
    """A busy server delays a part, and never refuses it."""
    return service.current.run(loaded, work, 0).result()
