"""`dpo` and `cpo`: learning from preferences. A correction counts as preferred to the translation that it corrects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from backtalk.feedback.aggregation import ComparedPair, tally_choices
from backtalk.feedback.record import Kind
from backtalk.learning.objectives.judgements import cpo_loss, dpo_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, Method, MethodData
from backtalk.learning.training.step import Step


@dataclass(frozen=True)
class PreferenceItem:
    records: tuple[int, ...]
    winner: list[Example]
    loser: list[Example]
    share: float

    def __len__(self) -> int:
        # A pair is one example to the loss, so it counts with the mean length of its two translations.
        return sum(map(len, self.winner + self.loser)) // 2


class _PreferenceMethod(Method[ComparedPair, PreferenceItem]):
    kinds = ("correction", "preference")
    largest_batch = 1024
    single_pass = True

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[ComparedPair]:
        self._by_model = kind == "preference"
        if kind == "preference":
            pairs = [pair for pair in tally_choices(feedback) if pair.decided]
            why = "the preferred translation is raised over the other"
            return self.method_data(kind, why, pairs, feedback, "has no clear winner")
        pairs = [
            ComparedPair(record.source, record.correction or "", record.translation, 1.0, (number,))
            for number, record in feedback.items()
            if record.translation is not None and record.translation != record.correction
        ]
        why = "a correction is raised over what it corrected"
        return self.method_data(kind, why, pairs, feedback, "has no other translation to be preferred to")

    def prepare(self, builder: ExampleBuilder, target: ComparedPair) -> list[PreferenceItem]:
        # Each text names the other, so that both are scored under the same form of the source.
        best = Target(target.records, target.source, target.winner, self._by_model, compared_with=target.loser)
        rival = target.winner if self._by_model else ""
        other = Target(target.records, target.source, target.loser, by_model=True, compared_with=rival)
        winner, loser = builder.screened(best), builder(other)
        return [PreferenceItem(target.records, winner, loser, target.share)]

    def score(self, step: Step, batch: Sequence[PreferenceItem]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the [B] log-probabilities of winners and of losers, and the winners' lengths."""
        logp, length = step.lines([pair.winner for pair in batch] + [pair.loser for pair in batch])
        winner, loser = logp.chunk(2)
        step.log("Share of pairs in the right order", winner > loser)
        return winner, loser, length[: len(batch)]


class DirectPreference(_PreferenceMethod):
    name = "dpo"
    rate_factor = 0.1
    needs_start = True

    @cached_property
    def _start_scores(self) -> dict[tuple[int, ...], Tensor]:
        """A cache of each pair's log-probabilities under the starting model, for later passes."""
        return {}

    def loss(self, step: Step, batch: Sequence[PreferenceItem]) -> Tensor:
        winner, loser, _ = self.score(step, batch)
        if new := [pair for pair in batch if pair.records not in self._start_scores]:
            scores = torch.stack(self.score(step.at_start(), new)[:2], dim=1)
            self._start_scores |= zip((pair.records for pair in new), scores, strict=True)
        winner_at_start, loser_at_start = torch.stack([self._start_scores[pair.records] for pair in batch], dim=1)
        share = torch.tensor([pair.share for pair in batch]).to(winner)
        return dpo_loss(winner, loser, winner_at_start, loser_at_start, share, self.settings.beta)


class ContrastivePreference(_PreferenceMethod):
    name = "cpo"
    rate_factor = 0.4

    def loss(self, step: Step, batch: Sequence[PreferenceItem]) -> Tensor:
        winner, loser, length = self.score(step, batch)
        share = torch.tensor([pair.share for pair in batch]).to(winner)
        return cpo_loss(winner, loser, length, share, self.settings.beta)
