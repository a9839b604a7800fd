"""Sampled translations of whole lines, with the ids that they were sampled as."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.text.segments import SplitLine


@dataclass(frozen=True)
class SampledTranslation:
    """A line's translation. `prompts` and `outputs` have an entry for each of its sentences."""

    text: str
    prompts: list[list[int]]
    outputs: list[Output]

    @classmethod
    def of(
        cls, policy: Policy, line: SplitLine, prompts: list[list[int]], outputs: list[Output]
    ) -> "SampledTranslation":
        texts = [
            (policy.text_of(sentence, output.ids), output.ids[-1] in policy.end_ids)
            for sentence, output in zip(line.sentences, outputs, strict=True)
        ]
        return cls(line.join(texts).text, prompts, outputs)

    @property
    def log_prob(self) -> float:
        return sum(sum(output.log_probs) for output in self.outputs)


def sample_translations(
    policy: Policy, lines: Sequence[SplitLine], generator: torch.Generator, temperature: float, count: int
) -> list[list[SampledTranslation]]:
    """Return `count` independent drafts of each line."""
    prompts = [[policy.prompt(sentence) for sentence in line.sentences] for line in lines]
    flat = [prompt for own in prompts for prompt in own]
    sampled = iter(policy.sample(flat, generator, temperature=temperature, copies=count))
    drafts = []
    for line, own in zip(lines, prompts, strict=True):
        by_sentence = [[next(sampled) for _ in range(count)] for _ in own]
        drafts.append(
            [SampledTranslation.of(policy, line, own, [each[copy] for each in by_sentence]) for copy in range(count)]
        )
    return drafts


def sampler(policy: Policy, temperature: float, seed: int) -> Callable[[Sequence[str]], list[tuple[str, float]]]:
    """Return a function that gives a sampled translation of each line, with its log-probability."""
    generator = torch.Generator().manual_seed(seed)

    def sample(lines: Sequence[str]) -> list[tuple[str, float]]:
        drafts = sample_translations(policy, list(map(policy.split, lines)), generator, temperature, 1)
        return [(draft.text, draft.log_prob) for (draft,) in drafts]

    return sample
