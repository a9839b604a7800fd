"""`pr`: learns from comparisons of two outputs for the same line (Kreutzer 2020, §3.1.3)."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.objectives.bandit import pairwise_loss, ranking_loss
from backtalk.learning.online.method import OnlineMethod, StepContext, rewards_of
from backtalk.learning.online.perturbed_pairs import PerturbedPair, sample_perturbed_pairs, score_perturbed_pairs
from backtalk.models.decoding import Output
from backtalk.models.sampling import SampledTranslation, sample_translations
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words

_Memo = dict[str, Any]


class PairwiseRanking(OnlineMethod):
    name = "pr"
    rate_factor = 0.2

    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        return [
            question
            for (number, line), (memo, texts) in zip(lines.items(), self._pairs(context, lines.values()), strict=True)
            for question in self._ask({"line": number, "source": line.line, "memo": memo}, *texts)
        ]

    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor | None:
        margins = [
            row[0] - row[1] if len(line) == 2 else _outcome(line[0])
            for line, row in zip(batch, rewards_of(batch), strict=True)
        ]
        context.step.log("Share of pairs that the first won", torch.tensor(margins) > 0)
        # The memo tells the kind of a pair, because a resumed campaign may have been started with the other kind.
        memos = [(line[0].question.memo, margin) for line, margin in zip(batch, margins, strict=True)]
        binary, losses = self.settings.preference == "binary", []
        if decided := [(memo, margin) for memo, margin in memos if margin and "flip" not in memo]:
            logp = context.step.samples([_samples_of(memo) for memo, _ in decided], context.temperature)
            margin = logp.new_tensor([margin for _, margin in decided])
            losses.append(len(decided) * ranking_loss(logp[:, 0], logp[:, 1], margin))
        if won := [(memo, margin) for memo, margin in memos if margin > 0 and "flip" in memo]:
            logp = score_perturbed_pairs(context, [PerturbedPair(**memo) for memo, _ in won])
            margin = logp.new_tensor([margin for _, margin in won])
            losses.append(len(won) * pairwise_loss(logp[:, 0], logp[:, 1], margin, binary))
        return torch.stack(losses).sum() / len(batch) if losses else None

    def _pairs(self, context: StepContext, lines: Collection[SplitLine]) -> Iterator[tuple[_Memo, list[str]]]:
        """Yield the memo and the two texts of a pair for each line."""
        policy = self.policy
        if self.settings.pairs == "perturbed":
            for line, pair in zip(lines, sample_perturbed_pairs(context, lines), strict=True):
                sides = (map(policy.text_of, line.sentences, side) for side in (pair.first, pair.second))
                yield asdict(pair), [line.join([(text, True) for text in side]).text for side in sides]
            return
        for first, second in sample_translations(policy, list(lines), context.step.generator, context.temperature, 2):
            yield {"prompts": first.prompts, "first": first.ids, "second": second.ids}, [first.text, second.text]

    def _ask(self, shared: dict[str, Any], first: str, second: str) -> list[Question]:
        if first == second or self.settings.preference == "binary":
            is_open = first != second and has_words(first) and has_words(second)
            return [Question(**shared, action="preference" if is_open else "none", translation=first, other=second)]
        return [
            Question(**shared, action="score" if has_words(text) else "none", translation=text, part=part, parts=2)
            for part, text in enumerate((first, second))
        ]


def _outcome(reply: Reply) -> float:
    """Return 1 if the first output won, -1 if it lost, and 0 for a tie. An output without words loses unasked."""
    if reply.question.action == "none":
        return float(has_words(reply.question.translation) - has_words(reply.question.other or ""))
    return 1.0 if reply.first_won else -1.0 if reply.record.preferred in ("translation", "other") else 0.0


def _samples_of(memo: _Memo) -> list[SampledTranslation]:
    return [
        SampledTranslation("", memo["prompts"], [Output(ids, []) for ids in memo[side]]) for side in ("first", "second")
    ]
