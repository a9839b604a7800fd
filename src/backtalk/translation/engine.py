"""The interface of an engine: anything that takes sentences and returns their translations."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from rapidfuzz import fuzz, process

from backtalk.progress import ProgressCallback
from backtalk.results import Usage
from backtalk.settings import Precision, RequestSettings, Service, Serving
from backtalk.storage.answers import AnswerCache
from backtalk.text.segments import Segmenter
from backtalk.text.terms import Glossary
from backtalk.text.words import distinct_words, find_words

if TYPE_CHECKING:
    from backtalk.models.policy import Policy
    from backtalk.translation.memory import Memory, Remembered
    from backtalk.translation.pipeline import Knowledge

_UNEXPLAINED_NATS = -10.0


def cache_key(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=dict).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class EngineSettings:
    """Everything that an engine's output depends on. `run` is the id of the run that trained its weights, if any."""

    model: str
    revision: str
    run: str | None
    prompt: str | None
    source_language: str
    target_language: str
    precision: Precision
    serving: Serving
    service: Service | None = None


@dataclass(frozen=True)
class OutsideContext:
    """What an outside engine needs. `estimate` gives the reward of each pair of a source and a translation."""

    limits: RequestSettings
    answers: AnswerCache
    count: Callable[[Usage], None]
    estimate: Callable[[Sequence[tuple[str, str]]], list[float]]


@dataclass(frozen=True)
class EngineContext:
    """Resources and hints for an engine, which do not change its output.

    Attributes:
        name: for messages, such as "version 3".
        load_policy: loads the weights, for an engine that has some.
        in_bulk: many lines come at once, so throughput matters more than the time for one line.
        temporary: the engine is used once, so it should leave nothing in `cache_folder`.
    """

    name: str
    cache_folder: Path
    note: Callable[[str], None]
    load_policy: Callable[[], "Policy"]
    in_bulk: bool = True
    temporary: bool = False
    outside: OutsideContext | None = None


@dataclass(frozen=True)
class Objections:
    """What people have found wrong with a line: the `translations` that they rejected, and the `words` they marked.

    The translations are of the whole line, as it was shown. The line may have several sentences.
    """

    translations: tuple[str, ...] = ()
    words: tuple[str, ...] = ()


class LackingTerms(NamedTuple):
    """A masked sentence whose `ordinary` translation lacks a term. The `candidates` so far have more of the terms."""

    source: str
    ordinary: str
    candidates: tuple[str, ...]


class Engine(ABC):
    """Translates sentences. A subclass needs to define only `translate`.

    The constructor must not load a model, because an engine is also created just to look up cached translations.
    """

    takes_instructions = False
    """The engine can be told of terms and marks, and may answer a text in place of translating it."""

    def __init__(self, settings: EngineSettings, context: EngineContext):
        self.settings, self.context = settings, context

    def load(self) -> None:  # noqa: B027
        """Prepare what the first translation would otherwise wait for, so that a failure comes now."""

    def informed(self, knowledge: "Knowledge") -> Self:
        """Return the engine to use while the project knows this. Override it if the engine takes instructions."""
        return self

    @abstractmethod
    def translate(self, sentences: Sequence[str]) -> list[str]:
        """Return a translation of each sentence. Placeholders come masked as X1, X2 and so on, and should be kept."""

    @property
    def key(self) -> str:
        """A hash of everything that the output depends on. Extend it if the settings do not cover everything."""
        return cache_key(type(self).__name__, astuple(self.settings))

    @property
    def segmenter(self) -> Segmenter:
        """How to split lines for this engine. Override it if the engine has a length limit or special tokens."""
        return Segmenter(self.settings.source_language, self.settings.target_language)

    def search(self, sentences: Sequence[str], beam: int, advance: ProgressCallback) -> list[tuple[str, bool]]:
        """Return each translation with whether it is complete. Override it to use the beam size or show progress."""
        return [(text, True) for text in self.translate(sentences)]

    def search_again(self, sentences: Sequence[str], beam: int) -> list[tuple[str, bool]]:
        """Search in another way after a defective output: by default, with this wider beam."""
        return self.search(sentences, beam, lambda share: None)

    def alternatives(self, sentence: str, count: int, objections: Objections) -> list[tuple[str, bool]]:
        """Return up to `count` different outputs, the best first, without the marked words. By default there are none.

        An engine that takes instructions can be told the objections. The caller drops rejected and defective outputs.
        The same arguments should give the same outputs in every process, or a well-rated translation may not stay.
        """
        return []

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        """Return how well each sentence explains each character of a translation, on the scale of log-probabilities.

        Tags are placed by this. By default each sentence is translated, and the two translations' words are compared.
        """
        supports = []
        for own, text in zip(self.translate(sentences), translations, strict=True):
            known, by_character = distinct_words(own), [0.0] * len(text)
            for word in find_words(text):
                _, similarity, _ = process.extractOne(word[0].casefold(), [*known, ""], scorer=fuzz.ratio)
                by_character[word.start()] = _UNEXPLAINED_NATS * min(1.0, 2 - similarity / 50)
            supports.append(by_character)
        return supports

    def search_with_examples(
        self,
        sentences: Sequence[str],
        examples: Sequence[Sequence["Remembered"]],
        memory: "Memory | None",
        beam: int,
        trust: float,
    ) -> list[tuple[str, bool] | None]:
        """Like `search`, but guided by corrections of similar sentences. Override it if the engine can use those.

        Return None for each sentence whose examples were not used.
        """
        return [None] * len(sentences)

    def search_with_terms(self, sentences: Sequence[LackingTerms], glossary: Glossary) -> list[tuple[str, ...] | None]:
        """Return each sentence's candidates after a search with its terms as constraints, the best first.

        Return None for each sentence if the engine has no such search.
        """
        return [None] * len(sentences)
