"""`Project.keys`, which manages the API keys."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from backtalk.results.serving import KeyInfo, Right
from backtalk.settings import Label, Section
from backtalk.storage.database import keys
from backtalk.workflows.workspace import Workspace


class _NewKey(Section):
    name: Label
    rights: Annotated[list[Right], Field(min_length=1)]


class Keys:
    """The API keys of the project's servers. A running server sees a change within a second."""

    def __init__(self, workspace: Workspace):
        self._database = workspace.database

    def add(self, name: str, *, rights: Collection[str]) -> KeyInfo:
        """Create a key with any of the rights `translate`, `annotate` and `admin`. The secret is returned only now."""
        unique_rights = [rights] if isinstance(rights, str) else list(dict.fromkeys(rights))
        new = _NewKey.parse({"name": name, "rights": unique_rights}, "The new key")
        with self._database.writing() as connection:
            return keys.add_key(connection, new.name, new.rights)

    def list(self) -> list[KeyInfo]:
        with self._database.reading() as connection:
            return list(keys.load_keys(connection).values())

    def remove(self, name: str) -> KeyInfo:
        with self._database.writing() as connection:
            return keys.remove_key(connection, name)
