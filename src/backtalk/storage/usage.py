"""`usage.json`: how much a project has asked of each outside engine.

It is not in the database, so that a translation never waits for an import, and is counted while the database is down.
"""

from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from pydantic import TypeAdapter

from backtalk.results import Usage
from backtalk.storage.atomic import replacing

FILE_NAME = "usage.json"


def load_usage(root: Path) -> list[Usage]:
    with suppress(OSError, ValueError):
        content = (root / FILE_NAME).read_bytes()
        return TypeAdapter(list[Usage]).validate_json(content)
    return []


def add_usage(root: Path, usage: Usage) -> None:
    """A failure to write is ignored, since the translation has been paid for."""
    from filelock import FileLock

    with suppress(OSError), FileLock(root / ".usage.lock"):
        totals = {(each.engine, each.model): each for each in load_usage(root)}
        old = totals.get(key := (usage.engine, usage.model), Usage(*key))
        totals[key] = Usage(*key, *map(sum, zip(astuple(old)[2:], astuple(usage)[2:], strict=True)))
        with replacing(root / FILE_NAME) as file:
            file.write(TypeAdapter(list[Usage]).dump_json([*totals.values()], indent=1))
