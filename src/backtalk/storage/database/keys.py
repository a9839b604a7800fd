"""API keys, which are stored only as digests, and project-wide values."""

import hashlib
import secrets
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select

from backtalk.errors import InputError
from backtalk.results.serving import KeyInfo, Right
from backtalk.storage.database import now
from backtalk.storage.database.schema import keys, project_state

Name = Literal[
    "secret",
    "had keys",
    "last write check",
    "last change",
    "last erasure",
    "glossary change",
    "trust in near matches",
    "idle run",
]
# The server runs this for every request, and building a query takes longer than running it.
_VALUE = select(project_state.c.value).where(project_state.c.name == bindparam("name"))


def load_value(connection: Connection, name: Name) -> str | None:
    value: str | None = connection.scalar(_VALUE, {"name": name})
    return value


def save_value(connection: Connection, name: Name, value: str) -> None:
    connection.execute(delete(project_state).where(project_state.c.name == name))
    connection.execute(insert(project_state).values(name=name, value=value))


def note_change(connection: Connection) -> None:
    """Tell every running translation memory that a record was retracted, restored, decided on or erased."""
    save_value(connection, "last change", secrets.token_hex(16))


def new_secret() -> str:
    return f"bt_{secrets.token_urlsafe(24)}"


def digest(secret: str) -> str:
    """Return the SHA-256 of a secret. A secret has 192 random bits, so a slow password hash is not needed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def load_keys(connection: Connection) -> dict[str, KeyInfo]:
    """Return the keys by their digests."""
    rows = connection.execute(select(keys).order_by(keys.c.name))
    return {row.digest: KeyInfo(row.name, row.rights.split(), row.created) for row in rows}


def add_key(connection: Connection, name: str, rights: list[Right]) -> KeyInfo:
    if any(key.name == name for key in load_keys(connection).values()):
        raise InputError(f"There is a key named {name} already. Choose another name, or remove that one.")
    secret, created = new_secret(), now()
    connection.execute(insert(keys).values(name=name, digest=digest(secret), rights=" ".join(rights), created=created))
    save_value(connection, "had keys", "yes")
    return KeyInfo(name, rights, created, secret)


def has_had_keys(connection: Connection) -> bool:
    return load_value(connection, "had keys") is not None


def remove_key(connection: Connection, name: str) -> KeyInfo:
    key = next((key for key in load_keys(connection).values() if key.name == name), None)
    if key is None:
        raise InputError(f"There is no key named {name}. `backtalk key list` shows them.")
    connection.execute(delete(keys).where(keys.c.name == name))
    return key
