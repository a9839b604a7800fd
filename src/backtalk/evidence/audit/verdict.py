"""The audit's verdict on each kind of feedback and on all feedback, with reasons and a next step for the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backtalk.evidence.audit.agreement import BY_WORD, CAPPED
from backtalk.evidence.audit.validity import EXPERTS, REFERENCES
from backtalk.feedback.record import Kind
from backtalk.results.audit import Agreement, Correlation, Cut, KindAudit, Position, Reliability, Scale

# At this α, the mean of three raters reaches Krippendorff's minimum of 0.667 (by the Spearman-Brown formula).
RELIABLE = 0.4
# To decide, the interval of α must also exclude values that lie this far on the other side of `RELIABLE`.
_MARGIN = 0.2
_MIN_ITEMS, _MIN_SECOND_OPINIONS = 10, 20
_SKEWED_SHARE = 0.6

_Decision = tuple[Reliability, str, str]
"""A verdict, its reason, and the next step."""

_TASKS: dict[Kind, str] = {
    "rating": "rate the same 100 translations",
    "preference": "choose between the same 100 pairs, shown in either order",
    "marking": "mark the same 100 translations",
    "correction": "correct the same 100 translations",
    "query": "rate 100 of the clicked translations",
}


@dataclass(frozen=True)
class StepsDone:
    """The steps that an audit need not suggest again.

    Attributes:
        version: the newest version, if its run saw all of the feedback. `controls` says whether it had controls.
    """

    drop_flagged: bool = False
    version: int | None = None
    controls: bool = False

    @property
    def learn(self) -> str:
        if self.version is None:
            return "Run `backtalk learn`."
        return f"Version {self.version} has seen all of this feedback. Add more with `backtalk import FILE`."


@dataclass(frozen=True)
class ReliabilityMeasures:
    """The inputs of the verdict on one kind. `judgements` counts the records that judge a shown translation."""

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
    done: StepsDone

    @property
    def agreement(self) -> Agreement:
        """The agreement that decides: capped if available, else the better of basic and normalised (as `learn` is)."""
        basic = next(iter(self.readings.values()))
        better = max(basic, self.readings.get("normalised", basic), key=lambda each: each.inter_alpha or 0.0)
        return self.readings.get(CAPPED, better)


def judge_kind(measures: ReliabilityMeasures) -> tuple[Reliability, list[str], str]:
    """Return the verdict, its reasons (the deciding reason first), and the next step."""
    invalid = _by_validity(measures)
    verdict, reason, step = invalid or _without_usable_overlap(measures) or _by_agreement(measures)
    if not invalid and verdict != "noisy":
        verdict, reason, step = _by_words(measures) or (verdict, reason, step)
    after = measures.unflagged
    if not invalid and after is not None and after.inter_alpha is not None:
        gain = f"That keeps {after.kept:.0%} of this feedback, with α {after.inter_alpha:.2f}."
        remaining = f" {step}" if after.inter_alpha < RELIABLE else ""
        if measures.done.drop_flagged:
            step = f"`drop_flagged` leaves out the flagged raters. {gain}{remaining or ' ' + measures.done.learn}"
        else:
            step = f"Set `drop_flagged = true` under [learn] to leave out the flagged raters. {gain}{remaining}"
    return verdict, [reason, *_remarks(measures)], step


def judge_all(kinds: Mapping[str, KindAudit]) -> tuple[Reliability, list[str], str]:
    """Combine the verdicts: noisy if any kind is noisy, else reliable if reliable kinds hold half the records."""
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


def _by_validity(measures: ReliabilityMeasures) -> _Decision | None:
    alpha, length = measures.agreement.inter_alpha, measures.length or 0.0
    # Invalid if length explains 80% of the variance that raters agree on (of 0.8, if α is low or unknown).
    if measures.judgements >= 30 and length**2 >= 0.8 * (alpha if alpha and alpha >= RELIABLE else 0.8):
        reason = f"The feedback mostly follows the translation's length (correlation {length:.2f})."
        return "noisy", reason, "Ask raters about the meaning, and check that they see and understand the source."
    for each in measures.validity:
        if each.second == REFERENCES and each.first.split()[0] == measures.kind and each.interval[1] < -_MARGIN:
            reason = f"The feedback contradicts the references (correlation {each.spearman:.2f}, {each.items:,} items)."
            return "noisy", reason, "Check whether the scale is reversed: higher must mean better."
        others, expert = sorted((each.first, each.second), key=lambda name: name.endswith(EXPERTS))
        compared = others == f"{measures.kind} by the others" and expert.endswith(EXPERTS)
        if compared and each.spearman < _MARGIN and each.interval[1] < RELIABLE:
            reason = (
                f"The feedback does not follow the experts (correlation {each.spearman:.2f}, {each.items:,} items)."
            )
            return "noisy", reason, "Find out what the other raters are judging, or use only the experts' feedback."
    return None


def _without_usable_overlap(measures: ReliabilityMeasures) -> _Decision | None:
    agreement, ask = measures.agreement, f"Have two people {_TASKS[measures.kind]}."
    if not measures.judgements:
        return "unknown", "No record has a shown translation, so agreement cannot be measured.", ask
    if not measures.varies and measures.judgements > 1:
        reason = "All judgements are equal, so they do not tell good translations from bad."
        return "unknown", reason, "Collect feedback on translations of mixed quality."
    if agreement.inter_alpha is None and agreement.retest_interval and agreement.retest_interval[1] < RELIABLE:
        reason = f"Raters judge an item differently when they see it again (α {agreement.retest_alpha:.2f})."
        return "noisy", reason, f"Give the raters guidelines with examples. {ask}"
    if not agreement.shared_items:
        alone = "All this feedback comes from one rater" if measures.raters == 1 else "No item was judged by two people"
        return "unknown", f"{alone}, so agreement between raters cannot be measured.", ask
    if agreement.shared_items < _MIN_ITEMS or agreement.second_opinions < _MIN_SECOND_OPINIONS:
        reason = f"Too few items ({agreement.shared_items}) were judged by several people to measure agreement."
        return "unknown", reason, ask
    if agreement.inter_alpha is None:
        return "unknown", "All items that several people judged got the same judgement, so α is undefined.", ask
    if (position := measures.position) and position.pairs_in_both_orders < _MIN_ITEMS:
        # If pairs are always shown in one order, a habit of picking one side is enough to give this much agreement.
        habit = (2 * position.first_share - 1) ** 2
        if RELIABLE <= agreement.inter_alpha <= habit + RELIABLE * (1 - habit):
            reason = "One position usually wins and few pairs were shown in both orders, so agreement may be a habit."
            return "unknown", reason, ask
    return None


def _by_words(measures: ReliabilityMeasures) -> _Decision | None:
    """Find raters who agree on how many words are wrong, but hardly on which."""
    words, shared = measures.readings.get(BY_WORD), measures.agreement
    if not words or words.inter_alpha is None or not words.inter_interval:
        return None
    low, high = words.inter_interval
    if shared.shared_items < _MIN_ITEMS or shared.second_opinions < _MIN_SECOND_OPINIONS or low > RELIABLE - _MARGIN:
        return None
    figure = f"word by word, α is {words.inter_alpha:.2f} (95% interval {low:.2f} to {high:.2f})."
    if high < RELIABLE:
        step = "Give the raters guidelines with examples of what counts as an error."
        return "noisy", f"Raters hardly agree on which words are wrong: {figure}", step
    reason = f"There is too little data to tell whether raters agree on which words are wrong: {figure}"
    return "unknown", reason, f"Have two people {_TASKS[measures.kind]}."


def _by_agreement(measures: ReliabilityMeasures) -> _Decision:
    agreement = measures.agreement
    alpha = agreement.inter_alpha or 0.0
    low, high = agreement.inter_interval or (-1.0, 1.0)
    name = "α of the normalised ratings" if agreement is measures.readings.get("normalised") else "α"
    figure = f"{name} is {alpha:.2f} (95% interval {low:.2f} to {high:.2f}) on {agreement.shared_items:,} shared items."
    if alpha >= RELIABLE and low > RELIABLE - _MARGIN:
        return "reliable", f"Raters agree: {figure}", measures.done.learn
    if measures.kind == "query":
        reason = f"People search for different words, so low agreement does not show that queries are noisy: {figure}"
        test = "Run `backtalk learn --controls` to see whether the queries help."
        return "unknown", reason, measures.done.learn if measures.done.controls else test
    if alpha >= RELIABLE or high >= RELIABLE + _MARGIN:
        return "unknown", f"There is too little data to decide: {figure}", f"Have two people {_TASKS[measures.kind]}."
    if low <= 0 or alpha < 0.05:
        step = "Do not train on this feedback yet. Give raters guidelines with examples, or collect another kind."
        return "noisy", f"Raters agree hardly more than by chance: {figure}", step
    needed = -int(-2 * (1 - alpha) // alpha)
    test = "" if measures.done.controls else ", or test its effect: `backtalk learn --controls`"
    step = f"Average {needed} raters per item to make this reliable{test}."
    return "noisy", f"Raters agree only weakly: {figure}", step


def _remarks(measures: ReliabilityMeasures) -> list[str]:
    remarks = []
    if measures.judgements and not measures.raters:
        remarks.append("No record names its rater, so each record counts as a new rater's, and nobody can be flagged.")
    elif measures.judgements and not measures.agreement.intra_raters:
        remarks.append("Raters' consistency is unknown: nobody repeated two or more items with varying judgements.")
    if measures.flagged:
        remarks.append(f"Raters flagged as unreliable: {measures.flagged:,} of {measures.raters:,}.")
    if (position := measures.position) and position.p < 0.01 and abs(position.first_share - 0.5) > 0.05:
        remarks.append(
            f"The translation shown first wins {position.first_share:.0%} of the choices. Unless it is the better one "
            "or the log lists the winner first, that is position bias: show each pair in random order."
        )
    if (
        (scale := measures.scale)
        and measures.varies
        and measures.kind == "rating"
        and scale.commonest_share >= _SKEWED_SHARE
    ):
        remarks.append(f"The scale is used unevenly: {scale.commonest_share:.0%} of the ratings are the same.")
    return remarks
