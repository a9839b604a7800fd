"""The rule that decides whether a candidate is better."""

from collections.abc import Sequence

from backtalk.results import Choices, Contrast, Guard, Verdict
from backtalk.settings import JudgeSettings
from backtalk.storage.database.parts import MIN_JUDGED

Ruling = tuple[Verdict, list[str]]


def shortage(judged: int) -> str | None:
    """Return why references cannot make a verdict `better`, and what to collect; None if they can."""
    if judged >= MIN_JUDGED:
        return None
    return (
        f"No verdict can be `better` yet: that takes {MIN_JUDGED} held-out sources with a trusted reference, and "
        f"there are {judged}. Have at least {MIN_JUDGED - judged} more typical sentences translated (200 show "
        "smaller gains), and give them with --dev FILE. Or have people choose blindly between the two versions' "
        f"translations of at least {MIN_JUDGED} sources, as `backtalk campaign create --mode ab` lets them."
    )


def decide(
    chrf: Contrast | None,
    judged: int,
    guards: Sequence[Guard],
    settings: JudgeSettings,
    against: int,
    attempt: int,
    choices: Choices | None = None,
) -> Ruling:
    """Return the verdict and its reasons.

    Args:
        chrf: the candidate's chrF against that of version `against`, on `judged` sources.
        attempt: which candidate this is on the same judged data. The k-th must reach alpha / k.
        choices: with enough of both these and references, each test must reach half of that.
    """
    vetoes = [f"The guard “{guard.name}” objects: {guard.detail}." for guard in guards if guard.objects]
    chosen = choices is not None and choices.sources >= MIN_JUDGED
    alpha = settings.alpha / attempt / (2 if chosen and judged >= MIN_JUDGED else 1)
    stricter = f", since this is candidate {attempt} on the same judged data" if attempt > 1 else ""
    rulings = [_by_references(chrf, judged, settings, against, alpha, stricter)] if chrf else []
    rulings += [_by_choices(choices, settings, against, alpha, stricter)] if choices else []
    verdicts = {verdict for verdict, _ in rulings}
    verdict: Verdict = (
        "worse" if vetoes or "worse" in verdicts else "better" if "better" in verdicts else "inconclusive"
    )
    # A ruling is its finding and then its conclusion, which is left out if something else decided.
    reasons = [reason for own, reasons in rulings for reason in (reasons if own == verdict else reasons[:1])]
    if verdict == "inconclusive" and not chosen and (lacking := shortage(judged)):
        reasons.append(lacking)
    return verdict, [*reasons, *vetoes] if "worse" in verdicts else [*vetoes, *reasons]


def _by_references(
    chrf: Contrast, judged: int, settings: JudgeSettings, against: int, alpha: float, stricter: str
) -> Ruling:
    finding = (
        f"chrF is {chrf.value + chrf.difference:.1f} against version {against}'s {chrf.value:.1f} "
        f"({chrf.difference:+.1f}, p = {chrf.p:.2g}) on {judged:,} held-out sources."
    )
    if chrf.difference < 0 and chrf.p < settings.alpha:
        return "worse", [finding, "That loss is too large to be chance."]
    if judged < MIN_JUDGED:
        return "inconclusive", [finding]
    if chrf.difference <= 0 or chrf.difference < settings.margin:
        return "inconclusive", [finding, f"A better version must gain at least {settings.margin:g} chrF."]
    if chrf.p >= alpha:
        advice = "More references, given with --dev FILE, would settle it."
        return "inconclusive", [finding, f"That gain could be chance: p must be below {alpha:.2g}{stricter}. {advice}"]
    return "better", [finding, f"That gain is too large to be chance (p is below {alpha:.2g}), and no guard objects."]


def _by_choices(choices: Choices, settings: JudgeSettings, against: int, alpha: float, stricter: str) -> Ruling:
    finding = (
        f"People preferred it on {choices.won:,} sources and version {against} on {choices.lost:,}, with "
        f"{choices.tied:,} ties (p = {choices.p:.2g})."
    )
    if choices.lost > choices.won and choices.p < settings.alpha:
        return "worse", [finding, "That deficit is too large to be chance."]
    if choices.sources < MIN_JUDGED:
        return "inconclusive", [finding, f"Choices decide from {MIN_JUDGED} sources on."]
    if choices.won <= choices.lost or choices.p >= alpha:
        return "inconclusive", [finding, f"That could be chance: p must be below {alpha:.2g}{stricter}."]
    return "better", [finding, f"That lead is too large to be chance (p is below {alpha:.2g}), and no guard objects."]
