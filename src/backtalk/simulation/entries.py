"""An outside learner's way through a stream: it gets a source, sends one translation, and hears one reward."""

from dataclasses import dataclass

from backtalk.errors import BacktalkError, ConflictError, InputError
from backtalk.feedback.teachers import Question, Teacher
from backtalk.results.online import SimulatedRun
from backtalk.simulation.referee import Contest, Metered, Referee


@dataclass(frozen=True)
class Turn:
    """A `held_out` source measures progress, and earns no reward."""

    number: int
    source: str
    held_out: bool


class Entry:
    """The select part comes first, and again after each of `evaluations` equal stretches of the stream."""

    def __init__(self, name: str, seed: int, contest: Contest, teacher: Teacher, evaluations: int):
        self._name, self._seed, self._select, self._referee = name, seed, contest.select, Referee(contest)
        self._teacher = Metered(teacher, self._referee)
        stream = contest.order(seed)
        exam, parts = [(source, True) for source in contest.select], min(evaluations, len(stream))
        self._turns = list(exam)
        for part in range(parts):
            stretch = stream[len(stream) * part // parts : len(stream) * (part + 1) // parts]
            self._turns += [(source, False) for source in stretch] + exam
        self._done = self._lines = 0
        self._examined: list[str] = []
        self._last: tuple[int, str, float | None] | None = None

    @property
    def turns(self) -> int:
        return len(self._turns)

    def turn(self) -> Turn | None:
        """Return the source that is due, the same one until it is answered."""
        return Turn(self._done, *self._turns[self._done]) if self._done < self.turns else None

    def answer(self, number: int, translation: str) -> float | None:
        """Return the reward. Sending the last answer again gives the same one, and changes nothing."""
        if self._last and self._last[:2] == (number, translation):
            return self._last[2]
        if (turn := self.turn()) is None or number != turn.number:
            due = "the stream has ended" if turn is None else f"number {turn.number} is due"
            raise ConflictError(f"Each source takes one translation, in order, and {due}.")
        reward = None
        if turn.held_out:
            self._examined.append(translation)
            if len(self._examined) == len(self._select):
                self._referee.examine(self._examined)
                self._examined = []
        else:
            question = Question(line=self._lines, action="score", source=turn.source, translation=translation)
            try:
                self._referee.watch([question])
            except InputError as error:
                # A failing reward is not the learner's mistake, and its message may quote the reference.
                raise BacktalkError(str(error)) from error
            self._teacher.ask([question])
            reward, self._lines = self._teacher.replies()[-1].reward, self._lines + 1
        self._done, self._last = self._done + 1, (number, translation, reward)
        return reward

    def result(self) -> SimulatedRun:
        return self._referee.result(self._name, self._seed)
