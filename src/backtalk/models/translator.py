"""Translating sentences by a search over token ids, whichever library runs the model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from backtalk.models.tokenizer import Tokenizer
from backtalk.progress import ProgressCallback
from backtalk.text.defects import is_repeating
from backtalk.text.missing_letters import restore_letters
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
        """Return the text of a sentence's output. It has `MISSING` for a letter that cannot be restored."""
        return restore_letters(self.vocabulary.decode_with_gaps(output), self.target_language)

    @abstractmethod
    def token_log_probs(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> list[list[float]]:
        """Return the log-probability of each token of each output, by teacher forcing."""

    @abstractmethod
    def search_many(self, prompt: Ids, count: int, banned: Sequence[Ids]) -> list[list[int]]:
        """Return up to `count` likely outputs, the best first, in which none of the `banned` sequences occurs."""

    def alternatives(self, sentence: str, count: int, avoid: Collection[str]) -> list[tuple[str, bool]]:
        """Return `search_many`'s texts, each with whether it is complete. Numbers and tokens are never avoided."""
        forms = (space + word for word in sorted(avoid) if word.isalpha() for space in ("", " "))
        banned = [
            ids for ids in dict.fromkeys(tuple(self.vocabulary.encode_translation(form)) for form in forms) if ids
        ]
        outputs = self.search_many(self.prompt(sentence), count, banned)
        return [(self.text_of(sentence, output), output[-1] in self.end_ids) for output in outputs if output]

    def support(self, sentences: Sequence[str], translations: Sequence[str]) -> list[list[float]]:
        """Return the log-probability of each translation given its sentence, divided among its characters."""
        encoded = {
            text: self.vocabulary.encode_translation(text)[: self.max_target_tokens - 1] for text in set(translations)
        }
        ends = {text: self._token_ends(text, ids) for text, ids in encoded.items()}
        outputs = [[*encoded[text], self.end_ids[0]] for text in translations]
        supports = []
        for text, log_probs in zip(
            translations, self.token_log_probs(list(map(self.prompt, sentences)), outputs), strict=True
        ):
            supports.append(by_character := [0.0] * len(text))
            for end, log_prob in zip(ends[text], log_probs, strict=False):
                by_character[end] += log_prob
        return supports

    def _token_ends(self, text: str, ids: Ids) -> list[int]:
        """Return the position in the text of each token's last character. A bare space counts as the next character."""
        decoded, positions = self.vocabulary.decode(ids), []
        for edit in Levenshtein.opcodes(decoded, text):
            positions += [edit.dest_start + step for step in range(edit.src_end - edit.src_start)]
        places = (end - 1 if end > start else end + 1 for start, end in self.vocabulary.locate(ids))
        return [min(positions[place], len(text) - 1) if place < len(positions) else len(text) - 1 for place in places]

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
