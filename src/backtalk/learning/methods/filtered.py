"""`filtered`: the translations that people approved of, taken as references (bandit-to-supervised)."""

from statistics import fmean

from backtalk.feedback.aggregation import mean_ratings, tally_choices
from backtalk.feedback.queries import query_recall
from backtalk.feedback.record import Kind
from backtalk.learning.methods.mle import MaximumLikelihood
from backtalk.learning.training.examples import Target
from backtalk.learning.training.method import Feedback, MethodData

Votes = dict[tuple[str, str], dict[int, float]]


class Filtered(MaximumLikelihood):
    name = "filtered"
    kinds = ("rating", "preference", "query")
    rate_factor = 0.4

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        if kind == "rating":
            least = self.settings.min_rating
            rated = mean_ratings(feedback, self.settings.normalise_ratings)
            # A reviewer who is shown only bad lines looks strict, and normalising would lift the best of them.
            rated = [r for r in rated if fmean(feedback[n].unit_rating or 0 for n in r.records) >= min(least, 0.5)]
            targets = [Target(r.records, r.source, r.translation, by_model=True) for r in rated if r.reward >= least]
            why = f"translations rated {least:.0%} of the scale or more serve as references"
            return self.lesson(kind, why, targets, feedback, "rated too low")
        votes: Votes = {}
        if kind == "query":
            for number, record in feedback.items():
                recall = query_recall(record.query or "", record.translation or "", soft=self.settings.match == "soft")
                votes.setdefault((record.source, record.translation or ""), {})[number] = recall
            least = self.settings.min_query_recall
            why = f"translations with {least:.0%} or more of the query's words serve as references"
            return self.lesson(kind, why, _approved(votes, least), feedback, "has too few of the query's words")
        for duel in tally_choices(feedback):
            for text, share in ((duel.winner, duel.share), (duel.loser, 1 - duel.share)):
                votes.setdefault((duel.source, text), {}).update(dict.fromkeys(duel.records, share))
        # More than half: a tie says nothing of whether either translation is good.
        targets = _approved(votes, 0.51)
        return self.lesson(kind, "preferred translations serve as references", targets, feedback, "has no clear winner")


def _approved(votes: Votes, least: float) -> list[Target]:
    means = {pair: round(fmean(own.values()), 9) for pair, own in votes.items()}
    return [Target(tuple(votes[pair]), *pair, by_model=True) for pair, mean in means.items() if mean >= least]
