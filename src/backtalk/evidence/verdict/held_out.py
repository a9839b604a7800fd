"""The held-out sources and references on which checkpoints are selected and versions are judged."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from backtalk.feedback.record import Record
from backtalk.feedback.visitors import is_trusted_correction
from backtalk.storage.database.parts import MAX_SELECTED, Part
from backtalk.text.defects import find_defect
from backtalk.text.source_keys import source_key

References = dict[str, list[str]]
"""The references of each source. A source without references is used only by the guards."""

# With fewer documents, no test over documents could reach a small p.
MIN_DOCUMENTS = 10


@dataclass(frozen=True)
class HeldOutData:
    """The select part, the judge part and the keep set. In the two parts, each normalised source occurs once.

    Attributes:
        post_edited: the number of judged sources with a reference that is a post-edit of a model's output.
        trained: the number of lines left out because they, or all of their sentences, are in the train part.
        documents: the `document_key` of each source of the judge part that has one.
    """

    select: References = field(default_factory=dict)
    judge: References = field(default_factory=dict)
    keep: References = field(default_factory=dict)
    post_edited: int = 0
    trained: int = 0
    documents: dict[str, str] = field(default_factory=dict)

    def groups(self, sources: Sequence[str]) -> list[int] | None:
        """Number the sources' documents, or return None if there are too few. A source without one counts as one."""
        numbers: dict[tuple[bool, str], int] = {}
        names = ((source in self.documents, self.documents.get(source, source)) for source in sources)
        groups = [numbers.setdefault(name, len(numbers)) for name in names]
        return groups if len(numbers) >= MIN_DOCUMENTS else None

    @property
    def judged(self) -> list[str]:
        return [source for source, references in self.judge.items() if references]

    @property
    def sources(self) -> list[str]:
        """All sources that a version must translate in order to be judged."""
        return list(self.judge | self.keep)


def document_key(name: str) -> str:
    """Return a hash of a document's name, which can be stored although the name may be personal."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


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
    dev_documents: Mapping[str, str] | None = None,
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
    named = {source_key(each.source): document_key(each.document) for each in reversed(held_out) if each.document}
    named |= {source_key(source): document for source, document in (dev_documents or {}).items()}
    documents = {source: named[key] for source in judge if (key := source_key(source)) in named}
    edited = len(post_edited & judge.keys())
    return HeldOutData(dict(select[:MAX_SELECTED]), judge, general, edited, trained, documents)
