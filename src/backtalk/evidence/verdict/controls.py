"""The rule that decides how much of a candidate's gain the feedback caused."""

from collections.abc import Mapping, Sequence

from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.guards import Outputs
from backtalk.evidence.verdict.held_out import HeldOutData
from backtalk.evidence.verdict.scores import score_outputs
from backtalk.results import Controls
from backtalk.settings import JudgeSettings

_CONTROL_NAMES = {"shuffled": "shuffled feedback", "none": "no feedback"}
# Two seeds often lie closer together than a third would, so the gain must exceed a multiple of their distance.
_SPREADS = 2


def credit_feedback(
    held_out: HeldOutData,
    candidate: Outputs,
    start: Outputs,
    controls: Mapping[str, Sequence[Outputs]],
    settings: JudgeSettings,
    language: str,
) -> Controls:
    """Credit the feedback with the candidate's gain over the starting model and the best seed of each control."""
    metrics, runs = [get_metric("chrF", language)], {}
    for name, seeds in {"start": [start], **controls}.items():
        scores = (score_outputs(metrics, held_out, held_out.judged, candidate, other)["chrF"] for other in seeds)
        runs[name] = sorted((score.against for score in scores if score.against), key=lambda each: each.value)
    best = {name: contrasts[-1] for name, contrasts in runs.items()}
    spread = max(contrasts[-1].value - contrasts[0].value for contrasts in runs.values())
    gain, caused = best["start"].difference, min(contrast.difference for contrast in best.values())
    significant = all(contrast.p < settings.alpha for contrast in best.values())
    credited = significant and caused >= settings.margin and caused > _SPREADS * spread
    return Controls(best, max(0.0, caused) / gain if gain > 0 else None, credited, spread)


def explain_credit(controls: Controls) -> str:
    gain = controls.against["start"].difference
    others = " and ".join(
        f"{gain - controls.against[name].difference:+.1f} with {words}"
        for name, words in _CONTROL_NAMES.items()
        if name in controls.against
    )
    seeds = "" if controls.spread is None else f" Another seed alone changed chrF by up to {controls.spread:.1f}."
    finding = f"Training changed chrF by {gain:+.1f}, compared with {others}.{seeds}"
    if controls.credited:
        return f"{finding} So the feedback caused {controls.share:.0%} of the gain."
    return f"{finding} The feedback itself caused no significant gain."
