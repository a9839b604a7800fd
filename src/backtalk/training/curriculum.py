"""Which method learns from which feedback, and the examples that this gives."""

import math
import random
import time

from backtalk.errors import InputError
from backtalk.feedback.record import Kind
from backtalk.models.policy import Policy
from backtalk.progress import Advance
from backtalk.results import LessonSummary
from backtalk.settings import LearnSettings
from backtalk.text.symptoms import find_defect
from backtalk.training.examples import Example, ExampleBuilder, Unusable
from backtalk.training.method import Feedback, Lesson, Method
from backtalk.training.methods import METHODS

AUTO: dict[Kind, str] = {
    "correction": "mle",
    "marking": "unlikelihood",
    "rating": "filtered",
    "preference": "filtered",
    "query": "filtered",
}
_NOT_REACHED = "was not reached in the time given, or by the chosen checkpoint"


def choose_methods(name: str, settings: LearnSettings) -> dict[Kind, Method]:
    """Return the method for each kind of feedback that `name` learns from, the most telling kind first."""
    if name == "auto":
        return {kind: METHODS[method](settings) for kind, method in AUTO.items()}
    if name not in METHODS:
        raise InputError(f"There is no method {name}. Choose from auto, {', '.join(METHODS)}.")
    return {kind: METHODS[name](settings) for kind in METHODS[name].kinds}


def plan_lessons(methods: dict[Kind, Method], feedback: Feedback, language: str) -> list[Lesson]:
    """Give each method its feedback. A sound correction supersedes all weaker feedback on its source."""
    lessons = []
    corrections: dict[str, list[str]] = {}
    for kind, method in methods.items():
        carrying = {number: record for number, record in feedback.items() if kind in record.kinds}
        superseded = {
            number: "has a correction, which says more"
            for number, record in carrying.items()
            if any(not find_defect(record.source, text, language) for text in corrections.get(record.source, ()))
        }
        if carrying:
            lesson = method.select(kind, {n: record for n, record in carrying.items() if n not in superseded})
            lesson.set_aside |= superseded
            lessons.append(lesson)
            for target in lesson.targets if kind == "correction" else ():
                corrections.setdefault(target.source, []).append(target.text)
    return lessons


class Curriculum:
    """The lessons' examples, and the reason for each record that gives none."""

    def __init__(self, policy: Policy, lessons: list[Lesson], seed: int):
        self.lessons = lessons
        self.examples: list[list[Example]] = [[] for _ in lessons]
        self.prepared = 0
        self._language = policy.target_language
        # In random order, so that those prepared in time are a fair sample.
        self._targets = [(index, target) for index, lesson in enumerate(lessons) for target in lesson.targets]
        random.Random(seed).shuffle(self._targets)
        self.builder = ExampleBuilder(policy, [target for _, target in self._targets])

    def prepare(self, advance: Advance, count: int | None = None, seconds: float | None = None) -> None:
        """Screen and tokenise the targets: all of them, the first `count`, or as many as `seconds` allow."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        targets = self._targets[:count]
        for index, target in targets:
            if time.monotonic() > deadline and any(self.examples):
                return
            try:
                # A broken translation with its errors marked is good feedback.
                if not target.errors and (defect := find_defect(target.source, target.text, self._language)):
                    raise Unusable(defect)
                self.examples[index] += self.builder(target)
            except Unusable as reason:
                self.lessons[index].set_aside |= dict.fromkeys(target.records, str(reason))
            self.prepared += 1
            advance(self.prepared / len(targets))

    def records(self) -> set[int]:
        """Return the numbers of the records that gave an example."""
        return {number for own in self.examples for example in own for number in example.records}

    def reasons(self, feedback: Feedback, learned: set[int]) -> dict[int, str]:
        """Return why each record of `feedback` that is not in `learned` was left out."""
        reasons = dict.fromkeys(feedback, "is of a kind that the method does not use")
        reasons |= {number: _NOT_REACHED for _, target in self._targets for number in target.records}
        for lesson in reversed(self.lessons):
            reasons |= lesson.set_aside
        return {number: reason for number, reason in reasons.items() if number not in learned}

    def summaries(self, learned: set[int]) -> list[LessonSummary]:
        summaries = []
        for lesson, examples in zip(self.lessons, self.examples, strict=True):
            offered = {number for target in lesson.targets for number in target.records} | lesson.set_aside.keys()
            taught = [example for example in examples if learned.intersection(example.records)]
            used = {number for example in taught for number in example.records}
            summaries.append(
                LessonSummary(lesson.kind, lesson.method.name, lesson.why, len(offered), len(used), len(taught))
            )
        return summaries
