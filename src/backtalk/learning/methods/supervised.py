"""`mle` and `filtered`: maximum likelihood of corrections, or of the translations that people approved of."""

from collections.abc import Sequence
from statistics import fmean

from torch import Tensor

from backtalk.feedback.aggregation import mean_ratings, tally_choices
from backtalk.feedback.queries import query_recall
from backtalk.feedback.record import Kind
from backtalk.learning.objectives.likelihood import likelihood_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step


class MaximumLikelihood(Method[Target, Example]):
    """`mle`: maximum likelihood of corrections and references."""

    name = "mle"
    kinds: tuple[Kind, ...] = ("correction",)
    # Learning from references improves steadily, so the last checkpoint is nearly always kept.
    evaluations = 2
    freezes_layers = True

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        numbers: dict[tuple[str, str], list[int]] = {}
        for number, record in feedback.items():
            numbers.setdefault((record.source, record.correction or ""), []).append(number)
        targets = [Target(tuple(found), *pair, by_model=False) for pair, found in numbers.items()]
        return MethodData(self, kind, "a correction shows exactly what to write", targets)

    def prepare(self, builder: ExampleBuilder, target: Target) -> list[Example]:
        return builder.screened(target)

    def loss(self, step: Step, batch: Sequence[Example]) -> Tensor:
        return likelihood_loss(*step.examples(batch))


# For each source and translation, how much each record approves of the translation, from 0 to 1.
_Approvals = dict[tuple[str, str], dict[int, float]]


class Filtered(MaximumLikelihood):
    """`filtered`: takes the translations that people approved of as references (bandit-to-supervised conversion)."""

    name = "filtered"
    kinds = ("rating", "preference", "query")
    rate_factor, evaluations, freezes_layers = 0.4, Method.evaluations, False

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        if kind == "rating":
            threshold = self.settings.min_rating
            rated = mean_ratings(feedback, self.settings.normalise_ratings)
            # A reviewer who is shown only bad lines looks strict, so normalising alone would approve the best of them.
            rated = [r for r in rated if fmean(feedback[n].unit_rating or 0 for n in r.records) >= min(threshold, 0.5)]
            approved = (each for each in rated if each.reward >= threshold)
            targets = [Target(each.records, each.source, each.translation, by_model=True) for each in approved]
            why = f"translations rated {threshold:.0%} of the scale or more serve as references"
            return self.method_data(kind, why, targets, feedback, "rated too low")
        approvals: _Approvals = {}
        if kind == "query":
            for number, record in feedback.items():
                recall = query_recall(record.query or "", record.translation or "", soft=self.settings.match == "soft")
                approvals.setdefault((record.source, record.translation or ""), {})[number] = recall
            threshold = self.settings.min_query_recall
            why = f"translations with {threshold:.0%} or more of the query's words serve as references"
            return self.method_data(
                kind, why, _approved(approvals, threshold), feedback, "has too few of the query's words"
            )
        for pair in tally_choices(feedback):
            for text, share in ((pair.winner, pair.share), (pair.loser, 1 - pair.share)):
                approvals.setdefault((pair.source, text), {}).update(dict.fromkeys(pair.records, share))
        # The share must be above one half, because a tie does not say whether either translation is good.
        targets = _approved(approvals, 0.51)
        return self.method_data(
            kind, "preferred translations serve as references", targets, feedback, "has no clear winner"
        )


def _approved(approvals: _Approvals, threshold: float) -> list[Target]:
    means = {pair: round(fmean(by_record.values()), 9) for pair, by_record in approvals.items()}
    return [Target(tuple(approvals[pair]), *pair, by_model=True) for pair, mean in means.items() if mean >= threshold]
