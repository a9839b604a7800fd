"""The cache of outside engines' answers, so that the same question is paid for once."""

import json
import sqlite3
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from backtalk.storage.cache_database import open_cache

FILE_NAME = "answers.db"
_TABLES = "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, texts TEXT, fetched REAL, served INTEGER);"

Answer = tuple[list[str], float]
"""The translations, and the time at which they were fetched."""


@dataclass(frozen=True)
class AnswerCache:
    """A cache that cannot be read or written is passed over, since the service can still answer.

    Attributes:
        served: new answers are for a server's clients, so `forget_served` applies to them.
        may_store: says whether a translation may be written to the disk.
    """

    folder: Path
    served: bool
    may_store: Callable[[str], bool]

    def find(self, keys: Collection[str]) -> dict[str, Answer]:
        query = "SELECT key, texts, fetched FROM answers WHERE key IN (SELECT value FROM json_each(?))"
        with suppress(sqlite3.Error, OSError), open_cache(self.folder / FILE_NAME, _TABLES) as connection:
            rows = connection.execute(query, [json.dumps([*keys])])
            return {key: (json.loads(texts), fetched) for key, texts, fetched in rows}
        return {}

    def add(self, answers: Mapping[str, Answer]) -> None:
        rows = [
            (key, json.dumps(texts, ensure_ascii=False), fetched, self.served)
            for key, (texts, fetched) in answers.items()
            if all(map(self.may_store, texts))
        ]
        with suppress(sqlite3.Error, OSError), open_cache(self.folder / FILE_NAME, _TABLES) as connection, connection:
            connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)


def forget_served(folder: Path, before: float) -> None:
    """Delete the answers that a server fetched before a time."""
    if (folder / FILE_NAME).exists():
        with open_cache(folder / FILE_NAME, _TABLES) as connection, connection:
            connection.execute("DELETE FROM answers WHERE served AND fetched < ?", [before])
