"""Splitting a line into sentences, and pairing them with the sentences of its translation (Gale and Church, 1993)."""

import html
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise

import regex

from backtalk.text.languages import base_language
from backtalk.text.markup_patterns import BLOCK_ELEMENTS
from backtalk.text.placeholders import Placeholder, placeholders_within
from backtalk.text.words import CharRange

# The outline of a line is a copy in which each character of a placeholder is replaced by one of these.
_VALUE, _INLINE, _BLOCK = "\ue000", "\ue001", "\n"
_CONTROLS = ("a", "button", "label")
_CLOSERS = r"""["'’”“»«)\]」』]*"""
_END = regex.compile(
    rf"(?<![.!?…؟।])(?P<stop>[.!?…؟।]++){_CLOSERS}(?={_INLINE}*+\s)|[。！？]+{_CLOSERS}|(?=[\t\n\v\f\r\x85\u2028\u2029])"
)
_BODY = regex.compile(rf"[^\s{_INLINE}](?:.*[^\s{_INLINE}])?", regex.DOTALL)
_WORD_BEFORE = regex.compile(r"(?r)[\w.]*")
_NEXT = regex.compile(rf"[\s{_INLINE}]*+(.?)")
_ABBREVIATIONS = "approx appt apt ave blvd dept etc excl exkl inc incl inkl jr ltd sr vs zzgl"
# These are also words or names, or often come last. They end a sentence only before a capital.
_AMBIGUOUS = regex.compile(r"(?i:est|ext|fig|max|min|pcs|qty|ref|tel|vol)|Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun|Sept")


@cache
def _abbreviations(language: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return two sets of abbreviations: those that never end a sentence, and those that do not before a number."""
    from sacremoses.corpus import NonbreakingPrefixes

    entries = list(NonbreakingPrefixes().words(base_language(language)))
    always = {entry for entry in entries if "#" not in entry} | set(_ABBREVIATIONS.split())
    before_number = {entry.split()[0].lower() for entry in entries if "#" in entry}
    return frozenset(always), frozenset(before_number)


def _ends_sentence(outline: str, end: regex.Match[str], language: str) -> bool:
    if end["stop"] is None:
        return True
    before = _WORD_BEFORE.match(outline, 0, end.start())
    after = _NEXT.match(outline, end.end())
    word, following = before[0] if before else "", after[1] if after else ""
    if following.islower() and (end[0] != end["stop"] or end["stop"] in ("...", "…")):
        return False  # "Really?" she asked; well... maybe
    if end["stop"] != ".":
        return True
    if _AMBIGUOUS.fullmatch(word) and (following.islower() or following.isdigit()):
        return False
    always, before_number = _abbreviations(language)
    # In chat, people write "mr." for "Mr.", and start sentences in lower case too.
    variants = {word, word.capitalize(), word.lower()} if len(word) > 1 else {word}
    dotted = regex.fullmatch(r"(?:\p{L}\.)+\p{L}", word)
    return not (variants & always or dotted or (word.lower() in before_number and following.isdigit()))


def _outline(line: str, placeholders: Sequence[Placeholder]) -> str:
    characters, open_blocks, previous = list(line), 0, None
    for placeholder in placeholders:
        name, gap = placeholder.element, slice(previous.end if previous else 0, placeholder.start)
        if open_blocks:
            # In HTML, a line break is a space.
            characters[gap] = regex.sub(r"\s", " ", line[gap])
        fill = _VALUE if placeholder.kind == "value" else _INLINE
        if placeholder.kind == "entity":
            fill = html.unescape(placeholder.text)
        elif placeholder.kind == "accelerator":
            fill = _VALUE
        elif placeholder.kind == "tag" and name in BLOCK_ELEMENTS:
            fill = _BLOCK
            open_blocks += 0 if placeholder.partner is None else 1 if placeholder.partner > placeholder.start else -1
        elif previous and _starts_next_control(line, previous, placeholder):
            fill, characters[gap] = _BLOCK, _BLOCK * len(line[gap])
        characters[placeholder.start : placeholder.end] = fill * len(placeholder.text)
        previous = placeholder
    return "".join(characters)


def _starts_next_control(line: str, previous: Placeholder, tag: Placeholder) -> bool:
    """Whether a link or a button follows another with no word or comma between them, as in a menu."""
    adjacent = tag.element in _CONTROLS and previous.element in _CONTROLS and previous.text[1] == "/" != tag.text[1]
    return adjacent and not regex.search(r"[\w,&]", line[previous.end : tag.start].replace("&nbsp;", ""))


def _trimmed_ranges(outline: str, cuts: Sequence[int], placeholders: Sequence[Placeholder]) -> list[CharRange]:
    """Return the range between each two cuts, without surrounding space and inline tags, if it contains a letter.

    A tag stays in the range if its partner is in it, since the element's words may move.
    """
    ends, ranges = {each.start: each.end for each in placeholders}, []
    for low, high in pairwise(cuts):
        if (body := _BODY.search(outline, low, high)) and any(map(str.isalpha, body[0])):
            inside = placeholders_within(placeholders, *body.span())
            partners = [each.partner for each in inside if each.partner is not None and low <= each.partner < high]
            partners = [start for start in partners if outline[start] == _INLINE]
            ranges.append((min([body.start(), *partners]), max([body.end(), *(ends[start] for start in partners)])))
    return ranges


def split_sentences(line: str, language: str, placeholders: Sequence[Placeholder]) -> list[CharRange]:
    """Return the ranges of `line` that need translating.

    The text outside these ranges is copied unchanged: white space, tags and emoji around a sentence, and anything
    without a letter.
    """
    outline = _outline(line, placeholders)
    ends = [end.end() for end in _END.finditer(outline) if _ends_sentence(outline, end, language)]
    return _trimmed_ranges(outline, [0, *ends, len(line)], placeholders)


def split_to_fit(
    line: str, sentences: Sequence[CharRange], placeholders: Sequence[Placeholder], fits: Callable[[CharRange], bool]
) -> list[CharRange]:
    """Halve each sentence until its pieces fit: at a clause if possible, else between words, else anywhere."""
    outline = _outline(line, placeholders)
    inside = {place for placeholder in placeholders for place in range(placeholder.start + 1, placeholder.end)}

    def pieces(sentence: CharRange) -> list[CharRange]:
        if fits(sentence):
            return [sentence]
        start, end = sentence
        quarter = (end - start) // 4
        for boundary, margin in ((r"[;:,](?=\s)|[，、；]", quarter), (r"\s", quarter), (r"(?s).", 0)):
            matches = regex.finditer(boundary, outline, pos=start + margin, endpos=end - margin - 1)
            if places := [match.end() for match in matches if match.end() not in inside]:
                middle = min(places, key=lambda place: abs(2 * place - start - end))
                halves = _trimmed_ranges(outline, [start, middle, end], ())
                return [piece for half in halves for piece in pieces(half)]
        return [sentence]

    return [piece for sentence in sentences for piece in pieces(sentence)]


# The prior cost of pairing m source sentences with n translated sentences, by (m, n).
_SHAPES = {(1, 1): 0.0, (1, 2): 2.0, (2, 1): 2.0, (1, 3): 3.5, (3, 1): 3.5, (2, 2): 4.0}
_OMISSION = 1.5
_QUESTION_MISMATCH = 1.5
_VARIANCE_PER_CHARACTER = 2.0
# How many sentences a pair may lie off the diagonal. The limit shrinks for lines with thousands of sentences.
_MAX_DRIFT = 10
_MAX_DRIFT_TIMES_SENTENCES = 20_000


def _measure(sentences: Sequence[str]) -> tuple[list[int], list[bool]]:
    """Return, for each n, the total length of the first n sentences, and whether sentence n is a question."""
    is_question = [sentence.endswith(("?", "？", "؟")) for sentence in sentences]
    return list(accumulate(map(len, sentences), initial=0)), [False, *is_question]


def pair_sentences(
    source: Sequence[str], target: Sequence[str], ratio: float, *, omissions: bool
) -> list[tuple[range, range]]:
    """Return the aligned ranges of source sentences and translated sentences, in order.

    Args:
        ratio: the usual number of translated characters per source character.
        omissions: whether the translator may have skipped a sentence, as models do. A skipped sentence gets no pair.
    """
    if not source or not target:
        return []
    shapes = _SHAPES | {(1, 0): _OMISSION} if omissions else _SHAPES
    (source_length, source_question), (target_length, target_question) = _measure(source), _measure(target)

    def mismatch(i: int, j: int, m: int, n: int) -> float:
        expected, actual = source_length[i] - source_length[i - m], (target_length[j] - target_length[j - n]) / ratio
        length = (expected - actual) ** 2 / (_VARIANCE_PER_CHARACTER * (expected + actual))
        return length + _QUESTION_MISMATCH * (source_question[i] != target_question[j])

    drift = max(1, min(_MAX_DRIFT, _MAX_DRIFT_TIMES_SENTENCES // len(source)))
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0.0, 0, 0)}
    for i in range(1, len(source) + 1):
        diagonal = i * len(target) // len(source)
        for j in range(max(0, diagonal - drift), min(len(target), diagonal + drift) + 1):
            options = [
                (cost + (before[0] + (mismatch(i, j, m, n) if n else 0)), m, n)
                for (m, n), cost in shapes.items()
                if (before := best.get((i - m, j - n)))
            ]
            if options:
                best[i, j] = min(options)
    i, j = len(source), len(target)
    if (i, j) not in best:
        return [(range(i), range(j))]
    pairs = []
    while i:
        _, m, n = best[i, j]
        if n:
            pairs.append((range(i - m, i), range(j - n, j)))
        i, j = i - m, j - n
    return pairs[::-1]
