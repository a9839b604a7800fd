"""`ips`: inverse propensity scoring, on the ratings of translations that were sampled with a known probability."""

import math
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from backtalk.feedback.aggregation import Rated, rate_translations
from backtalk.feedback.record import Kind
from backtalk.learning.methods.dpm import DeterministicPropensityMatching, RatedItem
from backtalk.learning.objectives.counterfactual import ips_loss
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step


class InversePropensityScoring(DeterministicPropensityMatching):
    """`ips`: inverse propensity scoring, on the ratings of translations sampled with a known probability."""

    name = "ips"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Rated]:
        self._log_probs = {number: each.log_prob for number, each in feedback.items() if each.log_prob is not None}
        # A translation that was sampled twice must count twice, or its weight would be too low.
        draws = [
            replace(rated, records=(number,))
            for rated in rate_translations(feedback, self.settings.normalise_ratings)
            for number in rated.records
            if number in self._log_probs
        ]
        why = "each rating counts by how much likelier its translation has become since it was sampled"
        return self.lesson(kind, why, draws, feedback, "has no `log_prob`, which `dpm` does without")

    def loss(self, step: Step, batch: Sequence[RatedItem]) -> Tensor:
        logp, _ = step.lines([item.sentences for item in batch])
        logged = logp.new_tensor([self._log_probs[item.records[0]] for item in batch])
        step.log("Share of weights clipped", logp - logged > math.log(self.settings.clip))
        advantage = self.baseline.advantage(self.rewards(step, batch)[None])[0]
        return ips_loss(logp, logged, advantage, clip=self.settings.clip, self_normalise=self.settings.self_normalise)
