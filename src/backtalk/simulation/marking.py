"""Two ways to mark a translation's errors, given a reference."""

from backtalk.text.common_runs import common_run_lengths
from backtalk.text.edits import word_edits
from backtalk.text.words import Stretch, find_words, join_marked, mark_words


def by_edits(translation: str, reference: str) -> list[Stretch]:
    """Return the words that the shortest edit replaces or deletes, and as empty stretches where it inserts."""
    return [wrong for wrong, _ in word_edits(translation, reference)]


def by_substrings(translation: str, reference: str) -> list[Stretch]:
    """Return all but the longest run of words that the reference shares; runs as long count too (§7.2.1)."""
    words, right = find_words(translation, signs=True), [word[0] for word in find_words(reference, signs=True)]
    runs = common_run_lengths([word[0] for word in words], right)
    longest = max([1, *runs])
    sound = [(words[last - run + 1].start(), words[last].end()) for last, run in enumerate(runs) if run == longest]
    return join_marked([(word, not is_sound) for word, is_sound in mark_words(translation, sound)])
