"""Teachers that answer at once, from simulated raters or from a reward."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache

from backtalk.feedback.record import Record
from backtalk.feedback.teachers import Question, Reply, Teacher
from backtalk.learning.simulation.bandit_task import BanditTask
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings


class ImmediateTeacher(ABC):
    """A teacher whose replies are ready as soon as it is asked."""

    def __init__(self) -> None:
        self._ready: list[Reply] = []

    @abstractmethod
    def answer(self, questions: Sequence[Question]) -> list[Record]: ...

    def ask(self, questions: Sequence[Question]) -> None:
        self._ready += map(Reply, questions, self.answer(questions) if questions else [])

    def replies(self) -> list[Reply]:
        ready, self._ready = self._ready, []
        return ready


class RaterTeacher(ImmediateTeacher):
    """Has one simulated rater answer each question."""

    def __init__(self, references: Mapping[str, str], settings: RaterSettings, language: str, seed: int):
        super().__init__()
        self._references = references
        self._raters = cache(lambda action: SimulatedRaters(action, settings, language, seed))

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        all_shown = (
            (q.action, ShownTranslation(q.source, q.translation, self._references[q.source], q.other, q.log_prob))
            for q in questions
        )
        return [self._raters(action).ask(shown)[0] for action, shown in all_shown]


class RewardTeacher(ImmediateTeacher):
    """Gives scores and preferences according to a reward. Each answer costs one click."""

    def __init__(self, task: BanditTask):
        super().__init__()
        self._task = task

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        shown = [(q.source, text) for q in questions for text in (q.translation, q.other) if text is not None]
        rewards, records = dict(zip(shown, self._task.rewards(shown), strict=True)), []
        for question in questions:
            reward = rewards[question.source, question.translation]
            if question.other is None:
                rating = min(1.0, max(0.0, reward))
                fields: dict[str, object] = {"rating": rating, "scale": (0, 1), "extra": {"reward": reward}}
            else:
                margin = reward - rewards[question.source, question.other]
                fields = {"preferred": "translation" if margin > 0 else "other" if margin else "tie"}
            asked = question.model_dump(include={"source", "translation", "other", "log_prob"})
            records.append(Record.model_validate({**asked, **fields, "origin": "simulated", "clicks": 1}))
        return records


class TeacherRouter:
    """Passes each question on to the teacher for its action, or else to the `default` teacher."""

    def __init__(self, default: Teacher, by_action: Mapping[str, Teacher]):
        self._default, self._by_action = default, by_action
        self._all = list(dict.fromkeys([default, *by_action.values()]))

    def ask(self, questions: Sequence[Question]) -> None:
        for teacher in self._all:
            teacher.ask([each for each in questions if self._by_action.get(each.action, self._default) is teacher])

    def replies(self) -> list[Reply]:
        return [reply for teacher in self._all for reply in teacher.replies()]
