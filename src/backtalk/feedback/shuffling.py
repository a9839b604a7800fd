"""Shuffled feedback for control runs. It has the same sources, translations and amounts, but no information."""

import random
from collections.abc import Iterable, Iterator, Sequence

from backtalk.feedback.queries import query_defect
from backtalk.feedback.record import Record, Span
from backtalk.feedback.teachers import Reward, RewardContext
from backtalk.text.words import distinct_words, mark_words

_FLIPPED = {"translation": "other", "other": "translation", "tie": "tie"}


def shuffle_feedback(feedback: Iterable[Record], seed: int) -> dict[int, Record]:
    """Shuffle each kind of feedback separately. Return newly numbered records, each with one kind of feedback."""
    records, rng = list(feedback), random.Random(seed)
    shuffled = [
        *_ratings([record for record in records if record.rating is not None], rng),
        *_preferences([record for record in records if record.preferred is not None], rng),
        *_markings([record for record in records if record.errors is not None], rng),
        *_queries([record for record in records if record.query is not None and not query_defect(record)], rng),
        # A correction is replaced by the unedited translation. Another sentence's correction would damage the model,
        # and so make any real feedback look useful.
        *(
            _with_feedback(record, correction=record.translation)
            for record in records
            if record.correction and record.translation
        ),
    ]
    return dict(enumerate(shuffled, 1))


def _with_feedback(record: Record, **feedback: object) -> Record:
    """Return a record with the source and translation of `record`, and the given feedback."""
    shown = Record.model_construct(source=record.source, translation=record.translation, log_prob=record.log_prob)
    return shown.model_copy(update=feedback)


def _random_pairs(records: Sequence[Record], rng: random.Random) -> Iterator[tuple[Record, Record]]:
    """Pair each translation with all records of a random translation, so that as many are approved as before."""
    items: dict[tuple[str, str | None], list[Record]] = {}
    for record in records:
        items.setdefault((record.source, record.translation), []).append(record)
    groups = list(items.values())
    for original, others in zip(groups, rng.sample(groups, len(groups)), strict=True):
        yield from ((original[0], other) for other in others)


def _ratings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    for original, other in _random_pairs(records, rng):
        yield _with_feedback(original, rating=other.rating, scale=other.scale, rater=other.rater)


def _preferences(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    flips: dict[tuple[str, frozenset[str | None]], bool] = {}
    for record in records:
        flip = flips.setdefault((record.source, frozenset([record.translation, record.other])), rng.random() < 0.5)
        yield _with_feedback(
            record, other=record.other, preferred=_FLIPPED[str(record.preferred)] if flip else record.preferred
        )


def _markings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    lines = [mark_words(r.translation or "", [(span.start, span.end) for span in r.errors or ()]) for r in records]
    marks = [marked for words in lines for _, marked in words]
    rng.shuffle(marks)
    for record, words in zip(records, lines, strict=True):
        yield _with_feedback(
            record, errors=tuple(Span(start=word.start(), end=word.end()) for word, _ in words if marks.pop())
        )


def _queries(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Give each translation another translation's query.

    The words that matched the other translation are replaced by equally many random words of this translation, so that
    the number of matches is kept.
    """
    for original, other in _random_pairs(records, rng):
        asked, present = distinct_words(other.query or ""), sorted(distinct_words(original.translation or ""))
        missed = asked - distinct_words(other.translation or "")
        found = rng.sample(present, min(len(present), len(asked - missed)))
        yield _with_feedback(original, query=" ".join([*found, *sorted(missed)]))


def shuffle_reward(reward: Reward, seed: int) -> Reward:
    """Wrap a reward function so that it returns the rewards of each batch in a random order."""

    def shuffled(contexts: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        values = reward(contexts, translations)
        return random.Random(f"{seed} {list(translations)}").sample(values, len(values))

    shuffled.needs_references = getattr(reward, "needs_references", False)  # type: ignore[attr-defined]
    return shuffled
