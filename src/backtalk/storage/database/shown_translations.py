"""The log of the translations that the server has shown to users."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, delete, insert, select

from backtalk.storage.database.schema import shown
from backtalk.text.source_keys import source_key


@dataclass(frozen=True)
class LoggedTranslation:
    """A logged translation. `moment` is a Unix time. `log_prob` is None unless the translation was sampled.

    `warnings` has the translation's warnings, one on each line. `may_retry` says whether bad feedback can change it.
    """

    id: str
    moment: float
    source: str
    translation: str
    version: int
    log_prob: float | None
    warnings: str = ""
    html: bool = False
    may_retry: bool = False


_SELECT = select(*(shown.c[field.name] for field in fields(LoggedTranslation)))


def add_shown(connection: Connection, entries: Sequence[LoggedTranslation]) -> None:
    if entries:
        connection.execute(insert(shown), [asdict(each) | {"source_key": source_key(each.source)} for each in entries])


def find_shown(connection: Connection, ids: Sequence[str]) -> dict[str, LoggedTranslation]:
    return (
        {row.id: LoggedTranslation(*row) for row in connection.execute(_SELECT.where(shown.c.id.in_(ids)))}
        if ids
        else {}
    )


def last_shown(connection: Connection, source: str) -> LoggedTranslation | None:
    query = _SELECT.where(shown.c.source_key == source_key(source), shown.c.source == source)
    row = connection.execute(query.order_by(shown.c.moment.desc()).limit(1)).first()
    return None if row is None else LoggedTranslation(*row)


def shown_translations(connection: Connection, source: str) -> set[str]:
    """Return every logged translation of a source, without leading and trailing space."""
    query = select(shown.c.translation).where(shown.c.source_key == source_key(source), shown.c.source == source)
    return {text.strip() for text in connection.scalars(query.distinct())}


def recent_shown(connection: Connection, limit: int) -> list[LoggedTranslation]:
    """Return the latest logged translations, newest first."""
    return [LoggedTranslation(*row) for row in connection.execute(_SELECT.order_by(shown.c.moment.desc()).limit(limit))]


def forget_shown(connection: Connection, before: float) -> int:
    return connection.execute(delete(shown).where(shown.c.moment < before)).rowcount
