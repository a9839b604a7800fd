"""What CSV files and workbooks share: choosing columns by their names, and the segment of a cell."""

import re
from collections.abc import Collection, Iterable, Sequence

from backtalk.errors import InputError
from backtalk.translation.documents.document import Segment

# Shops keep product descriptions as HTML in a cell.
_HTML = re.compile(r"(?i)</(?:p|div|span|a|b|i|u|em|strong|li|ul|ol|td|h[1-6])>|<br\s*/?>|<(?:p|li)>")


def fold(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").casefold().split())


def count_named(header: Iterable[str], columns: Sequence[str]) -> int:
    return len(set(map(fold, header)).intersection(map(fold, columns)))


def require_columns(name: str, columns: Sequence[str], header: Collection[str]) -> None:
    """Raise InputError unless columns are named, and the header has them all."""
    listed = (
        f"Its columns are {', '.join(dict.fromkeys(filter(None, header)))[:300]}." if any(header) else "It is empty."
    )
    if not columns:
        raise InputError(f"{name} is a table. Name each column to translate with --column. {listed}")
    for column in columns:
        if not column.strip() or not count_named(header, [column]):
            raise InputError(f"{name} has no column `{column}`. {listed}")


def cell_segment(text: str, place: str) -> Segment:
    return Segment(text, place, html=_HTML.search(text) is not None)
