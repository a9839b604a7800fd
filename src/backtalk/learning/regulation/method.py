"""`regulated`: a regulator chooses the kind of feedback for each line, and one gradient step learns from all kinds."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from backtalk.feedback.teachers import Question, Reply, cost_of
from backtalk.learning.methods.markings import Markings, Unlikelihood
from backtalk.learning.objectives.likelihood import likelihood_loss
from backtalk.learning.online.method import REMEMBERED, OnlineMethod, StepContext
from backtalk.learning.regulation.regulator import ActionOutcome, Observation, Regulator
from backtalk.learning.training.checkpoint import chrf_on
from backtalk.learning.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.learning.training.step import Step
from backtalk.models.policy import Policy
from backtalk.models.sampling import SampledTranslation, greedy_translations
from backtalk.settings import LearnSettings, OnlineSettings
from backtalk.text.segments import SplitLine
from backtalk.text.variables import carry_over, template


class ValidationScore:
    """Scores the policy by chrF, or by the mean probability of the references' tokens, which needs no decoding."""

    def __init__(self, policy: Policy, references: Mapping[str, Sequence[str]], settings: OnlineSettings):
        self._policy, self._decodes = policy, settings.validation == "chrf"
        self._lines = dict(islice(references.items(), settings.validation_lines))
        builder = ExampleBuilder(policy, ())
        self._examples: list[Example] = []
        for source, texts in self._lines.items():
            with suppress(Unusable):
                self._examples += builder(Target((), source, texts[0], by_model=False))

    @torch.no_grad()
    def __call__(self) -> float:
        """Return a score from 0 to 100."""
        if self._decodes or not self._examples:
            return chrf_on(self._policy, self._lines)
        outputs = [example.output for example in self._examples]
        logp = Step(self._policy).sentences([example.prompt for example in self._examples], outputs)
        padding = logp.numel() - sum(map(len, outputs))
        return 100 * (logp.exp().sum().item() - padding) / sum(map(len, outputs))


class Regulated(OnlineMethod):
    """`validate` scores the policy, for a regulator that learns from the change in that score.

    The run's corrections form a memory. A line that it answers is shown from there, and the regulator is not asked.
    """

    name = "regulated"
    rate_factor = 0.5

    def __init__(
        self, policy: Policy, learn: LearnSettings, regulator: Regulator, validate: Callable[[], float] | None
    ):
        super().__init__(policy, regulator.settings, learn)
        self.regulator, self._validate, self.needs_start = regulator, validate, self.settings.fixed_targets
        marking_method = {each.name: each for each in (Markings, Unlikelihood)}[self.settings.marking_method]
        self._markings = marking_method(learn, policy.target_language)
        self._score = validate() if validate else 0.0
        self._corrections: list[list[dict[str, Any]]] = []
        self._memory: dict[str, tuple[str, str]] = {}

    @torch.no_grad()
    def questions(self, context: StepContext, lines: Mapping[int, SplitLine]) -> list[Question]:
        translator = context.step.at_start().policy if self.needs_start else self.policy
        remembered = {number: text for number, line in lines.items() if (text := self._recall(line.line))}
        new = {number: line for number, line in lines.items() if number not in remembered}
        translations = dict(zip(new, greedy_translations(translator, new.values()), strict=True))
        # A line that comes several times in a batch is offered once, so that it is not paid for twice.
        firsts = sorted({template(line.line): number for number, line in reversed(new.items())}.values())
        observations = [self._observe(number, lines[number], translations[number]) for number in firsts]
        actions = self.regulator.choose(observations, _rng(context.step), context.lines) if observations else []
        chosen = dict(zip(firsts, zip(actions, map(asdict, observations), strict=True), strict=True))
        chosen |= dict.fromkeys(remembered, ("none", {REMEMBERED: True}))
        questions = []
        for number, line in lines.items():
            action, memo = chosen.get(number, ("none", {}))
            text = remembered.get(number) or translations[number].text
            questions.append(Question(line=number, action=action, source=line.line, translation=text, memo=memo))
        return questions

    def loss(self, context: StepContext, batch: Sequence[Sequence[Reply]]) -> Tensor | None:
        step, replies = context.step, [reply for (reply,) in batch]
        builder = ExampleBuilder(self.policy, [reply.record for reply in replies])
        examples: dict[str, list[Example]] = {"correction": [], "marking": [], "self": [], "none": []}
        rehearsed = _rng(step).sample(self._corrections, min(len(self._corrections), self.settings.rehearsal))
        for reply in replies:
            with suppress(Unusable):
                line_examples = self._examples(builder, reply)
                examples[reply.question.action] += line_examples
                if reply.question.action == "correction":
                    self._corrections.append([asdict(example) for example in line_examples])
        losses = []
        if corrected := examples["correction"] + [Example(**each) for line in rehearsed for each in line]:
            losses.append((likelihood_loss(*step.examples(corrected)), corrected))
        if examples["marking"]:
            losses.append((self._markings.loss(step, examples["marking"]), examples["marking"]))
        if examples["self"]:
            with step.attention_dropout(self.learn.attention_dropout):
                losses.append((likelihood_loss(*step.examples(examples["self"])), examples["self"]))
        sizes = [sum(sum(example.learnable) for example in group) for _, group in losses]
        if not sum(sizes):
            return None
        return torch.stack([loss * size for (loss, _), size in zip(losses, sizes, strict=True)]).sum() / sum(sizes)

    def after_step(self, batch: Sequence[Sequence[Reply]]) -> None:
        before, self._score = self._score, self._validate() if self._validate else 0.0
        outcomes = []
        for (reply,) in batch:
            question, cost = reply.question, cost_of(reply.record, self.settings.effort)
            if correction := reply.record.correction:
                self._memory[template(question.source)] = question.source, correction
            if question.memo and REMEMBERED not in question.memo:
                outcomes.append(ActionOutcome(Observation(**question.memo), question.action, cost))
        if outcomes:
            self.regulator.learn(outcomes, self._score - before)

    def state_dict(self) -> dict[str, Any]:
        regulator = {"knowledge": self.regulator.knowledge(), "regulator": self.regulator.state_dict()}
        return regulator | {"score": self._score, "corrections": self._corrections, "memory": self._memory}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._score, self._corrections, self._memory = state["score"], state["corrections"], state.get("memory", {})
        self.regulator.load_knowledge(state["knowledge"])
        self.regulator.load_state_dict(state["regulator"])

    def _recall(self, source: str) -> str | None:
        """Return the correction of an equal source, with this source's numbers and placeholders."""
        corrected = self._memory.get(template(source))
        return carry_over(*corrected, source, self.policy.target_language) if corrected else None

    def _observe(self, position: int, line: SplitLine, translation: SampledTranslation) -> Observation:
        entropy = 0.0
        if self.regulator.needs_entropy:
            logits = self.policy.forced_logits(translation.prompts, translation.ids)
            entropy = torch.special.entr(logits.softmax(dim=1)).sum(dim=1).mean().item()
        return Observation(
            source=line.line,
            translation=translation.text,
            source_ids=[token for prompt in translation.prompts for token in prompt],
            output_ids=[token for output in translation.outputs for token in output.ids],
            log_probs=[log_prob for output in translation.outputs for log_prob in output.log_probs],
            entropy=entropy,
            position=position,
        )

    def _examples(self, builder: ExampleBuilder, reply: Reply) -> Sequence[Example]:
        """Return the examples from a reply. Their `records` hold the line's position in the stream."""
        question, record = reply.question, reply.record
        shown = Target((question.line,), question.source, question.translation, True, record.errors)
        if question.action == "correction":
            return builder.screened(Target(shown.records, question.source, record.correction or "", by_model=False))
        if question.action == "marking":
            return self._markings.prepare(builder, shown)
        return builder.screened(shown) if question.action == "self" else []


def _rng(step: Step) -> random.Random:
    return random.Random(int(torch.randint(2**62, (), generator=step.generator)))
