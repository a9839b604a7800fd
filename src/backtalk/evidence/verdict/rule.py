"""The rule that decides whether a candidate is better."""

from collections.abc import Sequence
from dataclasses import dataclass

from backtalk.evidence.sequential import level_of_attempt
from backtalk.results import Choices, Contrast, Guard, Verdict
from backtalk.settings import JudgeSettings
from backtalk.storage.database.parts import MIN_JUDGED

Finding = tuple[Verdict, list[str]]
"""One test's verdict, with a sentence that gives its figures, and usually a second that draws the conclusion."""

# A difference with at least this p is taken as no sign of a loss.
_NO_SIGN_P = 0.2


@dataclass(frozen=True)
class Threshold:
    """What a two-sided p must be below, in attempt number `attempt`, whose level is shared by `tests` tests.

    Only a gain promotes, so a useless candidate passes with a chance of half this value: the attempt's level.
    """

    alpha: float
    attempt: int = 1
    tests: int = 1

    @property
    def p(self) -> float:
        return 2 * level_of_attempt(self.alpha, self.attempt) / self.tests

    def __str__(self) -> str:
        stricter = f", since this is attempt {self.attempt} to beat that version" if self.attempt > 1 else ""
        return f"{self.p:.2g}{stricter}"


def by_references(
    chrf: Contrast, judged: int, against: int, settings: JudgeSettings, threshold: Threshold, copies: int = 0
) -> Finding:
    """Test the candidate's chrF against that of version `against`, on `judged` sources, without `copies` others."""
    apart = f", not counting {copies:,} near copies of training sources" if copies else ""
    finding = (
        f"chrF is {chrf.value + chrf.difference:.1f} for the candidate and {chrf.value:.1f} for version {against} "
        f"({chrf.difference:+.1f}, p = {chrf.p:.2g}) on {judged:,} held-out sources{apart}."
    )
    if chrf.difference < 0 and chrf.p < settings.alpha:
        return "worse", [finding, "That loss is too large to be chance."]
    if judged < MIN_JUDGED:
        return "inconclusive", [
            finding,
            f"References for at least {MIN_JUDGED} sources are needed to promote a version.",
        ]
    if chrf.difference <= 0 or chrf.difference < settings.margin:
        return "inconclusive", [finding, f"To count as better, a version must gain at least {settings.margin:g} chrF."]
    if chrf.p >= threshold.p:
        return "inconclusive", [finding, f"That gain could be chance: p must be below {threshold}."]
    return "better", [finding, f"That gain is too large to be chance (p is below {threshold.p:.2g})."]


def decide_with_memory(served: Finding, chrf: Contrast, alone: Finding, settings: JudgeSettings) -> Finding:
    """Combine the findings with and without the memory and the glossary. `chrf` is the comparison with them.

    The served translations decide. But the memory may already give the other version what the candidate has learned.
    So a candidate is also better if its model alone is better, and as served there is no sign that it is worse.
    """
    (verdict, reasons), (verdict_alone, reasons_alone) = served, alone
    no_worse = chrf.difference > -settings.margin or chrf.p >= _NO_SIGN_P
    without = f"Without the memory and the glossary, {reasons_alone[0]}"
    if verdict == "inconclusive" and verdict_alone == "better" and no_worse:
        alike = "With the memory and the glossary, both versions translate about equally well."
        return "better", [reasons[0], alike, without, *reasons_alone[1:]]
    return verdict, [*reasons, without]


def by_choices(choices: Choices, against: int, threshold: Threshold) -> Finding:
    finding = (
        f"People preferred the candidate on {choices.won:,} sources and version {against} on {choices.lost:,}, with "
        f"{choices.tied:,} ties (p = {choices.p:.2g})."
    )
    if choices.lost > choices.won and choices.p < threshold.alpha:
        return "worse", [finding, "That loss is too large to be chance."]
    if choices.sources < MIN_JUDGED:
        return "inconclusive", [finding, f"Choices on at least {MIN_JUDGED} sources are needed to promote a version."]
    if choices.won <= choices.lost or choices.p >= threshold.p:
        return "inconclusive", [finding, f"To count as better, the candidate must lead with p below {threshold}."]
    return "better", [finding, f"That lead is too large to be chance (p is below {threshold.p:.2g})."]


def decide(findings: Sequence[Finding], guards: Sequence[Guard]) -> Finding:
    """Return the verdict and its reasons. A guard's objection or a loss outweighs a gain."""
    vetoes = [f"The guard “{guard.name}” objects: {guard.detail}." for guard in guards if guard.objects]
    verdicts = {verdict for verdict, _ in findings}
    verdict: Verdict = (
        "worse" if vetoes or "worse" in verdicts else "better" if "better" in verdicts else "inconclusive"
    )
    # A test's conclusion is left out if a guard or the other test decided differently.
    reasons = [reason for found, reasons in findings for reason in (reasons if found == verdict else reasons[:1])]
    if verdict == "better":
        reasons.append("No guard objects.")
    if not findings and not vetoes:
        reasons = ["There are no held-out references and no blind choices to compare the two versions on."]
    return verdict, [*reasons, *vetoes] if "worse" in verdicts else [*vetoes, *reasons]
