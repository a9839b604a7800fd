"""Which method learns from which feedback, and in which round."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from backtalk.errors import InputError
from backtalk.feedback.aggregation import rate_translations
from backtalk.feedback.queries import query_fault
from backtalk.feedback.record import Kind, Record
from backtalk.feedback.rewards import Reward
from backtalk.learning.methods import METHODS
from backtalk.learning.methods.revise import Revise
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.settings import LearnSettings
from backtalk.text.casing import Casing
from backtalk.text.defects import find_defect

# The most telling kind comes first.
AUTO: dict[Kind, str] = {
    "correction": "mle",
    "marking": "unlikelihood",
    "rating": "filtered",
    "preference": "cpo",
    "query": "filtered",
}
_FIELDS: dict[Kind, str] = {"marking": "errors", "rating": "rating", "preference": "preferred", "query": "query"}
_ALL_EQUAL = "all ratings are equal, so they do not tell good translations from bad"

AllMethodData = list[MethodData[Any]]


@dataclass(frozen=True)
class MethodPlan:
    """`name` is `auto` or a method's. `reward` is the estimator or the user's function, if the run has one."""

    name: str
    settings: LearnSettings
    language: str
    reward: Reward | None = None

    def methods(self) -> dict[Kind, Method[Any, Any]]:
        """Return a new method for each kind of feedback that the recipe learns from."""
        if self.name in ("er", "pr", "ce", "regulated"):
            raise InputError(f"The method {self.name} learns online. Use `backtalk simulate` or `backtalk campaign`.")
        if self.name != "auto" and self.name not in METHODS:
            raise InputError(f"There is no method {self.name}. Choose from auto, {', '.join(METHODS)}.")
        names = AUTO if self.name == "auto" else dict.fromkeys(AUTO, self.name)
        methods = {kind: METHODS[name](self.settings, self.language, self.reward) for kind, name in names.items()}
        return {kind: method for kind, method in methods.items() if kind in method.kinds}

    def lessons(self, feedback: Feedback) -> AllMethodData:
        """Give each method its feedback. A sound correction supersedes all weaker feedback on its source."""
        lessons: AllMethodData = []
        usable: dict[Kind, Feedback] = {}
        corrected: set[str] = set()
        for kind, method in self.methods().items():
            if carrying := {number: record for number, record in feedback.items() if kind in record.kinds}:
                faults = self._faults(kind, carrying, corrected)
                usable[kind] = {number: record for number, record in carrying.items() if number not in faults}
                lessons.append(method.select(kind, usable[kind]))
                lessons[-1].set_aside |= faults
                if kind == "correction":
                    corrected = self._corrected(feedback, usable[kind].keys() - lessons[-1].set_aside.keys())
        if self.name != "auto":
            return lessons
        _prefer_markings(lessons)
        share = self._lower_case(feedback)
        if any(lesson.targets for lesson in lessons) and (weak := _to_revise(usable, everything=share > 0)):
            for lesson in lessons:
                lesson.rounds = (0, 1) if lesson.kind == "correction" else (0,)
            lessons.append(self._revision(weak))
        # A correction shows how the user wants its source's case to be carried over.
        return [lesson if lesson.kind == "correction" else replace(lesson, lower_case=share) for lesson in lessons]

    def without_feedback(self, feedback: Feedback) -> AllMethodData:
        """Return what the model can teach itself from the sources alone: the control for `lessons`."""
        sources = {number: Record(source=record.source) for number, record in feedback.items()}
        share = max((lesson.lower_case for lesson in self.lessons(feedback)), default=0.0)
        lessons: AllMethodData = [METHODS["self"](self.settings, self.language).select("rating", sources)]
        if share:
            lessons.append(self._revision(sources))
        return [replace(lesson, lower_case=share) for lesson in lessons]

    def _lower_case(self, feedback: Feedback) -> float:
        share = Casing(record.source for record in feedback.values()).share
        return min(share, 0.5) if self.settings.even_case else 0.0

    def _revision(self, feedback: Feedback) -> MethodData[Any]:
        return replace(Revise(self.settings, self.language).select("query", feedback), rounds=(1,))

    def _corrected(self, feedback: Feedback, used: set[int]) -> set[str]:
        """Return the sources that have both a sound correction among the `used` records and weaker feedback."""
        weak = {record.source for record in feedback.values() if record.kinds != ("correction",)}
        texts = ((feedback[n].source, feedback[n].correction) for n in used if feedback[n].source in weak)
        return {source for source, text in texts if text and not find_defect(source, text, self.language)}

    def _faults(self, kind: Kind, feedback: Feedback, corrected: set[str]) -> dict[int, str]:
        rest = {number: record for number, record in feedback.items() if record.source not in corrected}
        faults = {number: "has a correction, which says more" for number in feedback if number not in rest}
        if kind == "query" and self.settings.filter_queries:
            faults |= {number: fault for number, record in rest.items() if (fault := query_fault(record))}
        if kind == "rating" and self.name != "self" and self.settings.reward in (None, "estimator"):
            rewards = {rated.reward for rated in rate_translations(feedback, self.settings.normalise_ratings)}
            faults |= dict.fromkeys(rest if len(rewards) == 1 else (), _ALL_EQUAL)
        return faults


def _prefer_markings(lessons: AllMethodData) -> None:
    """Do not teach a translation as right throughout when its errors are known."""
    marked = {(t.source, t.text) for lesson in lessons if lesson.kind == "marking" for t in lesson.targets if t.errors}
    for lesson in (lesson for lesson in lessons if lesson.kind in ("rating", "query")):
        known = [target for target in lesson.targets if (target.source, target.text) in marked]
        lesson.set_aside |= {number: "has markings, which say more" for target in known for number in target.records}
        lesson.targets = [target for target in lesson.targets if (target.source, target.text) not in marked]


def _to_revise(usable: Mapping[Kind, Feedback], everything: bool) -> Feedback:
    """Return the weak feedback, or that on sources with a query; each record without its kinds that were set aside."""
    queried = {record.source for record in usable.get("query", {}).values()}
    weak = (each for kind in _FIELDS for each in usable.get(kind, {}).items())
    records = {number: record for number, record in weak if everything or record.source in queried}
    return {
        number: record.model_copy(
            update={name: None for kind, name in _FIELDS.items() if number not in usable.get(kind, ())}
        )
        for number, record in records.items()
    }
