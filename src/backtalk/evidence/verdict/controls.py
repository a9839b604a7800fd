"""How much of a candidate's gain its feedback caused, going by controls that were trained without it."""

from collections.abc import Mapping

from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import References
from backtalk.evidence.verdict.scores import score_translations
from backtalk.results import Controls, Score
from backtalk.settings import JudgeSettings

_NAMES = {"shuffled": "shuffled feedback", "none": "no feedback"}


def credit_feedback(
    judged: References,
    candidate: Outputs,
    start: Outputs,
    controls: Mapping[str, Outputs],
    settings: JudgeSettings,
    language: str,
) -> Controls:
    """The feedback is credited with what the candidate gains over the best of the controls and the starting model."""

    def against(other: Outputs) -> Score:
        texts = ([outputs[source].text for source in judged] for outputs in (candidate, other))
        return score_translations([get_metric("chrF", language)], list(judged.values()), *texts)["chrF"]

    contrasts = {
        name: score.against
        for name, outputs in {"start": start, **controls}.items()
        if (score := against(outputs)).against
    }
    gain, caused = contrasts["start"].difference, min(contrast.difference for contrast in contrasts.values())
    credited = all(
        c.difference > 0 and c.difference >= settings.margin and c.p < settings.alpha for c in contrasts.values()
    )
    return Controls(contrasts, max(0.0, caused) / gain if gain > 0 else None, credited)


def explain_credit(controls: Controls) -> str:
    gain = controls.against["start"].difference
    others = " and ".join(
        f"{gain - controls.against[name].difference:+.1f} with {words}"
        for name, words in _NAMES.items()
        if name in controls.against
    )
    finding = f"Training changed chrF by {gain:+.1f}, against {others}"
    if controls.credited:
        return f"{finding}, so the feedback caused {controls.share:.0%} of the gain."
    return f"{finding}. The feedback is credited with no significant gain."
