"""Choosing among the candidate translations of one line, from the feedback on that line.

A translation's quality is modelled as the mean quality of its words, with a Gaussian prior. A rating observes that
mean, a choice observes a difference of two means, and a marking observes each word. So feedback on one candidate also
counts for the others that share its words. The candidate with the highest posterior mean is shown. There is no bonus
for uncertainty: on real traffic, too few lines return often enough to repay it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from backtalk.feedback.faults import BAD, GOOD, labelled_words, marked_words, qualities, rejects
from backtalk.feedback.record import Record
from backtalk.feedback.word_votes import words_of

# The prior. A candidate that the engine ranks high is a little more likely to be good.
_WORD_QUALITY, _RANK_WEIGHT = 0.75, 0.015
_WORD_VARIANCE, _LINE_VARIANCE = 0.16, 0.04
_RATING_VARIANCE, _MARK_VARIANCE = 0.04, 0.1
_CHOICE_MARGIN = {"translation": 0.2, "other": -0.2, "tie": 0.0}


def choose(ranks: Mapping[str, int], feedback: Sequence[Record]) -> str:
    """Return the candidate to show. `ranks` has each one's rank in its search, from 1. `feedback` is oldest first.

    In this order, the choice avoids the words that were just marked, keeps the best of the well-rated candidates,
    avoids the translation that was just rejected, avoids badly rated ones, and follows the posterior.
    """
    own = {text: fmean(found.values()) for text, found in qualities(dict(enumerate(feedback))).items()}
    stars = qualities({at: each for at, each in enumerate(feedback) if each.rating is not None})
    bad = {text for text, found in stars.items() if fmean(found.values()) < BAD}
    expected = dict(zip(ranks, _posterior_means(ranks, feedback), strict=True))
    *earlier, last = feedback
    # A repeated objection forces no change. Otherwise a line with no flawless candidate would never settle.
    is_new = not any(each.kinds == last.kinds and rejects(each, last.translation or "") for each in earlier)
    marked = marked_words(last) if is_new else frozenset()

    def merit(text: str) -> tuple[float, ...]:
        proven = own[text] if own.get(text, 0) >= GOOD else 0.0
        is_rejected = (is_new or text in bad) and rejects(last, text)
        return marked.isdisjoint(words_of(text)), proven, not is_rejected, text not in bad, expected[text]

    return max(ranks, key=merit)


def _posterior_means(ranks: Mapping[str, int], feedback: Sequence[Record]) -> list[float]:
    texts = [*ranks, *(text for each in feedback for text in (each.translation, each.other) if text is not None)]
    words = {text: words_of(text) for text in dict.fromkeys(texts)}
    columns = {word: at for at, word in enumerate(sorted(set().union(*words.values())))}
    # A text that is shorter than the first candidate is charged for the missing words.
    features, usual_length = {text: np.zeros(len(columns)) for text in words}, len(words[texts[0]])
    for text, found in words.items():
        features[text][[columns[word] for word in found]] = 1 / max(1, len(found), usual_length)
    identity = np.eye(len(columns))

    def observations() -> Iterator[tuple[np.ndarray, float, float]]:
        """Yield the weight of each word in an observed value, that value, and its variance."""
        for record in feedback:
            shown = features[record.translation or ""]
            if record.unit_rating is not None:
                yield shown, record.unit_rating, _RATING_VARIANCE
            if record.preferred is not None:
                yield shown - features[record.other or ""], _CHOICE_MARGIN[record.preferred], _RATING_VARIANCE
        labels = Counter(each for record in feedback if record.errors is not None for each in labelled_words(record))
        for (word, is_marked), count in labels.items():
            yield identity[columns[word]], float(not is_marked), _MARK_VARIANCE / count

    candidates, places = np.array([features[text] for text in ranks]), np.array(list(ranks.values()))
    quality = np.full(len(columns), _WORD_QUALITY)
    if observed := list(observations()):
        rows, values, variances = map(np.array, zip(*observed, strict=True))
        prior, weighted = _WORD_VARIANCE * identity + _LINE_VARIANCE, rows.T / variances
        quality += np.linalg.solve(identity + prior @ (weighted @ rows), prior @ (weighted @ (values - rows @ quality)))
    # Rounding makes ties fall the same way on every machine.
    return list(np.round(candidates @ quality - _RANK_WEIGHT * np.log(places), 9))
