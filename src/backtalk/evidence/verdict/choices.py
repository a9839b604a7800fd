"""People's blind choices between two versions' translations, as direct evidence."""

import random
from collections.abc import Iterable, Sequence

from scipy.special import bdtr

from backtalk.evidence.verdict.guards import Outputs
from backtalk.feedback.record import Record, system_name
from backtalk.results import Choices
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


def count_choices(
    feedback: Iterable[Record], versions: tuple[int, int], candidate: Outputs, baseline: Outputs
) -> Choices | None:
    """Give each source one vote, by the majority of its raters, and run a two-sided sign test without the ties."""
    leads: dict[str, int] = {}
    for record in feedback:
        if (sign := vote(record, versions, candidate, baseline)) is not None:
            leads[source_key(record.source)] = leads.get(source_key(record.source), 0) + sign
    if not leads:
        return None
    won, lost = sum(lead > 0 for lead in leads.values()), sum(lead < 0 for lead in leads.values())
    p = min(1.0, 2 * float(bdtr(min(won, lost), won + lost, 0.5))) if won + lost else 1.0
    return Choices(won, lost, len(leads) - won - lost, p)


def blind_pairs(sources: Sequence[str], candidate: Outputs, baseline: Outputs) -> list[Record]:
    """Return a record with both versions' translations, in random order, for each source on which they differ."""
    rng = random.SystemRandom()
    pairs = [(source, [candidate[source].text, baseline[source].text]) for source in sources]
    shuffled = ((source, rng.sample(texts, 2)) for source, texts in pairs if texts[0] != texts[1])
    return [Record(source=source, translation=first, other=second) for source, (first, second) in shuffled]
