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
    """Whether the record says that it compares two of the project's versions."""
    return is_choice(record) and {record.system, record.other_system} <= set(map(system_name, versions))


def vote(record: Record, versions: tuple[int, int], candidate: Outputs, baseline: Outputs) -> int | None:
    """Return 1 for the candidate, -1 for the baseline and 0 for a tie; None if it compares something else."""
    if not is_choice(record):
        return None
    sign = {"translation": 1, "other": -1, "tie": 0}[str(record.preferred)]
    ways = [((record.system, record.other_system), tuple(map(system_name, versions)))]
    if record.source in candidate:
        shown = (record.translation or "").strip(), (record.other or "").strip()
        ways.append((shown, (candidate[record.source].text.strip(), baseline[record.source].text.strip())))
    for seen, ours in ways:
        if seen in (ours, ours[::-1]):
            return sign if seen == ours else -sign
    return None


def count_choices(
    feedback: Iterable[Record], versions: tuple[int, int], candidate: Outputs, baseline: Outputs
) -> Choices | None:
    """Give each source one vote, by its raters' majority, and take the two-sided sign test of those that are no tie."""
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
    """Return the two versions' translations of each source where they differ, in an order that tells nothing."""
    rng = random.SystemRandom()
    pairs = [(source, [candidate[source].text, baseline[source].text]) for source in sources]
    shuffled = ((source, rng.sample(texts, 2)) for source, texts in pairs if texts[0] != texts[1])
    return [Record(source=source, translation=first, other=second) for source, (first, second) in shuffled]
