"""Weak feedback of every kind in one currency: votes for and against the words of a source's translation."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from backtalk.feedback.aggregation import rate_translations, tally_choices
from backtalk.feedback.record import Record, marked_errors
from backtalk.settings import Normalisation
from backtalk.text.words import distinct_words, find_words, mark_words


@dataclass
class Votes:
    """What is known of one source's translation.

    Attributes:
        words: the mean vote on each word or sign that was shown, from -1 (wrong) to 1 (right).
        wanted: the words that users searched for, without their case.
    """

    words: dict[str, float] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)


def words_of(text: str) -> set[str]:
    return {word[0] for word in find_words(text, signs=True)}


def count_votes(feedback: Mapping[int, Record], normalisation: Normalisation) -> dict[str, Votes]:
    """Return the votes for each source. Each vote counts by how much its kind can say about a single word."""
    votes = {record.source: Votes() for record in feedback.values()}
    totals: dict[tuple[str, str], float] = {}
    weights: Counter[tuple[str, str]] = Counter()
    for source, word, vote, weight in _ballots(feedback, normalisation):
        totals[source, word] = totals.get((source, word), 0.0) + weight * vote
        weights[source, word] += weight
    for (source, word), total in totals.items():
        votes[source].words[word] = total / weights[source, word]
    for record in feedback.values():
        votes[record.source].wanted |= distinct_words(record.query or "")
    return votes


def _ballots(feedback: Mapping[int, Record], normalisation: Normalisation) -> Iterator[tuple[str, str, float, int]]:
    for record in feedback.values():
        if record.errors is not None:
            errors = marked_errors(record)
            for word, marked in mark_words(record.translation or "", errors):
                yield record.source, word[0], -1.0 if marked else 1.0, 4
    for rated in rate_translations(feedback, normalisation):
        for text in sorted(words_of(rated.translation)):
            yield rated.source, text, 2 * rated.reward - 1, 1
    for duel in tally_choices(feedback):
        winner, loser = words_of(duel.winner), words_of(duel.loser)
        for text in sorted(winner ^ loser):
            yield duel.source, text, (duel.share - 0.5) * (1 if text in winner else -1), 1
