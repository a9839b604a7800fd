"""The results about API keys, the status and moderation of records, campaigns, backups and pruning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Right = Literal["translate", "annotate", "admin"]
State = Literal["waiting", "learned", "set aside", "held out", "retracted"]


@dataclass(frozen=True)
class KeyInfo:
    """An API key. `key` is the secret, which is available only when the key is created."""

    name: str
    rights: list[Right]
    created: str
    key: str | None = None


@dataclass(frozen=True)
class Fate:
    """The status of a record: what the newest version that saw the record did with it.

    Attributes:
        version: that newest version, or None if the record is waiting or retracted.
        learned_in: every version that learned from the record.
        in_use: whether the current version learned from the record.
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
class Suggestion:
    """Texts that visitors sent. `ids` lists the waiting records that have exactly these texts."""

    source: str
    translation: str | None
    correction: str | None
    other: str | None
    query: str | None
    query_translation: str | None
    reasons: list[str]
    ids: list[str]


@dataclass(frozen=True)
class ReviewItem:
    """A line that a reviewer should look at, with the translation that is served for it.

    `suggestions` are the visitors' texts that wait for this line. `correction`, `other`, `query`, `query_translation`
    and `ids` are those of the first suggestion.
    """

    source: str
    translation: str | None
    correction: str | None
    other: str | None
    query: str | None
    query_translation: str | None
    reasons: list[str]
    ids: list[str]
    suggestions: list[Suggestion]


@dataclass(frozen=True)
class Review:
    """Lines to review. `awaiting_approval` counts all waiting records, including those that are not listed."""

    items: list[ReviewItem]
    awaiting_approval: int


@dataclass(frozen=True)
class Decided:
    """How many records `approve` or `reject` changed, and the versions that have already learned from any of them."""

    decision: Literal["approved", "rejected"]
    changed: int
    versions: list[int]


@dataclass(frozen=True)
class Erased:
    """What `erase` deleted, or with `dry_run` would delete.

    Attributes:
        erased: the number of records.
        other_rows: the number of shown translations, campaign tasks, test lines and other rows that held the data.
        versions: the versions that learned from the records. `estimators`, `markers` and `correctors` are analogous.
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
    """A campaign, which shows translations by `versions`. `closed` is the closing time, or None while open."""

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
    """What `prune` removed, or would remove in a dry run. `run` means the checkpoint of an unfinished `learn`."""

    versions: list[int]
    estimators: list[int]
    run: bool
    bytes: int
    markers: list[int]
    correctors: list[int]
