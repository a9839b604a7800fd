"""People's blind choices between two versions' translations, as direct evidence."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from backtalk.evidence.sequential import sign_test
from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.record import Record, system_name
from backtalk.results import Choices
from backtalk.storage.database.parts import MIN_JUDGED
from backtalk.text.source_keys import source_key


def is_choice(record: Record) -> bool:
    return record.origin == "trusted" and record.preferred is not None and record.translation != record.other


def names_versions(record: Record, versions: Iterable[int]) -> bool:
    """Return whether the record is a choice that names two of the given versions as its systems."""
    return is_choice(record) and {record.system, record.other_system} <= set(map(system_name, versions))


def vote(record: Record, versions: tuple[int, int], candidate: Outputs, baseline: Outputs) -> int | None:
    """Return 1 if the candidate won, -1 if the baseline won, 0 for a tie, and None for any other record."""
    if not is_choice(record):
        return None
    sign = {"translation": 1, "other": -1, "tie": 0}[str(record.preferred)]
    identifiers = [((record.system, record.other_system), tuple(map(system_name, versions)))]
    if record.source in candidate:
        shown = (record.translation or "").strip(), (record.other or "").strip()
        identifiers.append((shown, (candidate[record.source].text.strip(), baseline[record.source].text.strip())))
    for in_record, expected in identifiers:
        if in_record in (expected, expected[::-1]):
            return sign if in_record == expected else -sign
    return None


def source_votes(
    feedback: Iterable[Record], versions: tuple[int, int], candidate: Outputs, baseline: Outputs
) -> dict[str, int]:
    """Return the candidate's lead in raters, by the key of each source on which people chose.

    A rater's repeated choices on a source make one vote. Each record without a rater counts as a new rater's.
    """
    by_rater: Counter[tuple[str, str | int]] = Counter()
    for position, record in enumerate(feedback):
        if (sign := vote(record, versions, candidate, baseline)) is not None:
            by_rater[source_key(record.source), position if record.rater is None else record.rater] += sign
    leads: dict[str, int] = {}
    for (key, _), lead in by_rater.items():
        leads[key] = leads.get(key, 0) + (lead > 0) - (lead < 0)
    return leads


def count_choices(leads: Mapping[str, int]) -> Choices | None:
    """Give each source one vote, by the majority of its raters, and run a two-sided sequential sign test."""
    won, lost = sum(lead > 0 for lead in leads.values()), sum(lead < 0 for lead in leads.values())
    return Choices(won, lost, len(leads) - won - lost, _two_sided(won, lost)) if leads else None


def _two_sided(won: int, lost: int) -> float:
    return min(1.0, 2 * sign_test(max(won, lost), min(won, lost)))


def could_decide(choices: Choices | None, rows: int, threshold: float) -> bool:
    """Return whether the candidate would be better if it won on `rows` more sources."""
    so_far = choices or Choices(0, 0, 0, 1.0)
    won = so_far.won + rows
    return so_far.sources + rows >= MIN_JUDGED and won > so_far.lost and _two_sided(won, so_far.lost) < threshold


def blind_pairs(sources: Sequence[str], candidate: Outputs, baseline: Outputs) -> list[Record]:
    """Return a record with both versions' translations, in random order, for each source on which they differ."""
    rng = random.SystemRandom()
    pairs = [(source, [candidate[source].text, baseline[source].text]) for source in sources]
    shuffled = ((source, rng.sample(texts, 2)) for source, texts in pairs if texts[0] != texts[1])
    return [Record(source=source, translation=first, other=second) for source, (first, second) in shuffled]
