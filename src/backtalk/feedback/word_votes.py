"""Converting every kind of weak feedback to votes for and against the words of a source's translation."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from backtalk.feedback.aggregation import rate_translations, tally_choices
from backtalk.feedback.record import Record, marked_errors
from backtalk.settings import Normalisation
from backtalk.text.words import distinct_words, find_words, mark_words


@dataclass
class WordVotes:
    """The votes on the words in one source's translations.

    Attributes:
        words: the mean vote on each word or symbol that was shown, from -1 (wrong) to 1 (right).
        wanted: the words that users searched for, case-folded. Words of the source are left out, since people also
            search in the source language, and the model should not learn to leave such words untranslated.
    """

    words: dict[str, float] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)


def words_of(text: str) -> set[str]:
    return {word[0] for word in find_words(text, signs=True)}


def count_votes(feedback: Mapping[int, Record], normalisation: Normalisation) -> dict[str, WordVotes]:
    """Return the votes for each source. A vote is weighted by how much its kind of feedback says about one word."""
    votes = {record.source: WordVotes() for record in feedback.values()}
    totals: dict[tuple[str, str], float] = {}
    weights: Counter[tuple[str, str]] = Counter()
    for source, word, vote, weight in _weighted_votes(feedback, normalisation):
        totals[source, word] = totals.get((source, word), 0.0) + weight * vote
        weights[source, word] += weight
    for (source, word), total in totals.items():
        votes[source].words[word] = total / weights[source, word]
    for record in feedback.values():
        votes[record.source].wanted |= distinct_words(record.query or "") - distinct_words(record.source)
    return votes


def _weighted_votes(
    feedback: Mapping[int, Record], normalisation: Normalisation
) -> Iterator[tuple[str, str, float, int]]:
    """Yield (source, word, vote, weight) for each word that a marking, rating or choice applies to."""
    for record in feedback.values():
        if record.errors is not None:
            errors = marked_errors(record)
            for word, marked in mark_words(record.translation or "", errors):
                yield record.source, word[0], -1.0 if marked else 1.0, 4
    for rated in rate_translations(feedback, normalisation):
        for text in sorted(words_of(rated.translation)):
            yield rated.source, text, 2 * rated.reward - 1, 1
    for pair in tally_choices(feedback):
        winner, loser = words_of(pair.winner), words_of(pair.loser)
        for text in sorted(winner ^ loser):
            yield pair.source, text, (pair.share - 0.5) * (1 if text in winner else -1), 1
