"""The pairs of Kreutzer (2020, Alg. 4): both outputs follow the greedy path, and the second has one unlikely token."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.learning.objectives.bandit import reversed_log_softmax
from backtalk.learning.online.method import StepContext
from backtalk.models.batching import regroup
from backtalk.models.decoding import sample_tokens
from backtalk.models.sampling import greedy_translations
from backtalk.text.segments import SplitLine


@dataclass(frozen=True)
class PerturbedPair:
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


@torch.no_grad()
def sample_perturbed_pairs(context: StepContext, lines: Collection[SplitLine]) -> list[PerturbedPair]:
    translations = greedy_translations(context.step.policy, lines)
    prompts, greedy = [each.prompts for each in translations], [each.ids for each in translations]
    return [_sample(context, *each) for each in zip(prompts, greedy, _logits(context, prompts, greedy), strict=True)]


def score_perturbed_pairs(context: StepContext, pairs: Sequence[PerturbedPair]) -> Tensor:
    """Return the [B, 2] log-probabilities of the pairs' outputs."""
    logits = _logits(context, [pair.prompts for pair in pairs], [pair.greedy for pair in pairs])
    return torch.stack([pair.log_probs(row) for pair, row in zip(pairs, logits, strict=True)])


def _logits(context: StepContext, prompts: list[list[list[int]]], greedy: list[list[list[int]]]) -> list[list[Tensor]]:
    """Return the [T, V] logits of each sentence of each line."""
    flat = [ids for row in greedy for ids in row]
    logits = context.step.logits([prompt for row in prompts for prompt in row], flat) / context.temperature
    return regroup(logits.split([len(ids) for ids in flat]), greedy)


def _sample(
    context: StepContext, prompts: list[list[int]], greedy: list[list[int]], logits: list[Tensor]
) -> PerturbedPair:
    generator, end_ids = context.step.generator, context.step.policy.end_ids

    def sample_ids(rows: Tensor) -> list[int]:
        ids: list[int] = sample_tokens(rows, generator=generator).tolist()
        return ids[: next((at + 1 for at, token in enumerate(ids) if token in end_ids), None)]

    first, second = ([sample_ids(rows) for rows in logits] for _ in range(2))
    places = [(sentence, at) for sentence, ids in enumerate(second) for at in range(len(ids))]
    sentence, at = places[int(torch.randint(len(places), (), generator=generator))]
    second[sentence][at] = int(sample_tokens(reversed_log_softmax(logits[sentence][at, None]), generator=generator))
    return PerturbedPair(prompts, greedy, first, second, (sentence, at))
