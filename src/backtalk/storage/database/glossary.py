"""The glossary's terms. Every change also renews the value "glossary change", which running servers watch."""

from collections.abc import Collection
from typing import TYPE_CHECKING
from uuid import uuid4

from sqlalchemy import Connection, delete, insert, select

from backtalk.results.glossary import TermInfo
from backtalk.storage.database import batches
from backtalk.storage.database.keys import save_value
from backtalk.storage.database.schema import terms

if TYPE_CHECKING:
    from backtalk.text.terms import Term


def list_terms(connection: Connection) -> list[TermInfo]:
    """Return the terms sorted by source. Python sorts them, so that every database gives the same order."""
    found = (TermInfo(*row) for row in connection.execute(select(terms)))
    return sorted(found, key=lambda term: (term.source.casefold(), term.source))


def load_terms(connection: Connection) -> list["Term"]:
    """Return the terms in the form that `Glossary` takes."""
    from backtalk.text.terms import Term

    return [Term(term.source, term.target, term.keep) for term in list_terms(connection)]


def change_terms(connection: Connection, removed: Collection[TermInfo], added: Collection[TermInfo] = ()) -> None:
    for batch in batches(term.source for term in removed):
        connection.execute(delete(terms).where(terms.c.source.in_(batch)))
    if added:
        connection.execute(insert(terms), [vars(term) for term in added])
    if removed or added:
        save_value(connection, "glossary change", uuid4().hex)
