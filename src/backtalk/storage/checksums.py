"""Finding the files in a model's folder that are missing, truncated or changed."""

import hashlib
import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from backtalk.storage.atomic import replacing

# These files have no checksum: `judge` and `erase` rewrite reports, model cards and sheets, and people fill in sheets.
_REWRITTEN = (".html", ".md", ".csv")


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file that must never change, by its name."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and file.suffix not in _REWRITTEN)
    return {file.relative_to(folder).as_posix(): _sha256(file) for file in files}


def _file_states(folder: Path, checksums: Mapping[str, str]) -> bytes:
    stats = {name: (folder / name).stat() for name in checksums}
    states = [[name, checksums[name], s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats.items()]
    return json.dumps(states).encode()


def remember_intact(folder: Path, checksums: Mapping[str, str], stamp: Path) -> None:
    """Record in `stamp` the sizes and times of files that match their checksums, to speed up later checks."""
    with suppress(OSError):
        stamp.parent.mkdir(exist_ok=True)
        with replacing(stamp) as file:
            file.write(_file_states(folder, checksums))


def find_damage(folder: Path, checksums: Mapping[str, str], stamp: Path, thorough: bool) -> str | None:
    """Return what is wrong with a folder's files, or None.

    Unless `thorough` is set, the files are not read if their sizes and times still match those recorded in `stamp`.
    """
    if missing := [name for name in checksums if not (folder / name).is_file()]:
        return f"{missing[0]} is missing"
    with suppress(OSError):
        if not thorough and stamp.read_bytes() == _file_states(folder, checksums):
            return None
    for name, checksum in checksums.items():
        if _sha256(folder / name) != checksum:
            with suppress(OSError):
                stamp.unlink()
            return f"{name} does not match its checksum"
    remember_intact(folder, checksums, stamp)
    return None


def find_structural_damage(folder: Path, is_translator: bool) -> Iterator[str]:
    """Check a folder whose manifest has no checksums: its files must be there, and complete."""
    weights = sorted(folder.glob("*.safetensors"))
    if not weights:
        yield "its weights are missing"
    for name in ("config.json", "tokenizer_config.json") if is_translator else ():
        if not (folder / name).is_file():
            yield f"{name} is missing"
    yield from (f"{file.name} is cut short" for file in weights if not _has_all_tensors(file))
    # Check only the last character, because parsing a tokenizer's vocabulary would make `status` slow.
    for file in sorted(folder.glob("*.json")):
        if not file.read_bytes().rstrip().endswith((b"}", b"]")):
            yield f"{file.name} is cut short"


def _has_all_tensors(file: Path) -> bool:
    """Compare a safetensors file's size with its header, which gives the offset at which each tensor ends."""
    size = file.stat().st_size
    try:
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8))
            header = json.loads(stream.read(min(length, size)))
        ends = (entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__")
        return bool(8 + length + max(ends) == size)
    except (struct.error, ValueError, LookupError, TypeError, AttributeError):
        return False
