"""Teachers that answer at once: simulated raters, and rewards."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache

from backtalk.feedback.record import Record
from backtalk.feedback.teachers import Question, Reply, Teacher
from backtalk.learning.simulation.bandit_task import BanditTask
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings


class ImmediateTeacher(ABC):
    """A teacher whose replies are there as soon as it is asked."""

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
    """Simulated raters, of whom one answers each question."""

    def __init__(self, references: Mapping[str, str], settings: RaterSettings, language: str, seed: int):
        super().__init__()
        self._references = references
        self._panel = cache(lambda action: SimulatedRaters(action, settings, language, seed))

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        showings = (
            (q.action, ShownTranslation(q.source, q.translation, self._references[q.source], q.other, q.log_prob))
            for q in questions
        )
        return [self._panel(action).ask(showing)[0] for action, showing in showings]


class RewardTeacher(ImmediateTeacher):
    """Answers scores and choices by a reward, each at the cost of one click."""

    def __init__(self, contest: BanditTask):
        super().__init__()
        self._contest = contest

    def answer(self, questions: Sequence[Question]) -> list[Record]:
        shown = [(q.source, text) for q in questions for text in (q.translation, q.other) if text is not None]
        rewards, records = dict(zip(shown, self._contest.rewards(shown), strict=True)), []
        for question in questions:
            reward = rewards[question.source, question.translation]
            if question.other is None:
                said: dict[str, object] = {
                    "rating": min(1.0, max(0.0, reward)),
                    "scale": (0, 1),
                    "extra": {"reward": reward},
                }
            else:
                lead = reward - rewards[question.source, question.other]
                said = {"preferred": "translation" if lead > 0 else "other" if lead else "tie"}
            asked = question.model_dump(include={"source", "translation", "other", "log_prob"})
            records.append(Record.model_validate({**asked, **said, "origin": "simulated", "clicks": 1}))
        return records


class TeacherRouter:
    """Passes each question on to the teacher for its action, or else to the `usual` one."""

    def __init__(self, usual: Teacher, special: Mapping[str, Teacher]):
        self._usual, self._special = usual, special
        self._all = list(dict.fromkeys([usual, *special.values()]))

    def ask(self, questions: Sequence[Question]) -> None:
        for teacher in self._all:
            teacher.ask([each for each in questions if self._special.get(each.action, self._usual) is teacher])

    def replies(self) -> list[Reply]:
        return [reply for teacher in self._all for reply in teacher.replies()]
