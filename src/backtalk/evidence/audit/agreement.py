"""Agreement between and within raters.

A reading is one way to turn a kind of feedback into numbers. Ratings, for example, can be read raw, normalised, as
ranks or as pairwise choices. Agreement is measured for each reading.
"""

from dataclasses import replace

import numpy as np

from backtalk.evidence.audit.answers import Answers, pair, unpair
from backtalk.evidence.audit.coefficients import Floats, alpha, alpha_interval, alphas, codes, mean_interval, totals
from backtalk.evidence.audit.log import FeedbackLog
from backtalk.feedback.aggregation import normalise_ratings
from backtalk.feedback.record import Kind
from backtalk.results.audit import Agreement
from backtalk.settings import Normalisation

MAX_CATEGORIES = 11
_MIN_REPEATS = _MAX_PER_ITEM = 20
BY_WORD = "word by word"
CAPPED = f"{_MAX_PER_ITEM} to an item"
# When ratings are read as choices, a translation is paired with at most this many later translations of its source.
_PARTNERS = 15

_BASIC_READING: dict[Kind, str] = {
    "rating": "raw",
    "preference": "choices",
    "marking": "correction rate",
    "correction": "correction rate",
    "query": "recall",
}


def build_readings(
    log: FeedbackLog, kind: Kind, normalisation: Normalisation, complete: bool = True
) -> dict[str, Answers]:
    """Return the readings by name, the basic reading first. Unless `complete`, return only what a verdict needs."""
    answers = log.answers[kind]
    readings = {_BASIC_READING[kind]: answers}
    if kind == "rating" and normalisation != "none" and len(answers.named):
        values = normalise_ratings(answers.value.tolist(), answers.rater.tolist(), normalisation)
        readings["normalised"] = replace(answers, value=np.array(values))
    if (capped := _capped(readings.get("normalised", answers))) is not None:
        readings[CAPPED] = capped
    if kind in log.wrong_words and len(words := by_word(log, kind, readings.get(CAPPED, answers))):
        readings[BY_WORD] = words
    if complete and kind == "rating":
        readings["ranks"] = replace(answers, level="ordinal")
        if is_categorical(answers):
            readings["exact"] = replace(answers, level="nominal")
        if len(choices := as_choices(log, answers)):
            readings["re-paired"] = choices
    return readings


def _capped(answers: Answers) -> Answers | None:
    """Subsample the most often judged items, which would swamp α. Return None if their excess is at most 20%."""
    shared = answers.shared
    count = totals(shared.unit)
    limit = max(_MAX_PER_ITEM, np.median(count)) if len(count) else 0
    if (count - limit).clip(0).sum() <= len(shared) / 5:
        return None
    return shared.where(np.random.default_rng(0).random(len(shared)) < (_MAX_PER_ITEM / count)[shared.unit])


def is_categorical(answers: Answers) -> bool:
    return len(np.unique(answers.value)) <= MAX_CATEGORIES


def as_choices(log: FeedbackLog, ratings: Answers) -> Answers:
    """Turn a rater's ratings of two translations of one source, in the same repetition, into a choice (§5.2.1)."""
    ratings = ratings.named
    group = codes(ratings.rater, log.coded["source"][ratings.row], ratings.repetition)
    several = totals(group)[group] > 1
    ratings, group = ratings.where(several), group[several]
    order_keys = np.array([log.order_key(item) for item in np.unique(ratings.item).tolist()], dtype=np.int64)
    order = np.lexsort((order_keys[ratings.unit], group))
    found = [np.flatnonzero(group[order[gap:]] == group[order[:-gap]]) for gap in range(1, _PARTNERS + 1)]
    first = order[np.concatenate(found)]
    second = order[np.concatenate([places + gap for gap, places in enumerate(found, 1)])]
    won = np.sign(ratings.value[first] - ratings.value[second])
    items = pair(ratings.item[first], ratings.item[second])
    choices = Answers(ratings.row[first], items, ratings.rater[first], won, "ordinal")
    return choices.where(np.argsort(first, kind="stable"))


def by_word(log: FeedbackLog, kind: Kind, answers: Answers) -> Answers:
    """Return one judgement per word (1 if wrong, else 0) of the translations that were judged more than once."""
    answers = answers.where(totals(answers.unit)[answers.unit] > 1)
    flags = [log.wrong_words[kind][row] for row in answers.row.tolist()]
    lengths = np.array([len(each) for each in flags], dtype=np.int64)
    words = answers.where(np.repeat(np.arange(len(answers)), lengths))
    place = np.arange(len(words)) - np.repeat(lengths.cumsum() - lengths, lengths)
    wrong = np.frombuffer(b"".join(flags), dtype=np.uint8).astype(float)
    return Answers(words.row, pair(words.item, place), words.rater, wrong, "nominal")


def consistencies(answers: Answers, raters: int) -> Floats:
    """Return each rater's intra-rater α. It is NaN for a rater who repeated fewer than two items or never varied."""
    named = answers.named
    return alphas(named.rater, named.item, named.value, answers.level, raters)


def measure_agreement(log: FeedbackLog, name: str, answers: Answers) -> Agreement:
    shared, inter = answers.shared, answers.inter_alpha()
    # The words of a translation are not independent, nor are the pairs of a source, so they are resampled together.
    clusters = {BY_WORD: unpair(shared.item)[0], "re-paired": log.coded["source"][shared.row]}
    interval = alpha_interval(shared.unit, shared.value, answers.level, clusters.get(name, shared.unit))
    intra = consistencies(answers, len(log.raters))
    intra = intra[~np.isnan(intra)]
    items, named = len(totals(shared.unit)), answers.named
    retests = named.where(slice(None) if (named.repetition == 1).sum() >= _MIN_REPEATS else slice(0))
    retest, retest_clusters = codes(retests.rater, retests.item), codes(retests.rater, log.coded["source"][retests.row])
    return Agreement(
        level=answers.level,
        shared_items=items,
        second_opinions=len(shared) - items,
        inter_alpha=inter,
        inter_interval=None if inter is None else interval,
        intra_alpha=float(intra.mean()) if len(intra) else None,
        intra_interval=mean_interval(intra),
        intra_spread=float(intra.std()) if len(intra) else None,
        intra_raters=len(intra),
        retest_alpha=alpha(retest, retests.value, answers.level),
        retest_interval=alpha_interval(retest, retests.value, answers.level, retest_clusters),
    )
