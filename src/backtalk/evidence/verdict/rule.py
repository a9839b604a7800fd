"""The rules that decide whether a candidate is better, and how much of its gain the feedback caused."""

from collections.abc import Mapping, Sequence

from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import References
from backtalk.evidence.verdict.scores import score_translations
from backtalk.results import Choices, Contrast, Controls, Guard, Verdict
from backtalk.settings import JudgeSettings
from backtalk.storage.database.parts import MIN_JUDGED

_Finding = tuple[Verdict, list[str]]
"""One test's verdict, with a sentence that gives its figures, and usually a second that draws the conclusion."""


def explain_shortage(judged: int) -> str | None:
    """Return a message that there are too few references for the verdict `better`, or None if there are enough."""
    if judged >= MIN_JUDGED:
        return None
    return (
        f"No verdict can be `better` yet: that needs {MIN_JUDGED} held-out sources with a trusted reference, and "
        f"there are {judged}. Have at least {MIN_JUDGED - judged} more typical sentences translated (200 show "
        "smaller gains), and give them with --dev FILE. Or have people choose blindly between the two versions' "
        f"translations of at least {MIN_JUDGED} sources, with `backtalk campaign create --mode ab`."
    )


# A difference with at least this p is taken as no sign of a loss.
_NO_SIGN_P = 0.2


def decide(
    chrf: Contrast | None,
    judged: int,
    guards: Sequence[Guard],
    settings: JudgeSettings,
    against: int,
    attempt: int,
    choices: Choices | None = None,
) -> _Finding:
    """Return the verdict and its reasons.

    Args:
        chrf: the comparison of the candidate's chrF with that of version `against`, on `judged` sources.
        attempt: k, if this is the k-th candidate on the same judged data. Its p must be below alpha / k.
        choices: people's choices. If there are enough choices and enough references, each test gets half that level.
    """
    vetoes = [f"The guard “{guard.name}” objects: {guard.detail}." for guard in guards if guard.objects]
    enough_choices = choices is not None and choices.sources >= MIN_JUDGED
    alpha = settings.alpha / attempt / (2 if enough_choices and judged >= MIN_JUDGED else 1)
    stricter = f", since this is candidate {attempt} on the same judged data" if attempt > 1 else ""
    findings = [_by_references(chrf, judged, settings, against, alpha, stricter)] if chrf else []
    findings += [_by_choices(choices, settings, against, alpha, stricter)] if choices else []
    verdicts = {verdict for verdict, _ in findings}
    verdict: Verdict = (
        "worse" if vetoes or "worse" in verdicts else "better" if "better" in verdicts else "inconclusive"
    )
    # A test's conclusion is left out if a guard or the other test decided differently.
    reasons = [reason for found, reasons in findings for reason in (reasons if found == verdict else reasons[:1])]
    if verdict == "inconclusive" and not enough_choices and (lacking := explain_shortage(judged)):
        reasons.append(lacking)
    return verdict, [*reasons, *vetoes] if "worse" in verdicts else [*vetoes, *reasons]


def decide_with_memory(served: _Finding, chrf: Contrast, alone: _Finding, settings: JudgeSettings) -> _Finding:
    """Combine the findings with and without the memory and the glossary. `chrf` is the comparison with them.

    The served translations decide. But the memory may already give the other version what the candidate has learned.
    So a candidate is also better if its model alone is better, and as served there is no sign that it is worse.
    """
    (verdict, reasons), (verdict_alone, reasons_alone) = served, alone
    no_worse = chrf.difference > -settings.margin or chrf.p >= _NO_SIGN_P
    if verdict == "inconclusive" and verdict_alone == "better" and no_worse:
        alike = "With the memory and the glossary, both versions translate about equally well. Without them:"
        return "better", [reasons[0], alike, *reasons_alone]
    return verdict, [*reasons, f"Without the memory and the glossary: {reasons_alone[0]}"]


def _by_references(
    chrf: Contrast, judged: int, settings: JudgeSettings, against: int, alpha: float, stricter: str
) -> _Finding:
    finding = (
        f"chrF is {chrf.value + chrf.difference:.1f} for the candidate and {chrf.value:.1f} for version {against} "
        f"({chrf.difference:+.1f}, p = {chrf.p:.2g}) on {judged:,} held-out sources."
    )
    if chrf.difference < 0 and chrf.p < settings.alpha:
        return "worse", [finding, "That loss is too large to be chance."]
    if judged < MIN_JUDGED:
        return "inconclusive", [finding]
    if chrf.difference <= 0 or chrf.difference < settings.margin:
        return "inconclusive", [finding, f"To count as better, a version must gain at least {settings.margin:g} chrF."]
    if chrf.p >= alpha:
        advice = "To get a clearer result, add more references with --dev FILE."
        return "inconclusive", [finding, f"That gain could be chance: p must be below {alpha:.2g}{stricter}. {advice}"]
    return "better", [finding, f"That gain is too large to be chance (p is below {alpha:.2g}), and no guard objects."]


def _by_choices(choices: Choices, settings: JudgeSettings, against: int, alpha: float, stricter: str) -> _Finding:
    finding = (
        f"People preferred the candidate on {choices.won:,} sources and version {against} on {choices.lost:,}, with "
        f"{choices.tied:,} ties (p = {choices.p:.2g})."
    )
    if choices.lost > choices.won and choices.p < settings.alpha:
        return "worse", [finding, "That loss is too large to be chance."]
    if choices.sources < MIN_JUDGED:
        return "inconclusive", [finding, f"Choices on at least {MIN_JUDGED} sources are needed to promote a version."]
    if choices.won <= choices.lost or choices.p >= alpha:
        return "inconclusive", [
            finding,
            f"That could be chance: the candidate must lead, and p must be below {alpha:.2g}{stricter}.",
        ]
    return "better", [finding, f"That lead is too large to be chance (p is below {alpha:.2g}), and no guard objects."]


_CONTROL_NAMES = {"shuffled": "shuffled feedback", "none": "no feedback"}


def credit_feedback(
    judged: References,
    candidate: Outputs,
    start: Outputs,
    controls: Mapping[str, Outputs],
    settings: JudgeSettings,
    language: str,
) -> Controls:
    """Credit the feedback with the candidate's gain over the best of the controls and the starting model."""
    metrics, references, contrasts = [get_metric("chrF", language)], list(judged.values()), {}
    for name, other in {"start": start, **controls}.items():
        texts = ([outputs[source].text for source in judged] for outputs in (candidate, other))
        if contrast := score_translations(metrics, references, *texts)["chrF"].against:
            contrasts[name] = contrast
    gain, caused = contrasts["start"].difference, min(contrast.difference for contrast in contrasts.values())
    credited = all(
        c.difference > 0 and c.difference >= settings.margin and c.p < settings.alpha for c in contrasts.values()
    )
    return Controls(contrasts, max(0.0, caused) / gain if gain > 0 else None, credited)


def explain_credit(controls: Controls) -> str:
    gain = controls.against["start"].difference
    others = " and ".join(
        f"{gain - controls.against[name].difference:+.1f} with {words}"
        for name, words in _CONTROL_NAMES.items()
        if name in controls.against
    )
    finding = f"Training changed chrF by {gain:+.1f}, compared with {others}"
    if controls.credited:
        return f"{finding}, so the feedback caused {controls.share:.0%} of the gain."
    return f"{finding}. The feedback itself caused no significant gain."
