"""Lines in, lines out: sentence splitting and placeholder protection around any decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from backtalk.models.spelling import Spelling
from backtalk.progress import Advance
from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.masking import Masked, mask_source
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import split_sentences, split_to_fit
from backtalk.text.translation import Translation
from backtalk.text.words import Stretch

# Times the limit. A word that is cut off can take more tokens than the whole word does.
_SURELY_TOO_LONG = 1.5


@dataclass(frozen=True)
class SplitLine:
    """A line as the masked sentences that a model sees. `split` says that one was too long, and was divided."""

    line: str
    pieces: dict[Stretch, Masked]
    split: bool
    spaced: bool

    @property
    def sentences(self) -> list[str]:
        return [masked.text for masked in self.pieces.values()]

    def join(self, outputs: Sequence[tuple[str, bool]]) -> Translation:
        """Return the line's translation, given each sentence's and whether the model ended it."""
        parts: list[str] = []
        done, repaired, cut = 0, False, False
        for ((start, end), masked), (output, ended) in zip(self.pieces.items(), outputs, strict=True):
            sentence, needed_repair = masked.restore(output)
            gap = self.line[done:start]
            if done and not gap and self.spaced:
                gap = " "
            elif gap == " " and parts and parts[-1].endswith(("。", "！", "？")):
                gap = ""
            parts += filter(None, (gap, sentence))
            done = end
            repaired, cut = repaired or needed_repair, cut or not ended
        return Translation("".join(parts) + self.line[done:], repaired, self.split, cut)


class Translator(ABC):
    """Translates lines. A subclass only decodes single, masked sentences."""

    def __init__(self, vocabulary: Spelling, source_language: str, target_language: str, max_source_tokens: int):
        self.use_vocabulary(vocabulary)
        self.source_language = source_language
        self.target_language = target_language
        self.max_source_tokens = max_source_tokens

    def use_vocabulary(self, vocabulary: Spelling) -> None:
        self.vocabulary = vocabulary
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
        split = [self.split(line) for line in lines]
        distinct = list(dict.fromkeys(sentence for line in split for sentence in line.sentences))
        outputs = dict(zip(distinct, self.decode_sentences(distinct, beam, advance), strict=True))
        return [line.join([outputs[sentence] for sentence in line.sentences]) for line in split]

    def split(self, line: str) -> SplitLine:
        placeholders = self.find_placeholders(line)

        def masked(stretch: Stretch) -> Masked:
            return mask_source(line, *stretch, placeholders)

        def fits(stretch: Stretch) -> bool:
            # A long stretch is refused by its beginning, so that it is not tokenised whole at every halving.
            (start, end), length = stretch, 2 * self.max_source_tokens
            while 2 * length < end - start:
                beginning = self.vocabulary.encode_source(masked((start, start + length)).text)
                if len(beginning) > _SURELY_TOO_LONG * self.max_source_tokens:
                    return False
                length *= 4
            return self.fits(masked(stretch).text)

        sentences = split_sentences(line, self.source_language, placeholders)
        pieces = split_to_fit(line, sentences, placeholders, fits)
        spaced = base_language(self.target_language) not in UNSPACED
        return SplitLine(line, {piece: masked(piece) for piece in pieces}, pieces != sentences, spaced)
