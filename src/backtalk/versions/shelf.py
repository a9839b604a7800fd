"""The `versions` folder of a project."""

import json
from pathlib import Path

from backtalk.errors import BacktalkError, InputError
from backtalk.versions.manifest import FORMAT, Manifest

MANIFEST = "manifest.json"
REPORT = "report.html"


class Shelf:
    """Holds versions from 1 on. Version 0, the base model, has no folder."""

    def __init__(self, folder: Path):
        self.folder = folder

    def path(self, version: int) -> Path:
        return self.folder / str(version)

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("[1-9]*") if path.name.isdecimal())

    def require(self, version: int) -> None:
        if version != 0 and version not in self.numbers():
            known = ", ".join(map(str, [0, *self.numbers()]))
            raise InputError(f"There is no version {version} in {self.folder}. This project has: {known}.")

    def manifest(self, version: int) -> Manifest:
        self.require(version)
        path = self.path(version) / MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                raise BacktalkError(f"Version {version} was written by a newer Backtalk. Upgrade to open it.")
            return Manifest.model_validate(fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BacktalkError(f"{path} is missing or damaged. Restore it, or remove its folder.") from error
