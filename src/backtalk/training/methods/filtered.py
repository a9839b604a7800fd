"""`filtered`: the translations that people approved of, taken as references (bandit-to-supervised)."""

from statistics import fmean

from backtalk.feedback.approval import approvals
from backtalk.feedback.record import Kind
from backtalk.training.examples import Target
from backtalk.training.method import Feedback, Lesson
from backtalk.training.methods.mle import MaximumLikelihood

# More than half: a tie says nothing of whether either translation is good.
_MIN_WINS = 0.51


class Filtered(MaximumLikelihood):
    name = "filtered"
    kinds = ("rating", "preference", "query")

    def select(self, kind: Kind, feedback: Feedback) -> Lesson:
        threshold, why, reason = self._rule(kind)
        votes: dict[tuple[str, str], dict[int, float]] = {}
        for number, record in feedback.items():
            for translation, approval in approvals(record, kind):
                votes.setdefault((record.source, translation), {})[number] = approval
        if kind == "rating" and len({record.unit_rating for record in feedback.values()}) == 1:
            reason, threshold = "all ratings are equal, so they do not tell good translations from bad", 2.0
        targets = [
            Target(tuple(by_record), *pair, by_model=True)
            for pair, by_record in votes.items()
            if round(fmean(by_record.values()), 9) >= threshold
        ]
        used = {number for target in targets for number in target.records}
        return Lesson(self, kind, why, targets, {number: reason for number in feedback if number not in used})

    def _rule(self, kind: Kind) -> tuple[float, str, str]:
        """Return the least mean approval to learn from, why, and the reason for leaving a record out."""
        if kind == "rating":
            least = self.settings.min_rating
            return (least, f"translations rated {least:.0%} of the scale or more serve as references", "rated too low")
        if kind == "query":
            least = self.settings.min_query_recall
            why = f"translations with {least:.0%} or more of the query's words serve as references"
            return least, why, "has too few of the query's words"
        return _MIN_WINS, "preferred translations serve as references", "has no clear winner"
