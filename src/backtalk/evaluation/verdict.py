"""The rule that decides whether a candidate is better."""

from collections.abc import Sequence

from backtalk.results import Contrast, Guard, Verdict
from backtalk.settings import JudgeSettings
from backtalk.store.parts import MIN_JUDGED


def shortage(judged: int) -> str | None:
    """Return why no verdict can be `better` on so many judged sources, and what to collect; None if one can."""
    if judged >= MIN_JUDGED:
        return None
    return (
        f"No verdict can be `better`: that takes {MIN_JUDGED} held-out sources with a trusted reference, and "
        f"there are {judged}. Have at least {MIN_JUDGED - judged} more typical sentences translated (200 show "
        "smaller gains), and give them with --dev FILE."
    )


def decide(
    chrf: Contrast | None, judged: int, guards: Sequence[Guard], settings: JudgeSettings, against: int, attempt: int
) -> tuple[Verdict, list[str]]:
    """Return the verdict and its reasons.

    Args:
        chrf: the candidate's chrF against that of version `against`, on `judged` sources.
        attempt: which candidate this is on the same judged data. The k-th must reach alpha / k.
    """
    vetoes = [f"The guard “{guard.name}” objects: {guard.detail}." for guard in guards if guard.objects]
    lacking = shortage(judged)
    if chrf is None:
        return "worse" if vetoes else "inconclusive", [*vetoes, *filter(None, [lacking])]
    finding = (
        f"chrF is {chrf.value + chrf.difference:.1f} against version {against}'s {chrf.value:.1f} "
        f"({chrf.difference:+.1f}, p = {chrf.p:.2g}) on {judged:,} held-out sources."
    )
    alpha = settings.alpha / attempt
    if chrf.difference < 0 and chrf.p < settings.alpha:
        return "worse", [finding, "That loss is too large to be chance.", *vetoes]
    if vetoes:
        return "worse", [*vetoes, finding]
    if lacking:
        return "inconclusive", [finding, lacking]
    if chrf.difference <= 0 or chrf.difference < settings.margin:
        return "inconclusive", [finding, f"A better version must gain at least {settings.margin:g} chrF."]
    if chrf.p >= alpha:
        stricter = f", since this is candidate {attempt} on the same judged data" if attempt > 1 else ""
        advice = "More references, given with --dev FILE, would settle it."
        return "inconclusive", [finding, f"That gain could be chance: p must be below {alpha:.2g}{stricter}. {advice}"]
    return "better", [finding, f"That gain is too large to be chance (p is below {alpha:.2g}), and no guard objects."]
