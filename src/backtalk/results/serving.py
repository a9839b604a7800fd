"""Keys, campaigns, what becomes of records, and housekeeping."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Right = Literal["translate", "annotate", "admin"]
State = Literal["waiting", "learned", "set aside", "held out", "retracted"]


@dataclass(frozen=True)
class KeyInfo:
    """`key` is the secret itself, which is known only when the key is made."""

    name: str
    rights: list[Right]
    created: str
    key: str | None = None


@dataclass(frozen=True)
class Fate:
    """What the newest version that saw a record did with it.

    Attributes:
        version: that version; None if the record is waiting or retracted.
        learned_in: every version that learned from it.
        in_use: the current version is one of those.
        moderation: for a record with a visitor's text: `pending`, `approved` or `rejected`.
    """

    id: str | None
    kinds: list[str]
    origin: str
    state: State
    reason: str
    version: int | None
    learned_in: list[int]
    in_use: bool
    moderation: Literal["pending", "approved", "rejected"] | None = None


@dataclass(frozen=True)
class ReviewItem:
    """Texts that a reviewer should look at. `ids` are those of the waiting records that have exactly these texts."""

    source: str
    translation: str | None
    correction: str | None
    other: str | None
    query: str | None
    query_translation: str | None
    reasons: list[str]
    ids: list[str]


@dataclass(frozen=True)
class Review:
    """`awaiting_approval` counts all records that wait, listed or not."""

    items: list[ReviewItem]
    awaiting_approval: int


@dataclass(frozen=True)
class Decided:
    """`changed` records got the decision. `versions` have learned from one of them already."""

    decision: Literal["approved", "rejected"]
    changed: int
    versions: list[int]


@dataclass(frozen=True)
class Erased:
    """What `erase` deleted, or with `dry_run` would delete.

    Attributes:
        erased: the number of records.
        other_rows: the number of shown translations, campaign tasks, test lines and other rows that held the data.
        versions: those whose weights learned from the records; `estimators`, `markers` and `correctors` likewise.
        warnings: where the data may still be, and what to do about it.
    """

    erased: int
    other_rows: int
    versions: list[int]
    estimators: list[int]
    markers: list[int]
    correctors: list[int]
    warnings: list[str]
    dry_run: bool


@dataclass(frozen=True)
class AnnotatorProgress:
    name: str
    tasks: int
    done: int
    seconds: float
    survey: dict[str, str] | None


@dataclass(frozen=True)
class Spending:
    """What a live campaign's answers have cost, in `actions` (keystrokes and clicks) or in `seconds`."""

    spent: float
    budget: float | None
    effort: str


@dataclass(frozen=True)
class CampaignInfo:
    """`versions` are those whose translations it shows. `closed` is a time, or None while it is open."""

    name: str
    mode: str
    versions: list[int]
    created: str
    closed: str | None
    tasks: int
    done: int
    annotators: list[AnnotatorProgress]
    spending: Spending | None = None


@dataclass(frozen=True)
class Link:
    annotator: str
    url: str


@dataclass(frozen=True)
class Backup:
    path: Path
    records: int
    versions: list[int]


@dataclass(frozen=True)
class Pruned:
    """What was removed, or with `dry_run` would be. `run` is the checkpoint of an unfinished `learn`."""

    versions: list[int]
    estimators: list[int]
    run: bool
    bytes: int
    markers: list[int]
    correctors: list[int]
