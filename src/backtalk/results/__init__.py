"""What the Python API returns. `--json` prints the same fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Verdict = Literal["better", "worse", "inconclusive"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class ImportResult:
    """`number` names the import for `retract`, and is None if it added nothing. `problems` lists the skipped.

    After a dry run the counts are what would be, and `first` has each file's first records by their place.
    """

    number: int | None
    imported: int
    duplicates: int
    skipped: int
    problems: list[str]
    first: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class RetractResult:
    """`changed` records were set aside or restored; `still_retracted` stay aside by another retraction."""

    changed: int
    still_retracted: int = 0


@dataclass(frozen=True)
class ImportInfo:
    number: int
    name: str
    time: str
    records: int
    retracted: int


@dataclass(frozen=True)
class Status:
    """`records` and `kinds` leave out retracted records. `parts` counts sources.

    Attributes:
        awaiting_approval: how many visitors' records wait for `approve` or `reject`.
        damage: a sentence for each stored model that is damaged or missing.
    """

    model: str
    source_language: str
    target_language: str
    records: int
    retracted: int
    kinds: dict[str, int]
    imports: list[ImportInfo]
    parts: dict[str, int]
    current: int
    paused: bool
    next_step: str
    awaiting_approval: int = 0
    damage: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class VersionInfo:
    version: int
    current: bool
    base_model: str
    parent: int | None = None
    method: str | None = None
    created: str | None = None
    records: int = 0
    verdict: Verdict | None = None
    path: Path | None = None
    simulated: bool = False


@dataclass(frozen=True)
class Switch:
    """A change of the current version."""

    current: int
    previous: int
    paused: bool


@dataclass(frozen=True)
class Contrast:
    """Another version's score on the same lines, and the paired test of the difference from it."""

    value: float
    interval: Interval
    difference: float
    difference_interval: Interval
    p: float


@dataclass(frozen=True)
class Score:
    """Intervals are 95% bootstrap intervals."""

    metric: str
    signature: str
    higher_is_better: bool
    value: float
    interval: Interval
    against: Contrast | None = None


@dataclass(frozen=True)
class Evaluation:
    """`trained_on` counts the file's sources that are in the project's train part."""

    version: int
    against: int | None
    sources: int
    scores: dict[str, Score]
    length_ratio: float
    trained_on: int


@dataclass(frozen=True)
class Guard:
    """One check for harm, with its measure for the candidate and for the version that it is held against."""

    name: str
    candidate: float
    baseline: float
    objects: bool
    detail: str


@dataclass(frozen=True)
class LessonSummary:
    """What one method took from one kind of feedback. `examples` counts sentences, or lines if it needs them whole."""

    kind: str
    method: str
    why: str
    records: int
    learned: int
    examples: int


@dataclass(frozen=True)
class Choices:
    """On how many sources people preferred the candidate, the other version, or neither; and the sign test's p."""

    won: int
    lost: int
    tied: int
    p: float

    @property
    def sources(self) -> int:
        return self.won + self.lost + self.tied


@dataclass(frozen=True)
class Indication:
    """A measure from weak feedback, for the candidate and the version that it is held against. Higher is better.

    Attributes:
        effective_size: for an off-policy estimate, how many equally weighted ratings it is worth.
    """

    name: str
    sources: int
    value: float
    interval: Interval
    against: float
    difference_interval: Interval
    effective_size: float | None = None


@dataclass(frozen=True)
class Controls:
    """What the same training gives without the feedback's information.

    Attributes:
        against: the candidate's chrF against that of the `start`, and of the controls `shuffled` and `none`
            if they had anything to train on.
        share: how much of the gain over the start is left over the best of them; None if there was no gain.
        credited: the candidate beats them all by the margin, and beyond chance.
    """

    against: dict[str, Contrast]
    share: float | None
    credited: bool


@dataclass(frozen=True)
class Judgement:
    """The verdict on a version, from `learn` or `judge`.

    Attributes:
        reasons: what decided the verdict.
        notes: what else to know when reading it.
        against: the version that it was compared with.
        judged: the number of sources with references that it was scored on.
        keep: scores on the general test set, against version 0.
        choices: people's choices between the two versions, if there are any.
        indirect: what held-out weak feedback suggests. It does not count towards the verdict.
        controls: as measured when the version was trained, if that was asked for.
        sheet: a table of both versions' translations for people to choose between, if that could decide.
        set_aside: how many records were left out of training, by reason.
        unwritable: how often each character came up that the model has no token for.
        learned: how many records it learned from; `learned_anonymous` of them are visitors'.
    """

    version: int
    method: str
    verdict: Verdict
    promoted: bool
    reasons: list[str]
    notes: list[str]
    against: int
    judged: int
    scores: dict[str, Score]
    keep: dict[str, Score]
    guards: list[Guard]
    lessons: list[LessonSummary]
    set_aside: dict[str, int]
    unwritable: dict[str, int]
    report: Path
    choices: Choices | None
    indirect: list[Indication]
    controls: Controls | None
    sheet: Path | None
    learned: int = 0
    learned_anonymous: int = 0


@dataclass(frozen=True)
class Probe:
    """Mean estimated rewards of good translations before and after damage, and the share that it lowered."""

    name: str
    lines: int
    before: float
    after: float
    noticed: float
    passed: bool


@dataclass(frozen=True)
class EstimatorResult:
    """A reward estimator, measured on `tested` judgements that it was neither fitted to nor stopped on.

    Attributes:
        fitted: how many rated translations and compared pairs it was fitted to.
        simulated: how many more were simulated from auxiliary references.
        set_aside: how many records the audit's filters left out, by reason.
        warnings: why not to trust it, if there is a reason.
    """

    estimator: int
    network: str
    fitted: int
    simulated: int
    tested: int
    measures: dict[str, float]
    probes: list[Probe]
    set_aside: dict[str, int]
    warnings: list[str]
    report: Path
