"""Paths as the Python API accepts them: strings or path objects."""

from os import PathLike
from pathlib import Path

StrPath = str | PathLike[str]


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
