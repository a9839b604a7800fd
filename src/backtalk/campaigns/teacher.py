"""A live campaign's annotators as a teacher. All that it knows is in the store, so it outlives any process."""

import random
from collections.abc import Collection, Mapping, Sequence

from backtalk.feedback.tasks import Item, Mode
from backtalk.feedback.teachers import Question, Reply
from backtalk.store import streams
from backtalk.store.database import Database

# An annotator with fewer open tasks than this gets more.
_AHEAD = 3
_MODES: dict[str, Mode] = {"score": "stars", "preference": "ab", "marking": "marking", "correction": "correction"}


class Annotators:
    """
    Args:
        lines: the stream's items by source, for their context.
        learned: the lines whose replies are not wanted again.
    """

    def __init__(self, database: Database, campaign: str, lines: Mapping[str, Item], learned: Collection[int]):
        self._database, self._campaign, self._lines = database, campaign, lines
        with database.reading() as connection:
            asked = {place: item.question for place, item in streams.load_asked(connection, campaign).items()}
        questions, done = {place: question for place, question in asked.items() if question}, set(learned)
        self.lines_asked = max((question.line + 1 for question in questions.values()), default=0)
        self._waiting = {place: question for place, question in questions.items() if question.line not in done}
        self.answered: list[int] = []

    def open_tasks(self) -> list[int]:
        """Return how many each annotator has."""
        with self._database.reading() as connection:
            return [open for _, open in streams.count_tasks(connection, self._campaign).values()]

    def have_room(self) -> bool:
        return min(self.open_tasks()) < _AHEAD

    def ask(self, questions: Sequence[Question]) -> None:
        """Only those who are about to run out get tasks, so that few are lost with someone who never answers."""
        if not questions:
            return
        with self._database.writing() as connection:
            counts = streams.count_tasks(connection, self._campaign)
            ready = [id for id, (_, open) in counts.items() if open < _AHEAD] or list(counts)
            asked = {}
            for question in questions:
                id = min(ready, key=lambda id: counts[id][1])
                asked[id, counts[id][0]] = question
                counts[id] = counts[id][0] + 1, counts[id][1] + 1
            streams.add_tasks(connection, {place: self._item(question) for place, question in asked.items()})
        self._waiting |= asked

    def replies(self) -> list[Reply]:
        with self._database.reading() as connection:
            answers = streams.load_answers(connection, self._campaign, self._waiting.keys())
        self.answered += [number for number, _ in answers.values()]
        return [Reply(self._waiting.pop(place), record, number) for place, (number, record) in answers.items()]

    def _item(self, question: Question) -> Item:
        shown = question.model_dump(include={"translation", "other", "log_prob"})
        shown |= {"mode": _MODES[question.action], "question": question, "system": f"learner of {self._campaign}"}
        item = self._lines[question.source].model_copy(update=shown)
        if question.other is None:
            return item
        item = item.model_copy(update={"other_system": f"{item.system}, perturbed"})
        return item.turned() if random.Random(f"{self._campaign} {question.line}").random() < 0.5 else item
