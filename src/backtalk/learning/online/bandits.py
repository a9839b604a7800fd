"""`er`, `rl` and `ce`: online methods that show sampled translations, and get a reward for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.teachers import Question, Reply
from backtalk.learning.methods.baselines import Baseline, FittedBaseline, ScoreVariate
from backtalk.learning.objectives.bandit import cross_entropy_loss
from backtalk.learning.objectives.expected_reward import reinforce_loss
from backtalk.learning.online.method import OnlineMethod, StepContext, rewards_of
from backtalk.learning.training.optimizer import Optimizer
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.sampling import SampledTranslation, greedy_translations, sample_translations
from backtalk.settings import LearnSettings, OnlineSettings
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words

_MAX_IMPORTANCE_WEIGHT = 2.0


def _sample_of(question: Question) -> SampledTranslation:
    outputs = [Output(ids, []) for ids in question.memo["ids"]]
    return SampledTranslation(question.translation, question.memo["prompts"], outputs)


class Bandit(OnlineMethod):
    rate_factor = 0.2

    @property
    def samples(self) -> int:
        return 1

    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        splits, generator = list(lines.values()), context.step.generator
        translations = sample_translations(self.policy, splits, generator, context.temperature, self.samples)
        return [
            Question(
                line=number,
                action="score" if has_words(sample.text) else "none",
                source=line.line,
                translation=sample.text,
                log_prob=min(0.0, sample.log_prob),
                part=part,
                parts=len(row),
                memo={"prompts": sample.prompts, "ids": sample.ids, "updates": context.updates},
            )
            for (number, line), row in zip(lines.items(), translations, strict=True)
            for part, sample in enumerate(row)
        ]

    def scored(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the samples' log-probabilities, their rewards and their importance weights, all [B, K].

        A sample from before the last update is weighted by how much more likely it has become since.
        """
        asked = [[reply.question for reply in line] for line in batch]
        logp = context.step.samples([list(map(_sample_of, row)) for row in asked], context.temperature)
        old_logp = logp.new_tensor([[q.log_prob for q in row] for row in asked])
        is_late = logp.new_tensor([[q.memo["updates"] < context.updates for q in row] for row in asked])
        reward = logp.new_tensor(rewards_of(batch))
        context.step.log("Reward of samples", reward)
        return logp, reward, (is_late * (logp.detach() - old_logp)).clamp(max=math.log(_MAX_IMPORTANCE_WEIGHT)).exp()


class ExpectedReward(Bandit):
    """`er`: the score-function gradient of expected reward, with the control variate that the settings name."""

    name = "er"

    def __init__(self, policy: Policy, settings: OnlineSettings, learn: LearnSettings):
        super().__init__(policy, settings, learn)
        self._baseline = Baseline("leave-one-out" if settings.control_variate == "average" else "none")
        self._variate = ScoreVariate()
        self._confidence_baseline = FittedBaseline()
        self._score = torch.zeros(())

    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        questions = super().questions(context, lines)
        if self.settings.control_variate != "confidence":
            return questions
        # The confidence is that of the greedy translation, because a baseline must not depend on the sample.
        memos = {
            number: {"confidence": fmean(math.exp(each) for output in greedy.outputs for each in output.log_probs)}
            for number, greedy in zip(lines, greedy_translations(self.policy, lines.values()), strict=True)
        }
        return [each.model_copy(update={"memo": each.memo | memos[each.line]}) for each in questions]

    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor:
        logp, reward, weight = self.scored(context, batch)
        self._score = reinforce_loss(logp, weight)
        if self.settings.control_variate == "confidence":
            confidence = reward.new_tensor([[reply.question.memo["confidence"] for reply in line] for line in batch])
            return reinforce_loss(logp, weight * self._confidence_baseline.advantage(reward, confidence))
        return reinforce_loss(logp, weight * self._baseline.advantage(reward))

    def backward(self, loss: Tensor, optimizer: Optimizer) -> None:
        if self.settings.control_variate != "score-function":
            optimizer.backward(loss)
            return
        weights = list(optimizer.weights.values())
        scores = torch.autograd.grad(self._score, weights, retain_graph=True, materialize_grads=True)
        optimizer.backward(loss)
        self._variate.subtract([weight.grad for weight in weights], scores)

    def state_dict(self) -> dict[str, Any]:
        return {
            "baseline": asdict(self._baseline),
            "variate": asdict(self._variate),
            "line": asdict(self._confidence_baseline),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._baseline, self._variate = Baseline(**state["baseline"]), ScoreVariate(**state["variate"])
        self._confidence_baseline = FittedBaseline(**state["line"])


class SeveralSamples(ExpectedReward):
    """`rl`: `er` with several samples for each line. A sample's baseline is the mean reward of the others."""

    name = "rl"

    @property
    def samples(self) -> int:
        return self.settings.samples


class CrossEntropy(Bandit):
    name = "ce"

    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor:
        logp, reward, weight = self.scored(context, batch)
        context.step.log("Share of probabilities clipped", logp < math.log(self.settings.min_probability))
        return cross_entropy_loss(logp, weight * reward.clamp(min=0), self.settings.min_probability)
