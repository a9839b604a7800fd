"""Lines in, lines out: sentence splitting and placeholder protection around any decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from backtalk.models.vocabulary import Vocabulary
from backtalk.progress import Advance
from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.masking import Masked, mask_source
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import Stretch, split_sentences, split_to_fit
from backtalk.text.translation import Translation


class Translator(ABC):
    """Translates lines. A subclass only decodes single, masked sentences."""

    def __init__(self, vocabulary: Vocabulary, source_language: str, target_language: str, max_source_tokens: int):
        self.vocabulary = vocabulary
        self.source_language = source_language
        self.target_language = target_language
        self.max_source_tokens = max_source_tokens
        self.find_placeholders = PlaceholderFinder(vocabulary.control_tokens, vocabulary.can_read)

    @abstractmethod
    def decode_sentences(self, sentences: Sequence[str], beam: int, advance: Advance) -> list[tuple[str, bool]]:
        """Return the best output for each sentence, and whether the model ended it by itself."""

    def fits(self, sentence: str) -> bool:
        return len(self.vocabulary.encode_source(sentence)) <= self.max_source_tokens

    def translate(
        self, lines: Sequence[str], *, beam: int = 1, advance: Advance = lambda share: None
    ) -> list[Translation]:
        """Return one translation for each line."""
        prepared = [self._prepare(line) for line in lines]
        distinct = list(dict.fromkeys(masked.text for pieces, _ in prepared for masked in pieces.values()))
        outputs = dict(zip(distinct, self.decode_sentences(distinct, beam, advance), strict=True))
        return [self._assemble(line, *parts, outputs) for line, parts in zip(lines, prepared, strict=True)]

    def _prepare(self, line: str) -> tuple[dict[Stretch, Masked], bool]:
        placeholders = self.find_placeholders(line)

        def masked(stretch: Stretch) -> Masked:
            return mask_source(line, *stretch, placeholders)

        sentences = split_sentences(line, self.source_language, placeholders)
        pieces = [
            piece
            for sentence in sentences
            for piece in split_to_fit(line, sentence, placeholders, lambda part: self.fits(masked(part).text))
        ]
        return {piece: masked(piece) for piece in pieces}, pieces != sentences

    def _assemble(
        self, line: str, pieces: dict[Stretch, Masked], split: bool, outputs: dict[str, tuple[str, bool]]
    ) -> Translation:
        spaced = base_language(self.target_language) not in UNSPACED
        text, done, repaired, cut = "", 0, False, False
        for (start, end), masked in pieces.items():
            output, ended = outputs[masked.text]
            sentence, needed_repair = masked.restore(output)
            gap = line[done:start]
            if done and not gap and spaced:
                gap = " "
            elif gap == " " and text.endswith(("。", "！", "？")):
                gap = ""
            text, done = text + gap + sentence, end
            repaired, cut = repaired or needed_repair, cut or not ended
        return Translation(text + line[done:], repaired, split, cut)
