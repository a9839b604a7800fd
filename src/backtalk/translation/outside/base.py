"""What all outside engines share: the key, cached answers, counted usage, and choosing among samples."""

import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from backtalk.errors import InputError
from backtalk.progress import ProgressCallback
from backtalk.results import Usage
from backtalk.storage.answers import Answer
from backtalk.text.masking import MASK_TOKEN
from backtalk.text.words import distinct_words
from backtalk.translation.checks import Checker, Output
from backtalk.translation.engine import Engine, EngineContext, EngineSettings, Objections, cache_key
from backtalk.translation.outside.failures import EMPTY, MALFORMED, RequestFailed
from backtalk.translation.outside.sending import Sender

if TYPE_CHECKING:
    from backtalk.translation.memory import Memory, Remembered

# Each alternative is paid for.
_MOST_ALTERNATIVES = 4
_CHARACTERS_PER_REQUEST = 10_000
_NO_OUTPUT: Output = "", False
SERVICE_CODES = {"no": "nb", "fil": "tl"}
"""The languages for which DeepL and LibreTranslate have another code."""


@dataclass(frozen=True)
class Question:
    """What is asked about one sentence. The same `fields` with another `sample` number are asked again."""

    sentence: str
    fields: dict[str, Any]
    sample: int = 0


@dataclass(frozen=True)
class Reply:
    """The translations for each question of a request. A list is empty if the model wrote something else."""

    translations: list[list[str]]
    input_tokens: int = 0
    output_tokens: int = 0


class OutsideEngine(Engine):
    """A subclass defines what to ask, and how to send it. Any number of threads may use an outside engine.

    Attributes:
        key_variable: the environment variable of the key, unless the version names another.
        ways: the values of each field of `Service` that `learn` tries.
        fetched: the earliest and the latest time at which an answer that has been used was fetched.
        for_verdict: the cache also records that the model gave no translation, so judging again asks nothing anew.
    """

    name: ClassVar[str]
    key_variable: ClassVar[str]
    ways: ClassVar[Mapping[str, tuple[object, ...]]]
    questions_per_request: ClassVar[int] = 1

    def __init__(self, settings: EngineSettings, context: EngineContext):
        super().__init__(settings, context)
        assert settings.service is not None
        assert context.outside is not None
        self.service, self.outside = settings.service, context.outside
        self.sender = Sender(self.outside.limits.parallel, patient=context.in_bulk)
        self.fetched: list[float] = []
        self.for_verdict = False
        self._variable = self.service.key_variable or self.key_variable
        self._checker = Checker(settings.source_language, settings.target_language)

    @abstractmethod
    def questions(
        self, sentence: str, count: int, examples: Sequence["Remembered"], objections: Objections
    ) -> list[Question]:
        """Return the questions whose answers are up to `count` translations of the sentence."""

    @abstractmethod
    def send(self, questions: Sequence[Question], attempt: int) -> Reply:
        """Make one request, or raise `RequestFailed`."""

    @property
    def uses_examples(self) -> bool:
        return self.service.samples > 1 and self.service.estimator is None

    def load(self) -> None:
        self.read_key()
        if self.service.estimator:
            self.outside.estimate([])

    def read_key(self, *, required: bool = False) -> str:
        key = os.environ.get(self._variable, "").strip()
        if not key and (required or self.service.key_variable):
            raise InputError(
                f"The service at {self.service.url} needs a key. Put it in the environment variable {self._variable}."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"The environment variable {self._variable} has a character that no key has.")
        return key

    def import_client(self) -> Any:
        try:
            return import_module(self.name)
        except ImportError:
            install = f"Install Backtalk with the extra `{self.name}`, or run `pip install {self.name}`."
            raise InputError(f"The engine `{self.name}` needs its maker's client. {install}") from None

    def translate(self, sentences: Sequence[str]) -> list[str]:
        return [text for text, _ in self.search(sentences, 1, lambda share: None)]

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[Output]:
        return self._best(sentences, [()] * len(sentences), advance)

    def search_with_examples(
        self,
        sentences: Sequence[str],
        examples: Sequence[Sequence["Remembered"]],
        memory: "Memory | None",
        beam: int,
        trust: float,
    ) -> list[Output | None]:
        if not self.uses_examples:
            return [None] * len(sentences)
        return [*self._best(sentences, [each[: self.service.examples] for each in examples], lambda share: None)]

    def search_again(self, sentences: Sequence[str], beam: int) -> list[Output]:
        found = self.ask([self.questions(each, 2, (), Objections()) for each in sentences])
        return [(texts[-1], True) if texts else _NO_OUTPUT for texts in found]

    def alternatives(self, sentence: str, count: int, objections: Objections) -> list[Output]:
        [texts] = self.ask([self.questions(sentence, min(count, _MOST_ALTERNATIVES), (), objections)])
        marked = {word.casefold() for word in objections.words}
        return [(text, True) for text in texts if marked.isdisjoint(distinct_words(text))]

    def _best(
        self, sentences: Sequence[str], examples: Sequence[Sequence["Remembered"]], advance: ProgressCallback
    ) -> list[Output]:
        """Of a sentence's samples with the fewest defects, choose by the estimator, or else by the examples' words."""
        count = self.service.samples
        asked = [
            self.questions(each, count, some, Objections()) for each, some in zip(sentences, examples, strict=True)
        ]
        found = self.ask(asked, advance)
        pairs = [(each, text) for each, texts in zip(sentences, found, strict=True) if len(texts) > 1 for text in texts]
        rewards = dict(zip(pairs, self.outside.estimate(pairs), strict=True)) if self.service.estimator else {}

        def merit(sentence: str, known: set[str], text: str) -> tuple[int, float]:
            overlap = fmean([word in known for word in distinct_words(text)] or [0])
            return -self._checker.weight(sentence, (text, True)), rewards.get((sentence, text), overlap)

        words = [distinct_words(" ".join(each.translation for each in some)) for some in examples]
        return [
            (max(texts, key=partial(merit, sentence, known)), True) if texts else _NO_OUTPUT
            for sentence, known, texts in zip(sentences, words, found, strict=True)
        ]

    def ask(
        self, groups: Sequence[Sequence[Question]], advance: Callable[[float], None] = lambda share: None
    ) -> list[list[str]]:
        """Return the distinct translations for each group of questions. Only new questions are sent."""
        questions = {self._key_of(each): each for group in groups for each in group}
        wordless = {key for key, each in questions.items() if not _has_letters(each.sentence)}
        found = self.outside.answers.find(questions.keys() - wordless)
        answers = {key: answer for key, answer in found.items() if answer[0] or self.for_verdict}
        if new := [each for key, each in questions.items() if key not in answers and key not in wordless]:
            try:
                self.sender.send_all([partial(self._fetch, batch, answers) for batch in self._batches(new)], advance)
            except RequestFailed as failure:
                raise failure.explain(self.service.url, self._variable, self.read_key()) from None
        if times := [*self.fetched, *(moment for _, moment in answers.values())]:
            self.fetched[:] = min(times), max(times)
        texts = {key: texts for key, (texts, _) in answers.items()} | {k: [questions[k].sentence] for k in wordless}
        return [
            [*dict.fromkeys(text for each in group for text in texts.get(self._key_of(each), ()))] for group in groups
        ]

    def _key_of(self, question: Question) -> str:
        settings = self.settings
        identity = self.name, self.service.url, settings.model, settings.revision
        languages = settings.source_language, settings.target_language
        return cache_key(identity, languages, question.sentence, question.fields, question.sample)

    def _batches(self, questions: Sequence[Question]) -> Iterator[list[Question]]:
        batch: list[Question] = []
        for each in questions:
            characters = sum(len(other.sentence) for other in (*batch, each))
            if batch and (len(batch) == self.questions_per_request or characters > _CHARACTERS_PER_REQUEST):
                yield batch
                batch = []
            batch.append(each)
        yield batch

    def _fetch(self, questions: list[Question], answers: dict[str, Answer], attempt: int) -> None:
        """Send the questions, and put the usable answers into `answers` and into the cache."""
        try:
            reply = self._send_and_count(questions, attempt)
        except RequestFailed as failure:
            # A server's log must not keep its clients' texts.
            if len(questions) == 1 and self.context.in_bulk and not failure.is_outage:
                failure.sentence = questions[0].sentence
            raise
        usable = {}
        for question, texts in zip(questions, reply.translations, strict=True):
            kept = [text for text in map(_one_line, texts) if self._is_usable(question.sentence, text)]
            if kept or self.for_verdict:
                usable[self._key_of(question)] = kept, time.time()
        answers.update(usable)
        self.outside.answers.add(usable)

    def _send_and_count(self, questions: list[Question], attempt: int) -> Reply:
        usage = Usage(self.name, self.settings.model, requests=1, failures=1)
        try:
            reply = self.send(questions, attempt)
            characters = sum(len(each.sentence) for each in questions)
            usage = replace(
                usage, characters=characters, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens
            )
            if len(reply.translations) != len(questions):
                raise RequestFailed(MALFORMED)
            for question, texts in zip(questions, reply.translations, strict=True):
                if texts and not texts[0].strip():
                    raise RequestFailed(EMPTY, sentence=question.sentence if self.context.in_bulk else "")
            usage = replace(usage, failures=0)
            return reply
        finally:
            self.outside.count(usage)

    def _is_usable(self, sentence: str, text: str) -> bool:
        return bool(text) and "unusable" not in self._checker.defects(sentence, (text, True))


def _has_letters(sentence: str) -> bool:
    return any(map(str.isalpha, MASK_TOKEN.sub("", sentence)))


def _one_line(text: str) -> str:
    """A line break would shift the lines that follow, and half a surrogate pair cannot be stored."""
    return " ".join(text.encode(errors="replace").decode().replace("\0", "").splitlines()).strip()
