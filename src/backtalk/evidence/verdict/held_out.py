"""The held-out sources and references on which checkpoints are selected and versions are judged."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from rapidfuzz import fuzz, process

from backtalk.feedback.record import Record
from backtalk.feedback.visitors import is_trusted_correction
from backtalk.storage.database.parts import MAX_SELECTED, Part
from backtalk.text.defects import find_defect
from backtalk.text.source_keys import normalise, source_key

References = dict[str, list[str]]
"""The references of each source. A source without references is used only by the guards."""

_NEAR_COPY = 90


@dataclass(frozen=True)
class HeldOutData:
    """The select part, the judge part and the keep set. In the two parts, each normalised source occurs once.

    Attributes:
        post_edited: the number of judged sources with a reference that is a post-edit of a model's output.
        trained: the number of lines left out because they, or all of their sentences, are in the train part.
    """

    select: References = field(default_factory=dict)
    judge: References = field(default_factory=dict)
    keep: References = field(default_factory=dict)
    post_edited: int = 0
    trained: int = 0

    @property
    def judged(self) -> list[str]:
        return [source for source, references in self.judge.items() if references]

    @property
    def sources(self) -> list[str]:
        """All sources that a version must translate in order to be judged."""
        return list(self.judge | self.keep)


def trusted_reference(record: Record, language: str) -> str | None:
    """Return the record's correction if it is trusted and has no defect, so that it can serve as a reference."""
    if record.correction is None or not is_trusted_correction(record):
        return None
    return None if find_defect(record.source, record.correction, language) else record.correction


def gather_held_out(
    parts: Mapping[str, Part],
    feedback: Iterable[Record],
    dev: Iterable[tuple[str, str]],
    keep: Iterable[tuple[str, str]],
    language: str,
    is_known: Callable[[str], bool] = lambda source: False,
) -> HeldOutData:
    """Sort the test sets and the held-out feedback into their parts.

    Sources without a part are left out, and so are judge sources for which `is_known` says that they were trained on.
    """
    dev, keep = list(dev), list(keep)
    held: dict[Part, References] = {"select": {}, "judge": {}}
    first_variant: dict[str, str] = {}

    def add(source: str, reference: str | None) -> bool:
        key = source_key(source)
        if parts.get(key) not in held or first_variant.setdefault(key, source) != source:
            return False
        references = held[parts[key]].setdefault(source, [])
        if reference is not None and reference not in references:
            references.append(reference)
        return parts[key] == "judge"

    for source, reference in dev:
        add(source, reference)
    held_out = [record for record in feedback if parts.get(source_key(record.source)) in held]
    post_edited = set()
    for record in held_out:
        correction = trusted_reference(record, language)
        if correction is not None and add(record.source, correction) and record.translation is not None:
            post_edited.add(record.source)
    for record in held_out:
        add(record.source, None)
    general: References = {}
    for source, reference in keep:
        if parts.get(source_key(source)) != "train":
            general.setdefault(source, []).append(reference)
    select = [(source, references) for source, references in held["select"].items() if references]
    trained = sum(parts.get(source_key(source)) == "train" for source, _ in dev + keep)
    judge = {source: references for source, references in held["judge"].items() if not is_known(source)}
    trained += len(held["judge"]) - len(judge)
    return HeldOutData(dict(select[:MAX_SELECTED]), judge, general, len(post_edited & judge.keys()), trained)


def near_copies(judged: Iterable[str], trained: Iterable[str]) -> list[tuple[str, str]]:
    """Return the pairs of a judged source and a training source that are at least 90% similar."""
    originals = {normalise(source): source for source in trained}
    choices = list(originals)
    matches = (
        (source, process.extractOne(normalise(source), choices, scorer=fuzz.ratio, score_cutoff=_NEAR_COPY))
        for source in judged
    )
    return [(source, originals[match[0]]) for source, match in matches if match]
