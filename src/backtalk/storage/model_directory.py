"""A project's folders of numbered models, and the checksums that reveal damage in them."""

import hashlib
import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from backtalk.errors import BacktalkError, DamageError, NotFoundError
from backtalk.storage.atomic import new_folder, replacing
from backtalk.storage.manifest import FORMAT, ModelManifest

MANIFEST = "manifest.json"
REPORT = "report.html"
VERDICT = "verdict.json"
CACHE = "cache"

# These files have no checksum: `judge` and `erase` rewrite reports, model cards and sheets, and people fill in sheets.
_REWRITTEN = (".html", ".md", ".csv", VERDICT)


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file that must never change, by its name."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.endswith(_REWRITTEN))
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
        if file.name != VERDICT and not file.read_bytes().rstrip().endswith((b"}", b"]")):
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


ManifestT = TypeVar("ManifestT", bound=ModelManifest)


class ModelDirectory(Generic[ManifestT]):
    """The folder of one kind of model, with a subfolder for each number from 1. Version 0 has no subfolder."""

    def __init__(self, root: Path, noun: str, manifest: type[ManifestT]):
        self.folder, self._noun, self._cache = root / f"{noun}s", noun, root / CACHE
        self._manifest: type[ManifestT] = manifest

    def path(self, number: int) -> Path:
        return self.folder / str(number)

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("[1-9]*") if path.name.isdecimal())

    def number_of(self, folder: str) -> int | None:
        """Return the number of the model at this path, or None if the path is not in this directory."""
        path = Path(folder)
        return int(path.name) if path.parent == self.folder and path.name.isdecimal() else None

    def has(self, number: int) -> bool:
        return (number == 0 and self._noun == "version") or number in self.numbers()

    def require(self, number: int) -> None:
        if not self.has(number):
            known = [0] * self.has(0) + self.numbers()
            listed = ", ".join(map(str, known)) or "none"
            raise NotFoundError(f"There is no {self._noun} {number} in {self.folder}. This project has: {listed}.")

    def newest(self, chosen: int | None = None) -> int:
        """Return the `chosen` number, or else the highest."""
        if chosen is None and not self.numbers():
            command = "reward" if self._noun == "estimator" else self._noun
            raise NotFoundError(f"This project has no {self._noun}. Make one with `backtalk {command} train`.")
        number = self.numbers()[-1] if chosen is None else chosen
        self.require(number)
        return number

    def next_number(self) -> int:
        return max([0, *self.numbers()]) + 1

    @contextmanager
    def adding(self, number: int, manifest: ManifestT) -> Iterator[Path]:
        """Yield a folder for a new model's files. The folder and its manifest appear atomically when the block ends."""
        with new_folder(self.path(number)) as folder:
            yield folder
            manifest = manifest.model_copy(update={"checksums": (checksums := compute_checksums(folder))})
            (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        remember_intact(self.path(number), checksums, self._stamp(number))

    def damage(self, number: int, *, thorough: bool = False) -> str | None:
        """Return what is wrong with a model's folder, or None. `thorough` also reads files that look unchanged."""
        folder, cause = self.path(number), None
        try:
            if number == 0 and self.has(0):
                return None
            if not folder.is_dir():
                cause = "its folder is missing"
            elif (checksums := self.manifest(number).checksums) is not None:
                cause = find_damage(folder, checksums, self._stamp(number), thorough)
            else:
                cause = next(find_structural_damage(folder, self._noun in ("version", "corrector")), None)
        except DamageError:
            cause = f"{MANIFEST} is missing or cannot be read"
        except OSError as error:
            cause = f"a file cannot be read ({error.strerror})"
        return cause and f"{self._noun.capitalize()} {number} is damaged: {cause}."

    def require_intact(self, number: int, *, thorough: bool = False) -> None:
        self.require(number)
        if damage := self.damage(number, thorough=thorough):
            raise DamageError(f"{damage} Restore {self.folder.name}/{number} from a backup, or use another.")

    def readable_manifests(self) -> dict[int, ManifestT]:
        """Return the manifests by number, skipping damaged manifests. `status` reports those."""
        manifests = {}
        for number in self.numbers():
            with suppress(DamageError, NotFoundError):
                manifests[number] = self.manifest(number)
        return manifests

    def _stamp(self, number: int) -> Path:
        return self._cache / f"{self._noun}-{number}.checked"

    def manifest(self, number: int) -> ManifestT:
        self.require(number)
        path = self.path(number) / MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                name = f"{self._noun.capitalize()} {number}"
                raise BacktalkError(f"{name} was written by a newer Backtalk. Upgrade to open it.")
            return self._manifest.model_validate(fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamageError(f"{path} is missing or damaged. Restore it, or remove its folder.") from error
