"""Training items that are whole lines, for the methods in which the model translates during training."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backtalk.feedback.teachers import Reward, RewardContext
from backtalk.learning.objectives.likelihood import likelihood_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Unusable
from backtalk.learning.training.method import Feedback
from backtalk.learning.training.step import Step
from backtalk.models.decoding import mask_of
from backtalk.models.sampling import SampledTranslation, sample_translations
from backtalk.settings import LearnSettings
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words

# Lines are limited in length, because all samples of a line are held in memory for the backward pass.
MAX_LINE_TOKENS = 1024


@dataclass(frozen=True)
class LineTarget:
    """A source to translate. `text` is a translation to train on too, and `by_model` says whether a model wrote it."""

    records: tuple[int, ...]
    context: RewardContext
    text: str | None = None
    by_model: bool = True


@dataclass(frozen=True)
class LineItem:
    """A tokenised line.

    Attributes:
        prompts: the model's input for each sentence of `split`.
        text_examples: the sentences of the target's `text`.
    """

    records: tuple[int, ...]
    context: RewardContext
    split: SplitLine
    prompts: list[list[int]]
    text_examples: Sequence[Example] = ()

    def __len__(self) -> int:
        return 2 * sum(map(len, self.prompts))


def by_source(feedback: Feedback) -> dict[str, tuple[int, ...]]:
    numbers: dict[str, list[int]] = {}
    for number, record in feedback.items():
        numbers.setdefault(record.source, []).append(number)
    return {source: tuple(records) for source, records in numbers.items()}


def split_line(builder: ExampleBuilder, records: tuple[int, ...], context: RewardContext) -> LineItem:
    split = builder.policy.split(context.source)
    prompts = [builder.policy.prompt(sentence) for sentence in split.sentences]
    if not prompts:
        raise Unusable("has no words to translate")
    if sum(map(len, prompts)) > MAX_LINE_TOKENS:
        raise Unusable(f"has over {MAX_LINE_TOKENS:,} tokens, too many to sample translations of")
    return LineItem(records, context, split, prompts)


def distillation_loss(step: Step, lines: Sequence[LineItem], outputs: Sequence[Sequence[int]]) -> Tensor:
    """Return the likelihood loss of the teacher's output for each sentence, skipping outputs that never ended."""
    logp = step.sentences([prompt for line in lines for prompt in line.prompts], outputs)
    mask = mask_of(outputs, logp.device)
    mask[[index for index, ids in enumerate(outputs) if ids[-1] not in step.policy.end_ids]] = False
    return likelihood_loss(logp, mask)


def sample_lines(step: Step, lines: Sequence[LineItem], settings: LearnSettings) -> list[list[SampledTranslation]]:
    splits = [line.split for line in lines]
    samples = sample_translations(step.policy, splits, step.generator, settings.temperature, settings.samples)
    lengths = [
        len(sample.text) / len(line.context.source) for line, row in zip(lines, samples, strict=True) for sample in row
    ]
    step.log("Length of samples, to the source's", torch.tensor(lengths))
    return samples


def reward_samples(
    step: Step, reward: Reward, lines: Sequence[LineItem], samples: Sequence[Sequence[SampledTranslation]]
) -> Tensor:
    """Return [B, K] rewards. A sample without words gets 0, or the batch's lowest reward if that is less."""
    pairs = [(line.context, sample.text) for line, row in zip(lines, samples, strict=True) for sample in row]
    distinct = [pair for pair in dict.fromkeys(pairs) if has_words(pair[1])]
    values = reward([context for context, _ in distinct], [text for _, text in distinct]) if distinct else []
    known, lowest = dict(zip(distinct, values, strict=True)), min([0.0, *values])
    rewards = torch.tensor([known.get(pair, lowest) for pair in pairs], device=step.policy.device)
    step.log("Reward of samples", rewards)
    return rewards.view(len(lines), -1)
