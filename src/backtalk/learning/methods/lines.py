"""Whole lines as items, for methods that write their own translations of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from backtalk.feedback.rewards import Reward, RewardContext
from backtalk.learning.objectives.likelihood import likelihood_loss
from backtalk.learning.training.examples import Example, ExampleBuilder, Unusable
from backtalk.learning.training.method import Feedback
from backtalk.learning.training.step import Step
from backtalk.models.padding import mask_of
from backtalk.models.sampling import SampledTranslation, sample_translations
from backtalk.settings import LearnSettings
from backtalk.text.casing import lower
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words

# Every sample of a line is held in memory with its gradient.
MAX_LINE_TOKENS = 1024


@dataclass(frozen=True)
class LineTarget:
    """A source to translate. `text` is a translation of it that may be taught too, and `by_model` says who wrote it."""

    records: tuple[int, ...]
    goal: RewardContext
    text: str | None = None
    by_model: bool = True


@dataclass(frozen=True)
class LineItem:
    """`prompts` has an entry for each sentence of `split`. `taught` holds the sentences of the task's text.

    `lowered` has the prompts in lower case, if such sources are common.
    """

    records: tuple[int, ...]
    goal: RewardContext
    split: SplitLine
    prompts: list[list[int]]
    taught: Sequence[Example] = ()
    lowered: Sequence[list[int]] = ()

    def __len__(self) -> int:
        return 2 * sum(map(len, self.prompts))


@dataclass(frozen=True)
class DistillationItem:
    """A line whose translation a teacher writes from its `sentences`, for the model to learn from `prompts`."""

    line: LineItem
    sentences: list[str]
    prompts: Sequence[list[int]]

    @property
    def records(self) -> tuple[int, ...]:
        return self.line.records

    def __len__(self) -> int:
        return len(self.line)

    def in_lower_case(self) -> "DistillationItem":
        return replace(self, prompts=self.line.lowered or self.prompts)


def by_source(feedback: Feedback) -> dict[str, tuple[int, ...]]:
    numbers: dict[str, list[int]] = {}
    for number, record in feedback.items():
        numbers.setdefault(record.source, []).append(number)
    return {source: tuple(own) for source, own in numbers.items()}


def split_line(builder: ExampleBuilder, records: tuple[int, ...], goal: RewardContext) -> LineItem:
    split = builder.policy.split(goal.source)
    prompts = [builder.policy.prompt(sentence) for sentence in split.sentences]
    if not prompts:
        raise Unusable("has no words to translate")
    if sum(map(len, prompts)) > MAX_LINE_TOKENS:
        raise Unusable(f"has over {MAX_LINE_TOKENS:,} tokens, too many to sample translations of")
    lowered = [builder.policy.prompt(lower(sentence)) for sentence in split.sentences if builder.casing.share]
    return LineItem(records, goal, split, prompts, lowered=lowered)


def own_output_loss(step: Step, lines: Sequence[DistillationItem], outputs: Sequence[Sequence[int]]) -> Tensor:
    """Return the likelihood loss of a model's output for each sentence. One that never ended is a loop, and skipped."""
    logp = step.sentences([prompt for line in lines for prompt in line.prompts], outputs)
    mask = mask_of(outputs, logp.device)
    mask[[index for index, ids in enumerate(outputs) if ids[-1] not in step.policy.end_ids]] = False
    return likelihood_loss(logp, mask)


def sample_lines(step: Step, lines: Sequence[LineItem], settings: LearnSettings) -> list[list[SampledTranslation]]:
    splits = [line.split for line in lines]
    drafts = sample_translations(step.policy, splits, step.generator, settings.temperature, settings.samples)
    lengths = [
        len(draft.text) / len(line.goal.source) for line, own in zip(lines, drafts, strict=True) for draft in own
    ]
    step.log("Length of samples, to the source's", torch.tensor(lengths))
    return drafts


def reward_drafts(
    step: Step, reward: Reward, lines: Sequence[LineItem], drafts: Sequence[Sequence[SampledTranslation]]
) -> Tensor:
    """Return [B, K]. A sample without a word gets 0, or the batch's lowest reward if that is less."""
    asked = [(line.goal, draft.text) for line, own in zip(lines, drafts, strict=True) for draft in own]
    distinct = [pair for pair in dict.fromkeys(asked) if has_words(pair[1])]
    given = reward([goal for goal, _ in distinct], [text for _, text in distinct]) if distinct else []
    known, lowest = dict(zip(distinct, given, strict=True)), min([0.0, *given])
    rewards = torch.tensor([known.get(pair, lowest) for pair in asked], device=step.policy.device)
    step.log("Reward of samples", rewards)
    return rewards.view(len(lines), -1)
