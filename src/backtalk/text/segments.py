"""Splitting lines into masked sentences for translation, and joining the translated sentences again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.masking import MaskedText, mask_source
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import split_sentences, split_to_fit
from backtalk.text.tag_projection import Support
from backtalk.text.words import CharRange

# A text is certainly too long if a prefix of it exceeds this multiple of the length limit. The margin is needed because
# a truncated word can take more tokens than the whole word.
_SURELY_TOO_LONG = 1.5


@dataclass(frozen=True)
class Translation:
    """The translation of one line.

    Attributes:
        repaired: the model dropped or repeated a placeholder, and the output was repaired.
        split: a sentence was too long for the model, and was translated in pieces.
        cut: the model did not end a sentence, and was stopped.
    """

    text: str
    repaired: bool = False
    split: bool = False
    cut: bool = False


@dataclass(frozen=True)
class SplitLine:
    """A line as the masked sentences that a model sees.

    Attributes:
        split: a sentence was too long for the model, and was divided.
        spaced: the target language puts spaces between sentences.
    """

    line: str
    pieces: dict[CharRange, MaskedText]
    split: bool
    spaced: bool

    @property
    def sentences(self) -> list[str]:
        return [masked.text for masked in self.pieces.values()]

    def join(self, outputs: Sequence[tuple[str, bool]], supports: Sequence[Support | None] = ()) -> Translation:
        """Join the sentences' translations. Each output is a text, and whether the model ended that text itself.

        `supports` has for each sentence the evidence by which its tags are placed.
        """
        parts: list[str] = []
        position, repaired, cut = 0, False, False
        for ((start, end), masked), (output, ended), support in zip(
            self.pieces.items(), outputs, supports or [None] * len(outputs), strict=True
        ):
            sentence, needed_repair = masked.restore(output, support)
            if masked.original.endswith((",", ";")) and sentence.endswith("."):
                # The model took a piece of a long sentence for a whole sentence.
                sentence = sentence[:-1] + masked.original[-1]
            gap = self.line[position:start]
            if position and not gap and self.spaced and not masked.original.startswith("<"):
                gap = " "
            elif gap == " " and parts and parts[-1].endswith(("。", "！", "？")):
                gap = ""
            parts += filter(None, (gap, sentence))
            position = end
            repaired, cut = repaired or needed_repair, cut or not ended
        return Translation("".join(parts) + self.line[position:], repaired, self.split, cut)


@dataclass(frozen=True)
class Segmenter:
    """Splits lines into sentences, and splits a sentence further if its `length` is over `max_length`.

    By default, `length` counts characters.
    """

    source_language: str
    target_language: str
    find_placeholders: PlaceholderFinder = field(default_factory=PlaceholderFinder)
    length: Callable[[str], int] = len
    max_length: int = 2000

    def translate(
        self, lines: Sequence[str], translate_sentences: Callable[[list[str]], Sequence[tuple[str, bool]]]
    ) -> list[Translation]:
        """Translate the lines, each distinct sentence once.

        `translate_sentences` returns outputs for `SplitLine.join`.
        """
        split = [self.split(line) for line in lines]
        distinct = list(dict.fromkeys(sentence for line in split for sentence in line.sentences))
        outputs = dict(zip(distinct, translate_sentences(distinct), strict=True))
        return [line.join([outputs[sentence] for sentence in line.sentences]) for line in split]

    def split(self, line: str) -> SplitLine:
        placeholders = self.find_placeholders(line)

        def masked(char_range: CharRange) -> MaskedText:
            return mask_source(line, *char_range, placeholders)

        def fits(char_range: CharRange) -> bool:
            # The beginning of a long text is measured first, so that the whole is not tokenised at every halving.
            (start, end), characters = char_range, 2 * self.max_length
            while 2 * characters < end - start:
                if self.length(masked((start, start + characters)).text) > _SURELY_TOO_LONG * self.max_length:
                    return False
                characters *= 4
            return self.length(masked(char_range).text) <= self.max_length

        sentences = split_sentences(line, self.source_language, placeholders)
        pieces = split_to_fit(line, sentences, placeholders, fits)
        spaced = base_language(self.target_language) not in UNSPACED
        # Only the first piece of a long sentence gets a capital.
        languages = dict.fromkeys((start for start, _ in sentences), self.source_language)
        cased = {piece: mask_source(line, *piece, placeholders, languages.get(piece[0])) for piece in pieces}
        return SplitLine(line, cased, pieces != sentences, spaced)
