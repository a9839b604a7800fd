"""Finding files of a model's folder that are missing, cut short or changed."""

import hashlib
import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from backtalk.storage.atomic import replacing

# Reports, model cards and sheets are written again by `judge` and `erase`, or filled in by people.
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
    """Note the sizes and times of files that match their checksums. Without the note, checks only take longer."""
    with suppress(OSError):
        stamp.parent.mkdir(exist_ok=True)
        with replacing(stamp) as file:
            file.write(_file_states(folder, checksums))


def find_damage(folder: Path, checksums: Mapping[str, str], stamp: Path, thorough: bool) -> str | None:
    """Say what is wrong with a folder's files, if anything.

    Unless `thorough`, files are not read again while their sizes and times are those noted in `stamp`.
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
    # Parsing a tokenizer's vocabulary would take longer than `status` may.
    documents = (
        file for file in sorted(folder.glob("*.json")) if not file.read_bytes().rstrip().endswith((b"}", b"]"))
    )
    yield from (f"{file.name} is cut short" for file in documents)


def _has_all_tensors(file: Path) -> bool:
    """A safetensors file starts with the length of its header, which says where each tensor ends."""
    size = file.stat().st_size
    try:
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8))
            header = json.loads(stream.read(min(length, size)))
        ends = (entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__")
        return bool(8 + length + max(ends) == size)
    except (struct.error, ValueError, LookupError, TypeError, AttributeError):
        return False
