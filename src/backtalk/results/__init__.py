"""The results that the Python API returns. `--json` prints the same fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Verdict = Literal["better", "worse", "inconclusive"]
TrialState = Literal["running", "better", "worse", "stopped"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class ImportResult:
    """The result of an import. After a dry run, the counts say what a real import would do.

    Attributes:
        number: identifies the import for `retract`. It is None if nothing was added.
        problems: describes the records that were skipped.
        first: after a dry run, the first records of each file, by their position in the file.
    """

    number: int | None
    imported: int
    duplicates: int
    skipped: int
    problems: list[str]
    first: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class RetractResult:
    """`changed` records were retracted or restored. `still_retracted` records fall under another retraction."""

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
class Usage:
    """What has been asked of an outside engine. `requests` includes the `failures`, and no cached answers.

    `characters` counts the sentences that were answered. The tokens are those that the service reported.
    """

    engine: str
    model: str
    requests: int = 0
    failures: int = 0
    characters: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Status:
    """The state of a project. `records` and `kinds` leave out retracted records. `parts` counts sources.

    Attributes:
        awaiting_approval: how many visitors' records wait for `approve` or `reject`.
        damage: a sentence for each stored model that is damaged or missing.
        engine: the engine of version 0, which is `local` for a model with weights.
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
    engine: str = "local"
    usage: list[Usage] = field(default_factory=list)


@dataclass(frozen=True)
class VersionInfo:
    """A version of the project. `trial` is the state of its latest trial, if it has had one."""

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
    trial: TrialState | None = None
    engine: str = "local"


@dataclass(frozen=True)
class Switch:
    """A change of the current version."""

    current: int
    previous: int
    paused: bool


@dataclass(frozen=True)
class Match:
    """The remembered correction that a translation is based on.

    Attributes:
        kind: `exact` if corrections gave all of the text; `near` if they gave a part, or steered the model.
        record: the correction's id, or the hash of its content if it has none.
        score: the similarity of the two sources, from 0 to 100. Only an exact match has 100.
    """

    kind: Literal["exact", "near"]
    record: str
    score: int


@dataclass(frozen=True)
class TranslatedLine:
    """`match` is None if no correction was used. `warnings` say what may be wrong with the translation."""

    source: str
    translation: str
    match: Match | None
    warnings: list[str]


@dataclass(frozen=True)
class Contrast:
    """The score of a baseline on the same lines, and the difference from that score with its paired test."""

    value: float
    interval: Interval
    difference: float
    difference_interval: Interval
    p: float


@dataclass(frozen=True)
class Score:
    """A corpus score with its 95% bootstrap interval. `against` compares it with a baseline."""

    metric: str
    signature: str
    higher_is_better: bool
    value: float
    interval: Interval
    against: Contrast | None = None


@dataclass(frozen=True)
class Evaluation:
    """The scores of a version on a test file. `trained_on` counts the file's sources that are in the train part.

    `scores` are those of the version alone. If the project has corrections or terms, `with_memory` has the scores with
    them, each against the version alone, and `exact_matches` counts the sources that were remembered.
    """

    version: int
    against: int | None
    sources: int
    scores: dict[str, Score]
    length_ratio: float
    trained_on: int
    with_memory: dict[str, Score] = field(default_factory=dict)
    exact_matches: int = 0


@dataclass(frozen=True)
class Guard:
    """A check for one kind of harm, measured for the candidate and the baseline. If it `objects`, it is a veto."""

    name: str
    candidate: float
    baseline: float
    objects: bool
    detail: str


@dataclass(frozen=True)
class LessonSummary:
    """What a method learned from one kind of feedback. `examples` counts sentences, or lines if it needs lines."""

    kind: str
    method: str
    why: str
    records: int
    learned: int
    examples: int


@dataclass(frozen=True)
class Choices:
    """The number of sources on which people preferred the candidate, the baseline or neither.

    `p` is that of a two-sided sequential sign test, which stays valid however often it is computed.
    """

    won: int
    lost: int
    tied: int
    p: float

    @property
    def sources(self) -> int:
        return self.won + self.lost + self.tied


@dataclass(frozen=True)
class Indication:
    """A measure on held-out weak feedback: `value` for the candidate, `against` for the baseline. Higher is better.

    Attributes:
        effective_size: for an off-policy estimate, the effective sample size of the weighted ratings.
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
    """The comparison of a candidate with control runs, which were trained without informative feedback.

    Attributes:
        against: the candidate's chrF compared with that of the starting model (`start`) and of the controls `shuffled`
            and `none`. Each control is the better of two seeds. A control that had nothing to train on is missing.
        share: the gain over the best of these, divided by the gain over the start. None if there was no gain.
        credited: whether the candidate beats all of them significantly, by at least the margin, and by more than
            twice the `spread`.
        spread: the largest difference in chrF between the seeds of one control. None if one seed was trained.
    """

    against: dict[str, Contrast]
    share: float | None
    credited: bool
    spread: float | None = None


@dataclass(frozen=True)
class Judgement:
    """The verdict on a version, from `learn` or `judge`.

    Attributes:
        reasons: the sentences that explain the verdict, and what to do next.
        notes: further remarks and warnings.
        against: the version that this version was compared with.
        judged: the number of sources with references that this version was scored on.
        alone: the scores without the memory and the glossary, if the project has either. `scores` are with them.
        without_near_copies: the scores on the judged sources that are no near copies of training sources, if some are.
        keep: the scores on the keep set (a general test set), compared with version 0.
        choices: people's choices between the two versions, if there are any.
        indirect: measures on held-out weak feedback. They do not count towards the verdict.
        controls: the comparison with control runs, if the version was trained with controls.
        sheet: a file of both versions' translations of the sources without a choice yet, if those could decide.
        set_aside: how many records were left out of training, by reason.
        unwritable: how often each character occurred for which the model has no token.
        learned: the number of records that the version learned from; `learned_anonymous` of them came from visitors.
        nothing_new: `learn` found no new feedback and trained nothing, so this is the verdict on an earlier version.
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
    alone: dict[str, Score] = field(default_factory=dict)
    without_near_copies: dict[str, Score] = field(default_factory=dict)
    nothing_new: bool = False


@dataclass(frozen=True)
class Probe:
    """The mean estimated reward of good translations before and after one kind of deliberate damage.

    `noticed` is the share of the `lines` whose estimate went down.
    """

    name: str
    lines: int
    before: float
    after: float
    noticed: float
    passed: bool


@dataclass(frozen=True)
class EstimatorResult:
    """A reward estimator, measured on `tested` judgements that were used neither for training nor early stopping.

    Attributes:
        fitted: the number of rated translations and compared pairs that the estimator was trained on.
        simulated: the number of further judgements that were simulated from auxiliary references.
        set_aside: how many records the audit's filters left out, by reason.
        warnings: the reasons not to trust the estimator, if there are any.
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
