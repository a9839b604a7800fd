"""What `mrt`, `mix` and `rl` share: which reward goes with which feedback, and the lines to sample."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import ClassVar

from torch import Tensor

from backtalk.errors import InputError
from backtalk.evidence.metrics.rewards import METRIC_REWARDS, MetricReward, QueryRecall
from backtalk.feedback.record import KINDS, Kind
from backtalk.feedback.rewards import LearnedReward, Reward, RewardContext
from backtalk.learning.methods.baselines import MethodWithBaseline
from backtalk.learning.methods.filtered import Filtered
from backtalk.learning.methods.lines import LineItem, LineTarget, by_source, reward_drafts, sample_lines, split_line
from backtalk.learning.training.examples import ExampleBuilder, Target
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.sampling import SampledTranslation
from backtalk.settings import LearnSettings
from backtalk.text.defects import find_defect

_WITH_TEXTS: tuple[Kind, ...] = ("correction", "rating", "query")


class Sampling(MethodWithBaseline[LineTarget, LineItem]):
    single_pass = takes_reward = True
    largest_batch = 768
    usual_rewards: ClassVar[dict[Kind, str]]
    """The kinds that it learns from when no reward is set, with the reward for each."""
    teaches_text: ClassVar[bool] = False
    """It adds the likelihood of the reference, or of the logged translation."""

    def __init__(self, settings: LearnSettings, language: str, reward: Reward | None = None):
        super().__init__(settings, language, reward)
        name = settings.reward
        if name not in (None, *METRIC_REWARDS, "recall", "estimator") and ":" not in str(name):
            raise InputError(
                f"There is no reward `{name}`. Use {', '.join(METRIC_REWARDS)}, recall, estimator, "
                "or your own as module:function."
            )
        self._needs_texts = name in METRIC_REWARDS or getattr(reward, "needs_references", False)
        if name is None:
            self.kinds = tuple(self.usual_rewards)
        elif name == "recall":
            self.kinds = ("query",)
        else:
            self.kinds = _WITH_TEXTS if self._needs_texts or self.teaches_text else KINDS

    def needs_estimator(self, kind: Kind) -> bool:
        return self._reward_name(kind) == "estimator"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[LineTarget]:
        name = self._reward_name(kind)
        if name in METRIC_REWARDS:
            self.reward, self._needs_texts = MetricReward.named(name, self.language), True
        elif name == "recall":
            self.reward = QueryRecall(self.settings.match == "soft")
        texts = self._texts(kind, feedback) if self._needs_texts or self.teaches_text else {}
        tasks = []
        for source, records in by_source(feedback).items():
            references = tuple(texts.get(source, ()))
            goal = RewardContext(
                source, references, tuple(query for number in records if (query := feedback[number].query))
            )
            if references or not self._needs_texts:
                tasks.append(LineTarget(records, goal, references[0] if references else None, kind != "correction"))
        against = "" if not self._needs_texts else " against the " + ("correction" if kind == "correction" else "log")
        why = f"the model's own samples are rewarded by {name}{against}"
        return self.lesson(kind, why, tasks, feedback, "has no sound translation to serve as a reference")

    def prepare(self, builder: ExampleBuilder, target: LineTarget) -> list[LineItem]:
        line = split_line(builder, target.records, target.goal)
        if self.teaches_text and target.text is not None:
            text = Target(target.records, target.goal.source, target.text, target.by_model)
            return [replace(line, taught=builder(text))]
        return [line]

    def sample(
        self, step: Step, batch: Sequence[LineItem], temperature: float = 1.0
    ) -> tuple[list[list[SampledTranslation]], Tensor, Tensor]:
        """Return K drafts of each line, their [B, K] log-probabilities at a temperature, and their [B, K] rewards.

        The rewards are worked out while the model scores, unless they take a model themselves.
        """
        assert self.reward is not None
        drafts = sample_lines(step, batch, self.settings)
        if not self.settings.background_reward or isinstance(self.reward, LearnedReward):
            return drafts, step.samples(drafts, temperature), reward_drafts(step, self.reward, batch, drafts)
        with ThreadPoolExecutor(1) as thread:
            reward = thread.submit(reward_drafts, step, self.reward, batch, drafts)
            return drafts, step.samples(drafts, temperature), reward.result()

    def text_loss(self, step: Step, batch: Sequence[LineItem]) -> Tensor | float:
        """Return `mle_weight` times the mean negative log-probability of a line's text."""
        taught = [line.taught for line in batch if line.taught]
        return -self.settings.mle_weight * step.lines(taught)[0].sum() / len(batch) if taught else 0.0

    def _reward_name(self, kind: Kind) -> str:
        return self.settings.reward or self.usual_rewards[kind]

    def _texts(self, kind: Kind, feedback: Feedback) -> dict[str, list[str]]:
        """Return each source's corrections, or else its logged translations, without the broken ones."""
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
