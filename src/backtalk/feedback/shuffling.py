"""Feedback with its information taken out and all else kept: the same sources, translations and amounts."""

import random
from collections.abc import Iterable, Iterator, Sequence

from backtalk.feedback.queries import query_fault
from backtalk.feedback.record import Record, Span
from backtalk.feedback.rewards import Reward, RewardContext
from backtalk.text.words import distinct_words, mark_words

_FLIPPED = {"translation": "other", "other": "translation", "tie": "tie"}


def shuffle_feedback(feedback: Iterable[Record], seed: int) -> dict[int, Record]:
    """Return records of one kind each, numbered anew."""
    records, rng = list(feedback), random.Random(seed)
    shuffled = [
        *_ratings([record for record in records if record.rating is not None], rng),
        *_preferences([record for record in records if record.preferred is not None], rng),
        *_markings([record for record in records if record.errors is not None], rng),
        *_queries([record for record in records if record.query is not None and not query_fault(record)], rng),
        # Another sentence's correction would wreck the model, and so make any feedback look useful.
        *(
            _shown(record, correction=record.translation)
            for record in records
            if record.correction and record.translation
        ),
    ]
    return dict(enumerate(shuffled, 1))


def _shown(record: Record, **feedback: object) -> Record:
    shown = Record.model_construct(source=record.source, translation=record.translation, log_prob=record.log_prob)
    return shown.model_copy(update=feedback)


def _traded(records: Sequence[Record], rng: random.Random) -> Iterator[tuple[Record, Record]]:
    """Pair each translation with all the records of a random one, so that as many end up approved as before."""
    items: dict[tuple[str, str | None], list[Record]] = {}
    for record in records:
        items.setdefault((record.source, record.translation), []).append(record)
    groups = list(items.values())
    for own, others in zip(groups, rng.sample(groups, len(groups)), strict=True):
        yield from ((own[0], other) for other in others)


def _ratings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    for own, other in _traded(records, rng):
        yield _shown(own, rating=other.rating, scale=other.scale, rater=other.rater)


def _preferences(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    flips: dict[tuple[str, frozenset[str | None]], bool] = {}
    for record in records:
        flip = flips.setdefault((record.source, frozenset([record.translation, record.other])), rng.random() < 0.5)
        yield _shown(
            record, other=record.other, preferred=_FLIPPED[str(record.preferred)] if flip else record.preferred
        )


def _markings(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    lines = [mark_words(r.translation or "", [(span.start, span.end) for span in r.errors or ()]) for r in records]
    marks = [marked for words in lines for _, marked in words]
    rng.shuffle(marks)
    for record, words in zip(records, lines, strict=True):
        yield _shown(record, errors=tuple(Span(start=word.start(), end=word.end()) for word, _ in words if marks.pop()))


def _queries(records: Sequence[Record], rng: random.Random) -> Iterator[Record]:
    """Each translation gets another's query, with as many words found as that had, drawn from its own."""
    for own, other in _traded(records, rng):
        asked, present = distinct_words(other.query or ""), sorted(distinct_words(own.translation or ""))
        missed = asked - distinct_words(other.translation or "")
        found = rng.sample(present, min(len(present), len(asked - missed)))
        yield _shown(own, query=" ".join([*found, *sorted(missed)]))


def shuffle_reward(reward: Reward, seed: int) -> Reward:
    """Return a reward that gives the same numbers, each to a random one of the translations asked about."""

    def shuffled(goals: Sequence[RewardContext], translations: Sequence[str]) -> list[float]:
        values = reward(goals, translations)
        return random.Random(f"{seed} {list(translations)}").sample(values, len(values))

    shuffled.needs_references = getattr(reward, "needs_references", False)  # type: ignore[attr-defined]
    return shuffled
