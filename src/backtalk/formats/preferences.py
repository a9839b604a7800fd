"""The layout of preference data that TRL reads: `prompt`, `chosen` and `rejected`, as texts or as conversations."""

import json
from collections.abc import Iterable
from typing import TextIO

from backtalk.feedback.record import Record
from backtalk.formats.jsonl import read
from backtalk.formats.rows import Languages

__all__ = ["read", "write"]


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write each choice that has a winner, and each correction as chosen over the translation that it corrected.

    Returns the number of records that had neither.
    """
    left_out = 0
    for record in records:
        by_winner = {"translation": [(record.translation, record.other)], "other": [(record.other, record.translation)]}
        pairs = [*by_winner.get(record.preferred or "", ()), (record.correction, record.translation)]
        pairs = [pair for pair in pairs if None not in pair and pair[0] != pair[1]]
        left_out += not pairs
        for chosen, rejected in pairs:
            row = {"prompt": record.source, "chosen": chosen, "rejected": rejected}
            stream.write(json.dumps(row, ensure_ascii=False) + "\n")
    return left_out
