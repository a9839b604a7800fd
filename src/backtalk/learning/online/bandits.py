"""`er`, `rl` and `ce`: samples are shown, and each earns a reward."""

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
from backtalk.learning.online.method import AskedLine, OnlineMethod, rewards
from backtalk.learning.training.optimizer import Optimizer
from backtalk.models.decoding import Output
from backtalk.models.policy import Policy
from backtalk.models.sampling import SampledTranslation, sample_translations
from backtalk.settings import LearnSettings, OnlineSettings
from backtalk.text.segments import SplitLine
from backtalk.text.words import has_words

_MAX_LATE_WEIGHT = 2.0


class Bandit(OnlineMethod):
    rate_factor = 0.2

    @property
    def samples(self) -> int:
        return 1

    def questions(self, turn: AskedLine, lines: Mapping[int, SplitLine]) -> list[Question]:
        drafts = sample_translations(
            self.policy, list(lines.values()), turn.step.generator, turn.temperature, self.samples
        )
        return [
            Question(
                line=number,
                action="score" if has_words(draft.text) else "none",
                source=line.line,
                translation=draft.text,
                log_prob=min(0.0, draft.log_prob),
                part=part,
                parts=len(own),
                memo={"prompts": draft.prompts, "ids": [each.ids for each in draft.outputs], "updates": turn.updates},
            )
            for (number, line), own in zip(lines.items(), drafts, strict=True)
            for part, draft in enumerate(own)
        ]

    def scored(self, turn: AskedLine, batch: Sequence[Sequence[Reply]]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the samples' log-probabilities, their rewards and their weights, all [B, K].

        A sample that an earlier model drew is weighted by how much more likely it has become since.
        """
        asked = [[reply.question for reply in line] for line in batch]
        drafts = [
            [
                SampledTranslation(q.translation, q.memo["prompts"], [Output(ids, []) for ids in q.memo["ids"]])
                for q in own
            ]
            for own in asked
        ]
        logp = turn.step.samples(drafts, turn.temperature)
        then = logp.new_tensor([[q.log_prob for q in own] for own in asked])
        late = logp.new_tensor([[q.memo["updates"] < turn.updates for q in own] for own in asked])
        reward = logp.new_tensor(rewards(batch))
        turn.step.log("Reward of samples", reward)
        return logp, reward, (late * (logp.detach() - then)).clamp(max=math.log(_MAX_LATE_WEIGHT)).exp()


class ExpectedReward(Bandit):
    name = "er"

    def __init__(self, policy: Policy, settings: OnlineSettings, learn: LearnSettings):
        super().__init__(policy, settings, learn)
        self._baseline = Baseline("leave-one-out" if settings.control_variate == "average" else "none")
        self._variate = ScoreVariate()
        self._line = FittedBaseline()
        self._score = torch.zeros(())

    def questions(self, turn: AskedLine, lines: Mapping[int, SplitLine]) -> list[Question]:
        questions = super().questions(turn, lines)
        if self.settings.control_variate != "confidence":
            return questions
        # Of the best translation: a baseline must not depend on the sample.
        best = iter(self.policy.best([prompt for line in lines.values() for prompt in self.prompts(line)]))
        sure = {
            number: fmean(math.exp(each) for _ in line.sentences for each in next(best).log_probs)
            for number, line in lines.items()
        }
        return [each.model_copy(update={"memo": each.memo | {"confidence": sure[each.line]}}) for each in questions]

    def loss(self, turn: AskedLine, batch: Sequence[Sequence[Reply]]) -> Tensor:
        logp, reward, weight = self.scored(turn, batch)
        self._score = reinforce_loss(logp, weight)
        if self.settings.control_variate == "confidence":
            confidence = reward.new_tensor([[reply.question.memo["confidence"] for reply in line] for line in batch])
            return reinforce_loss(logp, weight * self._line.advantage(reward, confidence))
        return reinforce_loss(logp, weight * self._baseline.advantage(reward))

    def backward(self, loss: Tensor, descent: Optimizer) -> None:
        if self.settings.control_variate != "score-function":
            descent.backward(loss)
            return
        weights = list(descent.weights.values())
        scores = torch.autograd.grad(self._score, weights, retain_graph=True, materialize_grads=True)
        descent.backward(loss)
        self._variate.subtract([weight.grad for weight in weights], scores)

    def state_dict(self) -> dict[str, Any]:
        return {"baseline": asdict(self._baseline), "variate": asdict(self._variate), "line": asdict(self._line)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._baseline, self._variate = Baseline(**state["baseline"]), ScoreVariate(**state["variate"])
        self._line = FittedBaseline(**state["line"])


class SeveralSamples(ExpectedReward):
    """The average that a sample is held against is that of the line's other samples."""

    name = "rl"

    @property
    def samples(self) -> int:
        return self.settings.samples


class CrossEntropy(Bandit):
    name = "ce"

    def loss(self, turn: AskedLine, batch: Sequence[Sequence[Reply]]) -> Tensor:
        logp, reward, weight = self.scored(turn, batch)
        turn.step.log("Share of probabilities clipped", logp < math.log(self.settings.min_probability))
        return cross_entropy_loss(logp, weight * reward.clamp(min=0), self.settings.min_probability)
