"""A user's file as bytes that can be read more than once, whether the file is plain, gzipped or a pipe."""

import gzip
import io
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from backtalk.errors import InputError

MAX_FILE_BYTES = 50 * 10**9
MAX_WHOLE_BYTES = 500 * 10**6
"""The size limit for formats that are read into memory, and not as a stream."""

# Text compresses about tenfold. Only a decompression bomb exceeds this ratio.
_MAX_GROWTH, _ALWAYS_ALLOWED = 500, 100 * 10**6
_BLOCK = 1 << 16


def unpacked_limit(packed: int) -> int:
    """Return the largest allowed size, after decompression, of `packed` compressed bytes."""
    return max(_ALWAYS_ALLOWED, _MAX_GROWTH * packed)


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


class File:
    """An input file. `notes` tell the user how it was read, and `size` is its size in bytes before decompression."""

    def __init__(self, path: Path):
        self.name, self.notes, self._path = str(path), list[str](), path
        self.extension = unzipped_name(path).suffix.lower()
        if path.is_dir():
            raise InputError(f"{path} is a folder; name the files in it.")
        try:
            with path.open("rb") as stream:
                if not path.is_file():
                    self._spool(stream, MAX_FILE_BYTES)
            with self._path.open("rb") as stream:
                self._zipped = stream.read(2) == b"\x1f\x8b"
        except FileNotFoundError:
            raise InputError(f"{path} does not exist; check the path.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        self.size = self._path.stat().st_size
        if self.size > MAX_FILE_BYTES:
            raise too_large(self.name, MAX_FILE_BYTES)
        if self._zipped:
            # Decompressing is much faster than parsing, so check the expansion before a reader starts.
            with self.open() as unpacked:
                for _ in range(_ALWAYS_ALLOWED // _BLOCK + 1):
                    unpacked.read(_BLOCK)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") as plain:
            if not self._zipped:
                yield plain
                return

            def check(count: int) -> None:
                if count > unpacked_limit(plain.tell()):
                    raise expands_too_far(self.name)
                _require_at_most(MAX_FILE_BYTES, self.name, count)

            try:
                with gzip.open(plain) as unpacked:
                    yield io.BufferedReader(_CountingReader(unpacked, check), _BLOCK)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"{self.name} is a damaged gzip file ({error}). Get a new copy.") from None

    def start(self, count: int) -> bytes:
        """Return the first `count` bytes, after decompression."""
        with self.open() as stream:
            return stream.read(count)

    def on_disk(self) -> Path:
        """Return the path of the decompressed bytes, for libraries that need a path.

        The path is valid for as long as this object exists.
        """
        if self._zipped:
            with self.open() as stream:
                self._spool(stream, MAX_WHOLE_BYTES)
            self._zipped = False
        return self._path

    def _spool(self, stream: Any, limit: int) -> None:
        """Copy at most `limit` bytes of the stream to a temporary file, and read from that copy from now on."""
        copy = NamedTemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(_CountingReader(stream, partial(_require_at_most, limit, self.name)), copy)
        copy.flush()
        self._copy, self._path = copy, Path(copy.name)


def too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is over the limit of {limit // 10**6:,} MB; split it into smaller files.")


def expands_too_far(name: str) -> InputError:
    return InputError(
        f"{name} expands to over {_MAX_GROWTH} times its size and over {_ALWAYS_ALLOWED // 10**6:,} MB, which is the "
        "limit. If it does hold that much feedback, save it as plain CSV or JSON Lines."
    )


def _require_at_most(limit: int, name: str, count: int) -> None:
    if count > limit:
        raise too_large(name, limit)


class _CountingReader(io.RawIOBase):
    """A stream that calls `check` after each read, with the total number of bytes read so far."""

    def __init__(self, stream: Any, check: Callable[[int], None]):
        self._stream, self._check, self._total = stream, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._total += count
        self._check(self._total)
        return count
