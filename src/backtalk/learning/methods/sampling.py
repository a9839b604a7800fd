"""The base class of `mrt`, `mix` and `rl`, which chooses a reward for the feedback, and samples translations."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import ClassVar

from torch import Tensor

from backtalk.errors import InputError
from backtalk.evidence.metrics.rewards import METRIC_REWARDS, MetricReward, QueryRecall
from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.teachers import LearnedReward, Reward, RewardContext
from backtalk.learning.methods.baselines import MethodWithBaseline
from backtalk.learning.methods.lines import LineItem, LineTarget, by_source, reward_samples, sample_lines, split_line
from backtalk.learning.methods.supervised import Filtered
from backtalk.learning.training.examples import ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.sampling import SampledTranslation
from backtalk.settings import LearnSettings
from backtalk.text.defects import find_defect

_KINDS_WITH_REFERENCES: tuple[Kind, ...] = ("correction", "rating", "query")


class SamplingMethod(MethodWithBaseline[LineTarget, LineItem]):
    single_pass = takes_reward = True
    largest_batch = 768
    default_rewards: ClassVar[dict[Kind, str]]
    """The kinds of feedback that the method learns from when no reward is set, with the reward for each."""
    adds_likelihood: ClassVar[bool] = False
    """Whether the loss includes the likelihood of the reference, or of the logged translation."""

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        name = settings.reward
        if name not in (None, *METRIC_REWARDS, "recall", "estimator") and ":" not in str(name):
            raise InputError(
                f"There is no reward `{name}`. Use {', '.join(METRIC_REWARDS)}, recall, estimator, "
                "or your own as module:function."
            )
        self._needs_references = name in METRIC_REWARDS or getattr(reward, "needs_references", False)
        if name is None:
            self.kinds = tuple(self.default_rewards)
        elif name == "recall":
            self.kinds = ("query",)
        else:
            self.kinds = _KINDS_WITH_REFERENCES if self._needs_references or self.adds_likelihood else KINDS

    def needs_estimator(self, kind: Kind) -> bool:
        return self._reward_name(kind) == "estimator"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        name = self._reward_name(kind)
        if name in METRIC_REWARDS:
            self.reward, self._needs_references = MetricReward.named(name, self.language), True
        elif name == "recall":
            self.reward = QueryRecall(self.settings.match == "soft")
        texts = self._references(kind, feedback) if self._needs_references or self.adds_likelihood else {}
        targets = []
        for source, records in by_source(feedback).items():
            references = tuple(texts.get(source, ()))
            context = RewardContext(
                source, references, tuple(query for number in records if (query := feedback[number].query))
            )
            if references or not self._needs_references:
                targets.append(
                    LineTarget(records, context, references[0] if references else None, kind != "correction")
                )
        reference = "correction" if kind == "correction" else "log"
        against = f" against the {reference}" if self._needs_references else ""
        why = f"the model's own samples are rewarded by {name}{against}"
        return self.method_data(kind, why, targets, feedback, "has no sound translation to serve as a reference")

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[LineItem]:
        line = split_line(builder, target.records, target.context)
        if self.adds_likelihood and target.text is not None:
            text = Target(target.records, target.context.source, target.text, target.by_model)
            return [replace(line, text_examples=builder(text))]
        return [line]

    def sample(
        self, step: Step, batch: Sequence[LineItem], temperature: float = 1.0
    ) -> tuple[list[list[SampledTranslation]], Tensor, Tensor]:
        """Return K samples for each line, their [B, K] log-probabilities at a temperature, and their [B, K] rewards.

        With `background_reward`, a thread computes the rewards while the model scores, unless the reward is a model.
        """
        assert self.reward is not None
        samples = sample_lines(step, batch, self.settings)
        if not self.settings.background_reward or isinstance(self.reward, LearnedReward):
            return samples, step.samples(samples, temperature), reward_samples(step, self.reward, batch, samples)
        with ThreadPoolExecutor(1) as thread:
            reward = thread.submit(reward_samples, step, self.reward, batch, samples)
            return samples, step.samples(samples, temperature), reward.result()

    def text_loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor | float:
        """Return `mle_weight` times the mean negative log-probability of a line's text."""
        examples = [line.text_examples for line in batch if line.text_examples]
        return -self.settings.mle_weight * step.lines(examples)[0].sum() / len(batch) if examples else 0.0

    def _reward_name(self, kind: Kind) -> str:
        return self.settings.reward or self.default_rewards[kind]

    def _references(self, kind: Kind, feedback: Feedback) -> dict[str, list[str]]:
        """Return each source's corrections, or else its logged translations, leaving out texts with defects."""
        if kind != "correction" and self.settings.references == "approved":
            pairs = [(t.source, t.text) for t in Filtered(self.settings, self.language).select(kind, feedback).targets]
        else:
            pairs = [
                (r.source, (r.correction if kind == "correction" else r.translation) or "") for r in feedback.values()
            ]
        texts: dict[str, list[str]] = {}
        for source, text in dict.fromkeys(pairs):
            if not find_defect(source, text, self.language):
                texts.setdefault(source, []).append(text)
        return texts
