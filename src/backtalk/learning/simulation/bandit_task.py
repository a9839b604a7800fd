"""The shared task on bandit learning (Kreutzer, 2020, §3.5.1): its measures, and the runs of outside learners."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from backtalk.errors import BacktalkError, ConflictError, InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.held_out import References
from backtalk.feedback.teachers import Question, Reply, Reward, RewardContext, Teacher, cost_of
from backtalk.results.online import HeldOut, Moment, SimulatedRun

_CURVE_POINTS = 32


class CachedReward:
    """Computes the reward of each translation only once, although the teacher and the scorer both ask for it."""

    def __init__(self, reward: Reward):
        self._reward = reward
        self._known: dict[tuple[RewardContext, str], float] = {}

    def __call__(self, contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        asked = list(zip(contexts, translations, strict=True))
        if new := [pair for pair in dict.fromkeys(asked) if pair not in self._known]:
            rewards = self._reward([context for context, _ in new], [text for _, text in new])
            self._known.update(zip(new, rewards, strict=True))
        return [self._known[pair] for pair in asked]


@dataclass(frozen=True)
class BanditTask:
    """The data of a simulation. `sources` is the stream, with its repeats.

    `references`, `static` and `oracle` map each source to a translation. `static` is by the model that never learns,
    and `oracle` is the standard that regret is measured against.
    """

    sources: Sequence[str]
    references: Mapping[str, str]
    static: Mapping[str, str]
    oracle: Mapping[str, str]
    reward: Reward
    select: References
    language: str
    passes: int

    def order(self, seed: int) -> list[str]:
        shuffler = random.Random(seed)
        return [source for _ in range(self.passes) for source in shuffler.sample(self.sources, len(self.sources))]

    def rewards(self, shown: Sequence[tuple[str, str]]) -> list[float]:
        contexts = [RewardContext(source, (self.references[source],)) for source, _ in shown]
        return self.reward(contexts, [text for _, text in shown])


@dataclass
class _LineResult:
    source: str
    action: str
    reward: float
    static: float
    oracle: float
    cost: float = 0.0


class RunScorer:
    """Measures one run. A line's reward is free of the raters' noise, and is the mean over the line's samples."""

    def __init__(self, task: BanditTask):
        self._task = task
        self._lines: list[_LineResult] = []
        self.held_out: list[HeldOut] = []

    def watch(self, questions: Sequence[Question]) -> None:
        task = self._task
        lines = [list(parts) for _, parts in groupby(questions, lambda question: question.line)]
        earned = iter(task.rewards([(question.source, question.translation) for question in questions]))
        static, oracle = (
            task.rewards([(parts[0].source, texts[parts[0].source]) for parts in lines])
            for texts in (task.static, task.oracle)
        )
        for parts, unchanged, best in zip(lines, static, oracle, strict=True):
            reward = fmean(next(earned) for _ in parts)
            self._lines.append(_LineResult(parts[0].source, parts[0].action, reward, unchanged, best))

    def charge(self, line: int, cost: float) -> None:
        self._lines[line].cost += cost

    def score_select_part(self, translations: Sequence[str]) -> HeldOut:
        """Score translations of the select part, and record the result."""
        metrics = (get_metric(name, self._task.language) for name in ("BLEU", "chrF"))
        references = list(self._task.select.values())
        bleu, chrf = (each.overall(translations, references) for each in metrics)
        self.held_out.append(HeldOut(len(self._lines), sum(line.cost for line in self._lines), bleu, chrf))
        return self.held_out[-1]

    def result(self, method: str, seed: int) -> SimulatedRun:
        lines, every = self._lines, -(-len(self._task.sources) * self._task.passes // _CURVE_POINTS)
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
            corrected=[line.source for line in lines if line.action == "correction"],
        )


class ScoredTeacher:
    """Wraps a teacher, and reports the cost of each reply to the scorer."""

    def __init__(self, teacher: Teacher, scorer: RunScorer):
        self._teacher, self._scorer = teacher, scorer

    def ask(self, questions: Sequence[Question]) -> None:
        self._teacher.ask(questions)

    def replies(self) -> list[Reply]:
        replies = self._teacher.replies()
        for reply in replies:
            self._scorer.charge(reply.question.line, cost_of(reply.record, "actions"))
        return replies


def _moment(lines: Sequence[_LineResult]) -> Moment:
    reward, static, oracle, cost = (
        sum(getattr(line, name) for line in lines) for name in ("reward", "static", "oracle", "cost")
    )
    count, actions = max(1, len(lines)), dict(Counter(line.action for line in lines))
    return Moment(len(lines), reward, static, (oracle - reward) / count, (oracle - static) / count, cost, actions)


@dataclass(frozen=True)
class Turn:
    """The next source to translate. A `held_out` source measures progress, and earns no reward."""

    number: int
    source: str
    held_out: bool


class OutsideRun:
    """The run of a learner outside Backtalk.

    The learner translates the select part first, and again after each of `evaluations` equal sections of the stream.
    """

    def __init__(self, name: str, seed: int, task: BanditTask, teacher: Teacher, evaluations: int):
        self._name, self._seed, self._select, self._scorer = name, seed, task.select, RunScorer(task)
        self._teacher = ScoredTeacher(teacher, self._scorer)
        stream = task.order(seed)
        evaluation, parts = [(source, True) for source in task.select], min(evaluations, len(stream))
        self._turns = list(evaluation)
        for part in range(parts):
            section = stream[len(stream) * part // parts : len(stream) * (part + 1) // parts]
            self._turns += [(source, False) for source in section] + evaluation
        self._done = self._lines = 0
        self._select_translations: list[str] = []
        self._last: tuple[int, str, float | None] | None = None

    @property
    def turns(self) -> int:
        return len(self._turns)

    def turn(self) -> Turn | None:
        """Return the source that is due, which stays the same until it is answered, or None at the end."""
        return Turn(self._done, *self._turns[self._done]) if self._done < self.turns else None

    def answer(self, number: int, translation: str) -> float | None:
        """Return the translation's reward. Repeating the last answer returns the same reward, and changes nothing."""
        if self._last and self._last[:2] == (number, translation):
            return self._last[2]
        if (turn := self.turn()) is None or number != turn.number:
            due = "the stream has ended" if turn is None else f"number {turn.number} is due"
            raise ConflictError(f"Each source takes one translation, in order, and {due}.")
        reward = None
        if turn.held_out:
            self._select_translations.append(translation)
            if len(self._select_translations) == len(self._select):
                self._scorer.score_select_part(self._select_translations)
                self._select_translations = []
        else:
            question = Question(line=self._lines, action="score", source=turn.source, translation=translation)
            try:
                self._scorer.watch([question])
            except InputError as error:
                # A failing reward is not the learner's mistake, and its message may quote the reference.
                raise BacktalkError(str(error)) from error
            self._teacher.ask([question])
            reward, self._lines = self._teacher.replies()[-1].reward, self._lines + 1
        self._done, self._last = self._done + 1, (number, translation, reward)
        return reward

    def result(self) -> SimulatedRun:
        return self._scorer.result(self._name, self._seed)
