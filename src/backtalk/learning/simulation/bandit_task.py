"""The shared task on bandit learning (Kreutzer, 2020, §3.5.1): its measures, and outside learners' runs."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from backtalk.errors import BacktalkError, ConflictError, InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import References
from backtalk.feedback.rewards import Reward, RewardContext
from backtalk.feedback.teachers import Question, Reply, Teacher, cost_of
from backtalk.results.online import HeldOut, Moment, SimulatedRun

_MOMENTS = 32


class CachedReward:
    """A reward that is asked about each translation once, for the teacher and the referee both."""

    def __init__(self, reward: Reward):
        self._reward = reward
        self._known: dict[tuple[RewardContext, str], float] = {}

    def __call__(self, goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        asked = list(zip(goals, translations, strict=True))
        if new := [pair for pair in dict.fromkeys(asked) if pair not in self._known]:
            self._known.update(zip(new, self._reward([goal for goal, _ in new], [t for _, t in new]), strict=True))
        return [self._known[pair] for pair in asked]


@dataclass(frozen=True)
class BanditTask:
    """A stream's `references`, with the translations of the `static` model and of the `oracle`, each by source."""

    references: Mapping[str, str]
    static: Mapping[str, str]
    oracle: Mapping[str, str]
    reward: Reward
    select: References
    language: str
    passes: int

    def order(self, seed: int) -> list[str]:
        shuffler, sources = random.Random(seed), list(self.references)
        return [source for _ in range(self.passes) for source in shuffler.sample(sources, len(sources))]

    def rewards(self, shown: Sequence[tuple[str, str]]) -> list[float]:
        return self.reward(
            [RewardContext(source, (self.references[source],)) for source, _ in shown], [t for _, t in shown]
        )


@dataclass
class _LineResult:
    action: str
    reward: float
    static: float
    oracle: float
    cost: float = 0.0


class RunScorer:
    """Follows one run. A line's reward is free of the raters' noise, and is the mean if it showed several samples."""

    def __init__(self, contest: BanditTask):
        self._contest = contest
        self._lines: list[_LineResult] = []
        self.held_out: list[HeldOut] = []

    def watch(self, questions: Sequence[Question]) -> None:
        contest = self._contest
        lines = [list(own) for _, own in groupby(questions, lambda question: question.line)]
        earned = iter(contest.rewards([(question.source, question.translation) for question in questions]))
        static, oracle = (
            contest.rewards([(own[0].source, texts[own[0].source]) for own in lines])
            for texts in (contest.static, contest.oracle)
        )
        for own, unchanged, best in zip(lines, static, oracle, strict=True):
            self._lines.append(_LineResult(own[0].action, fmean(next(earned) for _ in own), unchanged, best))

    def charge(self, line: int, cost: float) -> None:
        self._lines[line].cost += cost

    def examine(self, translations: Sequence[str]) -> HeldOut:
        """Note the quality of translations of the select part."""
        metrics = (get_metric(name, self._contest.language) for name in ("BLEU", "chrF"))
        references = list(self._contest.select.values())
        bleu, chrf = (each.overall(translations, references) for each in metrics)
        self.held_out.append(HeldOut(len(self._lines), sum(line.cost for line in self._lines), bleu, chrf))
        return self.held_out[-1]

    def result(self, method: str, seed: int) -> SimulatedRun:
        lines, every = self._lines, -(-len(self._contest.references) * self._contest.passes // _MOMENTS)
        moments = [_moment(lines[:end]) for end in (*range(every, len(lines), every), len(lines)) if end]
        last, quarter = _moment(lines), max(1, len(lines) // 4)
        return SimulatedRun(
            method=method,
            seed=seed,
            lines=len(lines),
            cumulative_reward=last.cumulative_reward,
            regret=last.regret,
            early_regret=_moment(lines[:quarter]).regret,
            late_regret=_moment(lines[-quarter:]).regret,
            cost=last.cost,
            actions=last.actions,
            moments=moments,
            held_out=list(self.held_out),
            scores={},
        )


class ScoredTeacher:
    """A teacher whose answers the referee charges for."""

    def __init__(self, teacher: Teacher, referee: RunScorer):
        self._teacher, self._referee = teacher, referee

    def ask(self, questions: Sequence[Question]) -> None:
        self._teacher.ask(questions)

    def replies(self) -> list[Reply]:
        replies = self._teacher.replies()
        for reply in replies:
            self._referee.charge(reply.question.line, cost_of(reply.record, "actions"))
        return replies


def _moment(lines: Sequence[_LineResult]) -> Moment:
    reward, static, oracle, cost = (
        sum(getattr(line, name) for line in lines) for name in ("reward", "static", "oracle", "cost")
    )
    count, actions = max(1, len(lines)), dict(Counter(line.action for line in lines))
    return Moment(len(lines), reward, static, (oracle - reward) / count, (oracle - static) / count, cost, actions)


@dataclass(frozen=True)
class Turn:
    """A `held_out` source measures progress, and earns no reward."""

    number: int
    source: str
    held_out: bool


class OutsideRun:
    """The select part comes first, and again after each of `evaluations` equal stretches of the stream."""

    def __init__(self, name: str, seed: int, contest: BanditTask, teacher: Teacher, evaluations: int):
        self._name, self._seed, self._select, self._referee = name, seed, contest.select, RunScorer(contest)
        self._teacher = ScoredTeacher(teacher, self._referee)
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
