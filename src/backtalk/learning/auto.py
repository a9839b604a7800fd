"""Choosing which method learns from which kind of feedback, and in which round of training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from backtalk.errors import InputError
from backtalk.feedback.aggregation import rate_translations
from backtalk.feedback.comparisons import with_inferred_choices
from backtalk.feedback.queries import query_defect
from backtalk.feedback.record import Kind, Record
from backtalk.feedback.teachers import Reward
from backtalk.learning.methods.revise import Revise
from backtalk.learning.methods.self_training import SelfTraining
from backtalk.learning.registry import METHODS, ONLINE_METHODS
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.settings import LearnSettings
from backtalk.text.defects import find_defect

# The method that `auto` uses for each kind of feedback. The most informative kind comes first.
AUTO: dict[Kind, str] = {
    "correction": "mle",
    "marking": "unlikelihood",
    "rating": "filtered",
    "preference": "cpo",
    "query": "filtered",
}
_WEAK_FIELDS: dict[Kind, str] = {"marking": "errors", "rating": "rating", "preference": "preferred", "query": "query"}
_ALL_EQUAL = "all ratings are equal, so they do not tell good translations from bad"

AllMethodData = list[MethodData[Any]]


@dataclass(frozen=True)
class MethodPlan:
    """The methods of one run. `name` is `auto` or a method's name.

    `reward` is the estimator or the user's reward function, if the run has either.
    """

    name: str
    settings: LearnSettings
    language: str
    reward: Reward | None = None

    def methods(self) -> dict[Kind, Method[Any, Any]]:
        """Return a new method for each kind of feedback that the run learns from."""
        if self.name in ONLINE_METHODS and self.name not in METHODS:
            raise InputError(f"The method {self.name} learns online. Use `backtalk simulate` or `backtalk campaign`.")
        if self.name != "auto" and self.name not in METHODS:
            raise InputError(f"There is no method {self.name}. Choose from auto, {', '.join(METHODS)}.")
        names = AUTO if self.name == "auto" else dict.fromkeys(AUTO, self.name)
        methods = {kind: METHODS[name](self.settings, self.language, self.reward) for kind, name in names.items()}
        return {kind: method for kind, method in methods.items() if kind in method.kinds}

    def select_data(self, feedback: Feedback) -> AllMethodData:
        """Let each method select its data. A correction without defects overrides weaker feedback on its source."""
        feedback = with_inferred_choices(feedback) if self.name in ("auto", "cpo", "dpo") else feedback
        selected: AllMethodData = []
        usable: dict[Kind, Feedback] = {}
        corrected: set[str] = set()
        for kind, method in self.methods().items():
            if of_kind := {number: record for number, record in feedback.items() if kind in record.kinds}:
                reasons = self._reasons_to_set_aside(kind, of_kind, corrected)
                usable[kind] = {number: record for number, record in of_kind.items() if number not in reasons}
                selected.append(method.select(kind, usable[kind]))
                selected[-1].set_aside |= reasons
                if kind == "correction":
                    corrected = self._corrected_sources(feedback, usable[kind].keys() - selected[-1].set_aside.keys())
        if self.name != "auto":
            return selected
        _prefer_markings(selected)
        if any(data.targets for data in selected) and (weak := _to_revise(usable)):
            for data in selected:
                data.rounds = (0, 1) if data.kind == "correction" else (0,)
            selected.append(replace(Revise(self.settings, self.language).select("query", weak), rounds=(1,)))
        return selected

    def without_feedback(self, feedback: Feedback) -> AllMethodData:
        """Return the data of the control run, in which the model trains on its translations of the same sources."""
        sources = {number: Record(source=record.source) for number, record in feedback.items()}
        return [SelfTraining(self.settings, self.language).select("rating", sources)]

    def _corrected_sources(self, feedback: Feedback, used: set[int]) -> set[str]:
        """Return the sources that have weaker feedback and, among the `used` records, a correction without defects."""
        weak = {record.source for record in feedback.values() if record.kinds != ("correction",)}
        texts = ((feedback[n].source, feedback[n].correction) for n in used if feedback[n].source in weak)
        return {source for source, text in texts if text and not find_defect(source, text, self.language)}

    def _reasons_to_set_aside(self, kind: Kind, feedback: Feedback, corrected: set[str]) -> dict[int, str]:
        rest = {number: record for number, record in feedback.items() if record.source not in corrected}
        reasons = {number: "has a correction, which says more" for number in feedback if number not in rest}
        if kind == "query" and self.settings.filter_queries:
            reasons |= {number: reason for number, record in rest.items() if (reason := query_defect(record))}
        if kind == "rating" and self.name != SelfTraining.name and self.settings.reward in (None, "estimator"):
            rewards = {rated.reward for rated in rate_translations(feedback, self.settings.normalise_ratings)}
            reasons |= dict.fromkeys(rest if len(rewards) == 1 else (), _ALL_EQUAL)
        return reasons


def _prefer_markings(selected: AllMethodData) -> None:
    """Set aside the ratings and queries of translations with marked errors, which would reinforce those errors."""
    marked = {(t.source, t.text) for data in selected if data.kind == "marking" for t in data.targets if t.errors}
    for data in (data for data in selected if data.kind in ("rating", "query")):
        known = [target for target in data.targets if (target.source, target.text) in marked]
        data.set_aside |= {number: "has markings, which say more" for target in known for number in target.records}
        data.targets = [target for target in data.targets if (target.source, target.text) not in marked]


def _to_revise(usable: Mapping[Kind, Feedback]) -> Feedback:
    """Return the weak feedback on the sources that have a query.

    Any kind of feedback that was set aside is removed from the records.
    """
    queried = {record.source for record in usable.get("query", {}).values()}
    weak = (each for kind in _WEAK_FIELDS for each in usable.get(kind, {}).items())
    records = {number: record for number, record in weak if record.source in queried}
    return {
        number: record.model_copy(
            update={name: None for kind, name in _WEAK_FIELDS.items() if number not in usable.get(kind, ())}
        )
        for number, record in records.items()
    }
