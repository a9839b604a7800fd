"""The verdict on one kind of feedback and on all of it, in plain words, with the next step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backtalk.evidence.audit.agreement import CAPPED
from backtalk.evidence.audit.validity import EXPERTS, REFERENCES
from backtalk.feedback.record import Kind
from backtalk.results.audit import Agreement, Correlation, Cut, KindAudit, Position, Reliability, Scale

# The mean of three raters who agree this well has Krippendorff's 0.667 (Spearman-Brown).
RELIABLE = 0.4
# The interval must also leave out values this far on the other side.
_DOUBT = 0.2
_LEAST_ITEMS, _LEAST_OPINIONS = 10, 20
_LOPSIDED = 0.6

_ASK: dict[Kind, str] = {
    "rating": "rate the same 100 translations",
    "preference": "choose between the same 100 pairs, shown in either order",
    "marking": "mark the same 100 translations",
    "correction": "correct the same 100 translations",
    "query": "rate 100 of the clicked translations",
}


@dataclass(frozen=True)
class ReliabilityMeasures:
    """What the verdict on a kind goes by. `judgements` counts the records that say something of a translation."""

    kind: Kind
    judgements: int
    raters: int
    flagged: int
    varies: bool
    readings: Mapping[str, Agreement]
    position: Position | None
    scale: Scale | None
    length: float | None
    unflagged: Cut | None
    validity: Sequence[Correlation]

    @property
    def agreement(self) -> Agreement:
        """The plain reading, or the normalised one if that is better, since `learn` normalises."""
        plain = next(iter(self.readings.values()))
        better = max(plain, self.readings.get("normalised", plain), key=lambda each: each.inter_alpha or 0.0)
        return self.readings.get(CAPPED, better)


def judge_kind(signs: ReliabilityMeasures) -> tuple[Reliability, list[str], str]:
    """Return the verdict, what decided it followed by what else to know, and the next step."""
    invalid = _invalid(signs)
    verdict, reason, step = invalid or _unknowable(signs) or _by_agreement(signs)
    after = signs.unflagged
    if not invalid and after is not None and after.inter_alpha is not None:
        gain = f"that keeps {after.kept:.0%} of it, with α {after.inter_alpha:.2f}"
        step = f"Set `drop_flagged = true` under [learn]: {gain}." + f" {step}" * (after.inter_alpha < RELIABLE)
    return verdict, [reason, *_remarks(signs)], step


def judge_all(kinds: Mapping[str, KindAudit]) -> tuple[Reliability, list[str], str]:
    """One noisy kind makes the whole noisy. It is reliable if reliable kinds hold at least half of the records."""
    if not kinds:
        return "unknown", ["There is no feedback."], "Add some with `backtalk import FILE`."
    records = {
        verdict: sum(each.records for each in kinds.values() if each.verdict == verdict)
        for verdict in ("noisy", "reliable", "unknown")
    }
    verdict: Reliability = "reliable" if records["reliable"] >= records["unknown"] else "unknown"
    verdict = "noisy" if records["noisy"] else verdict
    deciding = max((kind for kind in kinds if kinds[kind].verdict == verdict), key=lambda kind: kinds[kind].records)
    reasons = [f"{kind.capitalize()}: {each.verdict}. {each.reasons[0]}" for kind, each in kinds.items()]
    about = f"For the {deciding} feedback: " * (len(kinds) > 1 and verdict != "reliable")
    return verdict, reasons, about + kinds[deciding].next_step


def _invalid(signs: ReliabilityMeasures) -> tuple[Reliability, str, str] | None:
    alpha, length = signs.agreement.inter_alpha, signs.length or 0.0
    # Length explains four fifths of what raters agree on; of all variance, if that is not known.
    if signs.judgements >= 30 and length**2 >= 0.8 * (alpha if alpha and alpha >= RELIABLE else 0.8):
        reason = f"It follows the translation's length (correlation {length:.2f}), and little else."
        return "noisy", reason, "Ask about the meaning, and check that raters see and understand the source."
    for each in signs.validity:
        if each.second == REFERENCES and each.first.split()[0] == signs.kind and each.interval[1] < -_DOUBT:
            reason = f"It opposes the references (correlation {each.spearman:.2f} on {each.items:,} items)."
            return "noisy", reason, "Check whether the scale is reversed: higher must mean better."
        others, expert = sorted((each.first, each.second), key=lambda name: name.endswith(EXPERTS))
        compared = others == f"{signs.kind} by the others" and expert.endswith(EXPERTS)
        if compared and each.spearman < _DOUBT and each.interval[1] < RELIABLE:
            reason = f"It does not follow the experts (correlation {each.spearman:.2f} on {each.items:,} items)."
            return "noisy", reason, "Find out what people judge in place of the translation, or use the experts' only."
    return None


def _unknowable(signs: ReliabilityMeasures) -> tuple[Reliability, str, str] | None:
    agreement, ask = signs.agreement, f"Have two people {_ASK[signs.kind]}."
    if not signs.judgements:
        return "unknown", "No record has a shown translation that it could be compared on.", ask
    if not signs.varies and signs.judgements > 1:
        reason = "All judgements are equal, so they do not tell good translations from bad."
        return "unknown", reason, "Collect feedback on translations of mixed quality."
    if agreement.inter_alpha is None and agreement.retest_interval and agreement.retest_interval[1] < RELIABLE:
        reason = f"Raters do not repeat their own judgements (α {agreement.retest_alpha:.2f})."
        return "noisy", reason, f"Write guidelines with examples. {ask}"
    if not agreement.shared_items:
        alone = "All of it comes from one rater" if signs.raters == 1 else "No item was judged by two people"
        return "unknown", f"{alone}, so nothing shows whether others would agree.", ask
    if agreement.shared_items < _LEAST_ITEMS or agreement.second_opinions < _LEAST_OPINIONS:
        return "unknown", f"Too few items were judged by several people to tell: {agreement.shared_items}.", ask
    if agreement.inter_alpha is None:
        return "unknown", "The items that several people judged all got the same judgement.", ask
    if (position := signs.position) and position.pairs_in_both_orders < _LEAST_ITEMS:
        # In a fixed order, a mere habit of picking one side gives this much agreement.
        habit = (2 * position.first_share - 1) ** 2
        if RELIABLE <= agreement.inter_alpha <= habit + RELIABLE * (1 - habit):
            reason = "One side mostly wins and hardly a pair was shown in both orders, so agreement may be a habit."
            return "unknown", reason, ask
    return None


def _by_agreement(signs: ReliabilityMeasures) -> tuple[Reliability, str, str]:
    agreement = signs.agreement
    alpha = agreement.inter_alpha or 0.0
    low, high = agreement.inter_interval or (-1.0, 1.0)
    normalised = " once normalised" * (agreement is signs.readings.get("normalised"))
    figure = f"α is {alpha:.2f}{normalised} ({low:.2f} to {high:.2f}) on {agreement.shared_items:,} shared items."
    if alpha >= RELIABLE and low > RELIABLE - _DOUBT:
        return "reliable", f"Raters agree: {figure}", "Run `backtalk learn`."
    if signs.kind == "query":
        return (
            "unknown",
            f"People search for different words, which is no disagreement: {figure}",
            "Run `learn --controls`.",
        )
    if alpha >= RELIABLE or high >= RELIABLE + _DOUBT:
        return "unknown", f"The evidence is too thin: {figure}", f"Have two people {_ASK[signs.kind]}."
    if low <= 0 or alpha < 0.05:
        step = "Do not train on it yet. Write guidelines with examples, or ask for another kind of feedback."
        return "noisy", f"Raters agree hardly more than by chance: {figure}", step
    needed = -int(-2 * (1 - alpha) // alpha)
    step = f"The mean of {needed} raters for each item would be reliable. Or see what it gives: `learn --controls`."
    return "noisy", f"Raters agree only weakly: {figure}", step


def _remarks(signs: ReliabilityMeasures) -> list[str]:
    remarks = []
    if signs.judgements and not signs.raters:
        remarks.append(
            "No record names its rater, so each counts as another person's, and nothing is known of single raters."
        )
    elif signs.judgements and not signs.agreement.intra_raters:
        remarks.append("No rater judged two items again in a way that shows how consistent they are.")
    if signs.flagged:
        remarks.append(f"Flagged raters: {signs.flagged:,} of {signs.raters:,}.")
    if (position := signs.position) and position.p < 0.01 and abs(position.first_share - 0.5) > 0.05:
        remarks.append(
            f"The translation shown first wins {position.first_share:.0%} of the choices. Unless it is the better one "
            "or the log lists the winner first, that is position bias: show each pair in random order."
        )
    if (scale := signs.scale) and signs.varies and signs.kind == "rating" and scale.commonest_share >= _LOPSIDED:
        remarks.append(f"The scale is lopsided: {scale.commonest_share:.0%} of the ratings are the same.")
    return remarks
