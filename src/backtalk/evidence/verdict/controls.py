"""Measuring how much of a candidate's gain is due to the feedback, by comparing it with control runs."""

from collections.abc import Mapping

from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import References
from backtalk.evidence.verdict.scores import score_translations
from backtalk.results import Controls
from backtalk.settings import JudgeSettings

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
