"""The ways in which a kind of feedback can be read, and how far raters agree in each."""

from dataclasses import replace

import numpy as np

from backtalk.evidence.audit.answers import Answers, pair, unpair
from backtalk.evidence.audit.coefficients import (
    Floats,
    Ints,
    alpha,
    alpha_interval,
    alphas,
    codes,
    mean_interval,
    totals,
)
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.feedback.aggregation import normalise_ratings
from backtalk.feedback.record import Kind
from backtalk.results.audit import Agreement
from backtalk.settings import Normalisation

MAX_CATEGORIES = 11
_LEAST_REPEATS = _MOST_OF_AN_ITEM = 20
CAPPED = f"{_MOST_OF_AN_ITEM} to an item"
# Of a source's translations, each is paired with at most this many that follow it.
_PARTNERS = 15

_PLAIN: dict[Kind, str] = {
    "rating": "raw",
    "preference": "choices",
    "marking": "correction rate",
    "correction": "correction rate",
    "query": "recall",
}


def list_readings(
    log: FeedbackLog, kind: Kind, normalisation: Normalisation, all_of_them: bool = True
) -> dict[str, Answers]:
    """Return the readings by name, the plainest first. Without `all_of_them`, only those that a verdict goes by."""
    answers = log.answers[kind]
    readings = {_PLAIN[kind]: answers}
    if kind == "rating" and normalisation != "none" and len(answers.named):
        values = normalise_ratings(answers.value.tolist(), answers.rater.tolist(), normalisation)
        readings["normalised"] = answers.valued(np.array(values))
    if (capped := _capped(readings.get("normalised", answers))) is not None:
        readings[CAPPED] = capped
    if not all_of_them:
        return readings
    if kind == "rating":
        readings["ranks"] = replace(answers, level="ordinal")
        if is_categorical(answers):
            readings["exact"] = replace(answers, level="nominal")
        if len(choices := as_choices(log, answers)):
            readings["re-paired"] = choices
    elif kind in log.wrong_words and len(words := by_word(log, kind, answers)):
        readings["word by word"] = words
    return readings


def _capped(answers: Answers) -> Answers | None:
    """Return a sample without the excess of popular items, if that is a fifth of all. They would swamp the others."""
    shared = answers.shared
    count = totals(shared.unit)
    limit = max(_MOST_OF_AN_ITEM, np.median(count)) if len(count) else 0
    if (count - limit).clip(0).sum() <= len(shared) / 5:
        return None
    return shared.where(np.random.default_rng(0).random(len(shared)) < (_MOST_OF_AN_ITEM / count)[shared.unit])


def is_categorical(answers: Answers) -> bool:
    return len(np.unique(answers.value)) <= MAX_CATEGORIES


def as_choices(log: FeedbackLog, ratings: Answers) -> Answers:
    """Return a choice for each two translations of a source that a rater rated, showing by showing (§5.2.1)."""
    ratings = ratings.named
    sitting = codes(ratings.rater, log.coded["source"][ratings.row], ratings.showing)
    several = totals(sitting)[sitting] > 1
    ratings, sitting = ratings.where(several), sitting[several]
    lots = np.array([log.lot(item) for item in np.unique(ratings.item).tolist()], dtype=np.int64)
    order = np.lexsort((lots[ratings.unit], sitting))
    found = [np.flatnonzero(sitting[order[gap:]] == sitting[order[:-gap]]) for gap in range(1, _PARTNERS + 1)]
    first = order[np.concatenate(found)]
    second = order[np.concatenate([places + gap for gap, places in enumerate(found, 1)])]
    won = np.sign(ratings.value[first] - ratings.value[second])
    items = pair(ratings.item[first], ratings.item[second])
    choices = Answers(ratings.row[first], items, ratings.rater[first], won, "ordinal")
    return choices.where(np.argsort(first, kind="stable"))


def by_word(log: FeedbackLog, kind: Kind, answers: Answers) -> Answers:
    """Return an answer for each word of the translations that were judged more than once: 1 if it is wrong."""
    answers = answers.where(totals(answers.unit)[answers.unit] > 1)
    flags = [log.wrong_words[kind][row] for row in answers.row.tolist()]
    lengths = np.array([len(each) for each in flags], dtype=np.int64)
    words = answers.where(np.repeat(np.arange(len(answers)), lengths))
    place = np.arange(len(words)) - np.repeat(lengths.cumsum() - lengths, lengths)
    wrong = np.frombuffer(b"".join(flags), dtype=np.uint8).astype(float)
    return Answers(words.row, pair(words.item, place), words.rater, wrong, "nominal")


def consistencies(answers: Answers, raters: int) -> Floats:
    """Return each rater's own α, NaN for those who judged fewer than two items again or never varied."""
    named = answers.named
    return alphas(named.rater, named.item, named.value, answers.level, raters)


def measure_agreement(log: FeedbackLog, name: str, answers: Answers) -> Agreement:
    shared, inter = answers.shared, answers.inter_alpha()
    # The words of a translation, and the pairs of a source, stand or fall together.
    clusters: dict[str, Ints] = {"word by word": unpair(shared.item)[0], "re-paired": log.coded["source"][shared.row]}
    interval = alpha_interval(shared.unit, shared.value, answers.level, clusters.get(name, shared.unit))
    own = consistencies(answers, len(log.raters))
    own = own[~np.isnan(own)]
    items, named = len(totals(shared.unit)), answers.named
    retests = named.where(slice(None) if (named.showing == 1).sum() >= _LEAST_REPEATS else slice(0))
    retest, sitting = codes(retests.rater, retests.item), codes(retests.rater, log.coded["source"][retests.row])
    return Agreement(
        level=answers.level,
        shared_items=items,
        second_opinions=len(shared) - items,
        inter_alpha=inter,
        inter_interval=None if inter is None else interval,
        intra_alpha=float(own.mean()) if len(own) else None,
        intra_interval=mean_interval(own),
        intra_spread=float(own.std()) if len(own) else None,
        intra_raters=len(own),
        retest_alpha=alpha(retest, retests.value, answers.level),
        retest_interval=alpha_interval(retest, retests.value, answers.level, sitting),
    )
