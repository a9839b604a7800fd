"""`pr`: ranks two outputs sampled along the greedy path, the second with one unlikely token (Kreutzer 2020, Alg. 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.objectives.bandit import pairwise_loss, reversed_log_softmax
from backtalk.learning.online.method import OnlineMethod, StepContext, rewards_of
from backtalk.models.batching import regroup
from backtalk.models.decoding import sample_tokens
from backtalk.models.sampling import greedy_translations
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words


@dataclass(frozen=True)
class SampledPair:
    """Each list has an entry for each sentence of a line. `flip` is the sentence and index of the unlikely token."""

    prompts: list[list[int]]
    greedy: list[list[int]]
    first: list[list[int]]
    second: list[list[int]]
    flip: tuple[int, int]

    def log_probs(self, logits: Sequence[Tensor]) -> Tensor:
        """Return the [2] log-probabilities of both outputs, given each sentence's [T, V] logits on the greedy path."""
        totals = logits[0].new_zeros(2)
        for sentence, sentence_logits in enumerate(logits):
            logp = sentence_logits.log_softmax(dim=1)
            first, second = (logp[range(len(ids)), ids] for ids in (self.first[sentence], self.second[sentence]))
            totals = totals + torch.stack([first.sum(), second.sum()])
            if sentence == self.flip[0]:
                at = self.flip[1]
                flipped = reversed_log_softmax(sentence_logits[at, None])[0, self.second[sentence][at]]
                totals = totals + (flipped - second[at]) * totals.new_tensor([0, 1])
        return totals


class PairwiseRanking(OnlineMethod):
    name = "pr"
    rate_factor = 0.2

    @torch.no_grad()
    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        translations = greedy_translations(self.policy, lines.values())
        prompts, greedy = [each.prompts for each in translations], [each.ids for each in translations]
        logits = self._logits(context, prompts, greedy)
        questions = []
        for at, (number, line) in enumerate(lines.items()):
            pair = self._sample(context.step.generator, prompts[at], greedy[at], logits[at])
            texts = [
                line.join([(text, True) for text in map(self.policy.text_of, line.sentences, side)]).text
                for side in (pair.first, pair.second)
            ]
            questions += self._ask({"line": number, "source": line.line, "memo": asdict(pair)}, texts)
        return questions

    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor | None:
        binary = self.settings.preference == "binary"
        margins = [
            row[0] - row[1] if len(line) == 2 else float(line[0].first_won)
            for line, row in zip(batch, rewards_of(batch), strict=True)
        ]
        context.step.log("Share of pairs that the first won", torch.tensor(margins) > 0)
        won = [
            (SampledPair(**line[0].question.memo), margin)
            for line, margin in zip(batch, margins, strict=True)
            if margin > 0
        ]
        if not won:
            return None
        logits = self._logits(context, [pair.prompts for pair, _ in won], [pair.greedy for pair, _ in won])
        logp = torch.stack([pair.log_probs(row) for (pair, _), row in zip(won, logits, strict=True)])
        loss = pairwise_loss(logp[:, 0], logp[:, 1], logp.new_tensor([margin for _, margin in won]), binary)
        return loss * len(won) / len(batch)

    def _ask(self, shared: dict[str, Any], texts: list[str]) -> list[Question]:
        if texts[0] == texts[1] or not has_words(texts[0]):
            return [Question(**shared, action="none", translation=texts[0])]
        if self.settings.preference == "binary":
            return [Question(**shared, action="preference", translation=texts[0], other=texts[1])]
        return [
            Question(**shared, action="score" if has_words(text) else "none", translation=text, part=part, parts=2)
            for part, text in enumerate(texts)
        ]

    def _logits(
        self, context: StepContext, prompts: list[list[list[int]]], greedy: list[list[list[int]]]
    ) -> list[list[Tensor]]:
        """Return the [T, V] logits of each sentence of each line."""
        flat = [ids for row in greedy for ids in row]
        logits = context.step.logits([prompt for row in prompts for prompt in row], flat) / context.temperature
        return regroup(logits.split([len(ids) for ids in flat]), greedy)

    def _sample(
        self, generator: torch.Generator, prompts: list[list[int]], greedy: list[list[int]], logits: list[Tensor]
    ) -> SampledPair:
        def sample_ids(rows: Tensor) -> list[int]:
            ids: list[int] = sample_tokens(rows, generator=generator).tolist()
            return ids[: next((at + 1 for at, token in enumerate(ids) if token in self.policy.end_ids), None)]

        first, second = ([sample_ids(rows) for rows in logits] for _ in range(2))
        places = [(sentence, at) for sentence, ids in enumerate(second) for at in range(len(ids))]
        sentence, at = places[int(torch.randint(len(places), (), generator=generator))]
        second[sentence][at] = int(sample_tokens(reversed_log_softmax(logits[sentence][at, None]), generator=generator))
        return SampledPair(prompts, greedy, first, second, (sentence, at))
