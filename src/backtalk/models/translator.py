"""Translating sentences by a search over token ids, whichever library runs the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from backtalk.models.tokenizer import Tokenizer
from backtalk.progress import ProgressCallback
from backtalk.text.defects import is_repeating
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.segments import Segmenter, SplitLine, Translation


class Translator(ABC):
    """Translates lines. A subclass decodes single sentences, in which placeholders are already masked."""

    def __init__(self, vocabulary: Tokenizer, source_language: str, target_language: str, max_source_tokens: int):
        self.use_vocabulary(vocabulary)
        self.source_language = source_language
        self.target_language = target_language
        self.max_source_tokens = max_source_tokens

    def use_vocabulary(self, vocabulary: Tokenizer) -> None:
        self.vocabulary = vocabulary
        self.find_placeholders = PlaceholderFinder(vocabulary.control_tokens, vocabulary.can_read)

    @abstractmethod
    def decode_sentences(
        self, sentences: Sequence[str], beam: int, advance: ProgressCallback
    ) -> list[tuple[str, bool]]:
        """Return the best output for each sentence, and whether the model ended it by itself."""

    @property
    def segmenter(self) -> Segmenter:
        languages = self.source_language, self.target_language
        return Segmenter(*languages, self.find_placeholders, self._count_tokens, self.max_source_tokens)

    def fits(self, sentence: str) -> bool:
        return self._count_tokens(sentence) <= self.max_source_tokens

    def split(self, line: str) -> SplitLine:
        return self.segmenter.split(line)

    def translate(
        self, lines: Sequence[str], *, beam: int = 1, advance: ProgressCallback = lambda share: None
    ) -> list[Translation]:
        """Translate lines with the model alone, as training does. Users' text goes through a `Pipeline`."""
        return self.segmenter.translate(lines, lambda sentences: self.decode_sentences(sentences, beam, advance))

    def _count_tokens(self, sentence: str) -> int:
        return len(self.vocabulary.encode_source(sentence))


Ids = Sequence[int]


@dataclass(frozen=True)
class PromptTemplate:
    """A prompt is `before`, then the ids of `text_before` + sentence + `text_after`, then `after`.

    `start` holds the decoder's first tokens. It is empty for a model that has no encoder.
    """

    before: Ids = ()
    after: Ids = ()
    start: Ids = ()
    text_before: str = ""
    text_after: str = ""


class TokenTranslator(Translator):
    """A translator that searches over token ids.

    A *prompt* is the model's whole input for one sentence, as ids. An *output* is the ids that the model chooses, up to
    and including an end token, without start tokens and language tags.
    """

    end_ids: list[int]
    """The tokens that end an output. Training uses the first of them."""

    max_target_tokens: int

    @abstractmethod
    def prompt(self, sentence: str) -> list[int]:
        """Return the model's input for one masked sentence."""

    @abstractmethod
    def search(
        self, prompts: Sequence[Ids], limits: Sequence[int], beam: int, advance: ProgressCallback
    ) -> list[list[int]]:
        """Return the best output for each prompt, stopped at its limit of tokens."""

    def text_of(self, sentence: str, output: Ids) -> str:
        """Return the text of a sentence's output."""
        return self.vocabulary.decode(output)

    def default_limits(self, prompts: Sequence[Ids]) -> list[int]:
        template_length = len(self.prompt(""))
        return [min(self.max_target_tokens, 2 * (len(prompt) - template_length) + 16) for prompt in prompts]

    def decode_sentences(
        self, sentences: Sequence[str], beam: int, advance: ProgressCallback
    ) -> list[tuple[str, bool]]:
        prompts = [self.prompt(sentence) for sentence in sentences]
        outputs = self.search(prompts, self.default_limits(prompts), beam, advance)
        # The usual limit stops loops early. An output that reached it without looping gets the full limit.
        unfinished = [
            index
            for index, output in enumerate(outputs)
            if output[-1] not in self.end_ids
            and not is_repeating(sentences[index], text := self.vocabulary.decode(output))
            and len(text) < 4 * len(sentences[index])
        ]
        limits = [self.max_target_tokens] * len(unfinished)
        longer = self.search([prompts[index] for index in unfinished], limits, beam, lambda share: None)
        for index, output in zip(unfinished, longer, strict=True):
            if output[-1] in self.end_ids:
                outputs[index] = output
        return [(self.text_of(*pair), pair[1][-1] in self.end_ids) for pair in zip(sentences, outputs, strict=True)]
