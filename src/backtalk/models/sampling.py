"""Sampling translations of whole lines, keeping the token ids that were sampled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch

from backtalk.models.batching import regroup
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
    def ids(self) -> list[list[int]]:
        return [output.ids for output in self.outputs]

    @property
    def log_prob(self) -> float:
        return sum(sum(output.log_probs) for output in self.outputs)


def sample_translations(
    policy: Policy, lines: Sequence[SplitLine], generator: torch.Generator, temperature: float, count: int
) -> list[list[SampledTranslation]]:
    """Return `count` independent samples for each line."""
    prompts = [[policy.prompt(sentence) for sentence in line.sentences] for line in lines]
    flat = [prompt for line_prompts in prompts for prompt in line_prompts]
    outputs = policy.sample(flat, generator, temperature=temperature, copies=count)
    copies = (regroup(outputs[copy::count], prompts) for copy in range(count))
    return [
        [SampledTranslation.of(policy, line, line_prompts, line_outputs) for line_outputs in line_copies]
        for line, line_prompts, *line_copies in zip(lines, prompts, *copies, strict=True)
    ]


def greedy_translations(policy: Policy, lines: Collection[SplitLine]) -> list[SampledTranslation]:
    prompts = [[policy.prompt(sentence) for sentence in line.sentences] for line in lines]
    outputs = regroup(policy.best([prompt for line_prompts in prompts for prompt in line_prompts]), prompts)
    return [SampledTranslation.of(policy, *each) for each in zip(lines, prompts, outputs, strict=True)]


def sampler(policy: Policy, temperature: float, seed: int) -> Callable[[Sequence[str]], list[tuple[str, float]]]:
    """Return a function that gives a sampled translation of each line, with its log-probability."""
    generator = torch.Generator().manual_seed(seed)

    def sample(lines: Sequence[str]) -> list[tuple[str, float]]:
        samples = sample_translations(policy, list(map(policy.split, lines)), generator, temperature, 1)
        return [(translation.text, translation.log_prob) for (translation,) in samples]

    return sample
