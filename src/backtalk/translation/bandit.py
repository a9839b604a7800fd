"""Choosing among the candidate translations of one line, from the feedback on that line.

A translation's quality is modelled as the mean quality of its words, with a Gaussian prior. A rating observes that mean,
a choice observes a difference of two means, and a marking observes each word. So feedback on one candidate also counts
for the others that share its words. The candidate with the highest upper confidence bound is shown.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from backtalk.feedback.faults import is_about, labelled_words, marked_words, rejects
from backtalk.feedback.record import Record
from backtalk.feedback.word_votes import words_of

# The prior: a word that all candidates have is more likely right than one that few have.
_RARE_WORD_QUALITY, _CONSENSUS_WEIGHT = 0.3, 0.5
_WORD_VARIANCE, _LINE_VARIANCE = 0.16, 0.04
_RATING_VARIANCE, _MARK_VARIANCE = 0.03, 0.1
_CHOICE_MARGIN = {"translation": 0.2, "other": -0.2, "tie": 0.0}
_EXPLORATION = 1.0
# A candidate that is shorter than the usual translation is charged for this share of the missing words.
_SHORTNESS_PENALTY = 0.5


def choose(candidates: Sequence[str], feedback: Sequence[Record]) -> int:
    """Return the index of the candidate to show. The first is the usual translation, and `feedback` is oldest first.

    A translation that was rejected at its first judgement is not shown next, and nor are its marked words, if possible.
    """
    texts = [*candidates, *(text for each in feedback for text in (each.translation, each.other) if text)]
    words = {text: words_of(text) for text in dict.fromkeys(texts)}
    columns = {word: at for at, word in enumerate(sorted(set().union(*words.values())))}
    usual_length = len(words[candidates[0]])

    def features(text: str | None) -> np.ndarray:
        row, found = np.zeros(len(columns)), words.get(text or "", set())
        row[[columns[word] for word in found]] = 1
        return row / max(1, len(found) + _SHORTNESS_PENALTY * max(0, usual_length - len(found)))

    def observations(record: Record) -> Iterator[tuple[np.ndarray, float, float]]:
        if record.unit_rating is not None:
            yield features(record.translation), record.unit_rating, _RATING_VARIANCE
        if record.preferred is not None:
            yield (
                features(record.translation) - features(record.other),
                _CHOICE_MARGIN[record.preferred],
                _RATING_VARIANCE,
            )
        for word, marked in labelled_words(record) if record.errors is not None else ():
            yield np.eye(1, len(columns), columns[word])[0], float(not marked), _MARK_VARIANCE

    arms = np.array(list(map(features, candidates)))
    mean = _RARE_WORD_QUALITY + _CONSENSUS_WEIGHT * np.average(
        arms > 0, axis=0, weights=1 / np.arange(2, len(arms) + 2)
    )
    precision = np.linalg.inv(_WORD_VARIANCE * np.eye(len(columns)) + _LINE_VARIANCE)
    rows, values, variances = map(
        np.array, zip(*(each for record in feedback for each in observations(record)), strict=True)
    )
    covariance = np.linalg.inv(precision + rows.T @ (rows / variances[:, None]))
    quality = arms @ covariance @ (precision @ mean + rows.T @ (values / variances))
    # Only the doubt about the difference from the best candidate is worth a try. A line that came often will return.
    differences = arms - arms[quality.argmax()]
    doubt = np.sqrt(np.maximum(0, ((differences @ covariance) * differences).sum(axis=1)))
    bounds = quality + _EXPLORATION * math.sqrt(math.log(1 + len(feedback))) * doubt
    return max(range(len(candidates)), key=lambda at: (-_objections(candidates[at], feedback), bounds[at]))


def _objections(candidate: str, feedback: Sequence[Record]) -> int:
    """Return 2 if the latest record rejects the candidate, 1 if it has that record's marked words, and otherwise 0."""
    *earlier, last = feedback
    if last.translation and any(is_about(each, last.translation) for each in earlier):
        return 0
    return 2 if rejects(last, candidate) else int(not marked_words(last).isdisjoint(words_of(candidate)))
