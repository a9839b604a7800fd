"""The automatic corrector: the translation model, trained to post-edit a translation that is appended to its source."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from backtalk.feedback.record import Kind
from backtalk.learning.estimators.network import TranslationPair
from backtalk.learning.methods.supervised import MaximumLikelihood
from backtalk.learning.training.examples import Example, ExampleBuilder, Target, Unusable
from backtalk.learning.training.method import Feedback, MethodData
from backtalk.learning.training.step import Step
from backtalk.models.policy import Policy
from backtalk.progress import ProgressCallback
from backtalk.text.defects import find_defect, loses_numbers
from backtalk.text.masking import MaskedText
from backtalk.text.words import CharRange

_CHUNK = 128


@dataclass(frozen=True)
class PostEdit(Target):
    """A correction as a target, with the `translation` that was corrected."""

    translation: str = ""


@dataclass(frozen=True)
class Edit:
    """An edit of a sentence: its span in the line, its new text, and how many nats likelier the new text is."""

    place: CharRange
    text: str
    gain: float


def _copy_examples(
    builder: ExampleBuilder, source: str, translation: str
) -> list[tuple[MaskedText, CharRange, Example]]:
    """Return an example for each sentence, which reads the source and the translation, and copies the translation."""
    found = []
    for original, masked, place in builder.sentences(source, translation, by_model=True):
        with suppress(Unusable):
            example = builder.example(Target((), source, translation, by_model=False), original, masked)
            # The corrector could only damage a sentence that it cannot even copy.
            can_copy = all(example.learnable) and original.restore(masked.text)[0] == translation[slice(*place)]
            if can_copy and len(example) <= 2 * builder.policy.max_source_tokens:
                found.append((original, place, replace(example, prompt=example.prompt + example.output)))
    return found


class PostEditing(MaximumLikelihood):
    name = "post-editing"

    def select(self, kind: Kind, feedback: Feedback) -> MethodData[Target]:
        targets: list[Target] = [
            PostEdit((number,), record.source, record.correction or "", False, translation=record.translation or "")
            for number, record in feedback.items()
        ]
        return MethodData(self, kind, "a correction shows how to edit its translation", targets)

    def prepare(self, builder: ExampleBuilder, target: Target) -> list[Example]:
        assert isinstance(target, PostEdit)
        prompts = {
            tuple(builder.policy.prompt(original.text)): example.prompt
            for original, _, example in _copy_examples(builder, target.source, target.translation)
        }
        paired = [(each, prompts.get(tuple(each.prompt))) for each in builder.screened(target)]
        if not (examples := [replace(each, prompt=prompt) for each, prompt in paired if prompt]):
            raise Unusable("has no sentence that pairs with one of its translation")
        return examples


class Corrector:
    """Applies the edits that gain more than `margin` nats. If `margin` is None, it applies no edits."""

    def __init__(self, policy: Policy, margin: float | None):
        self._policy, self._margin, self._builder = policy, margin, ExampleBuilder(policy, ())

    def correct(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[str]:
        proposed = [[] for _ in pairs] if self._margin is None else self.propose(pairs, advance)
        return apply_edits(pairs, proposed, self._margin)

    @torch.no_grad()
    def propose(
        self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None
    ) -> list[list[Edit]]:
        policy = self._policy
        sentences = [(line, *each) for line, pair in enumerate(pairs) for each in _copy_examples(self._builder, *pair)]
        sentences.sort(key=lambda sentence: len(sentence[-1]))
        edits: list[list[Edit]] = [[] for _ in pairs]
        for start in range(0, len(sentences), _CHUNK):
            chunk = sentences[start : start + _CHUNK]
            prompts = [example.prompt for *_, example in chunk]
            copy_logps = Step(policy).sentences(prompts, [example.output for *_, example in chunk]).sum(dim=1).tolist()
            for (line, original, place, _), output, copy_logp in zip(
                chunk, policy.best(prompts), copy_logps, strict=True
            ):
                decoded, old = policy.vocabulary.decode(output.ids), pairs[line][1][slice(*place)]
                text, repaired = original.restore(decoded)
                defective = repaired or output.ids[-1] not in policy.end_ids or loses_numbers(old, text)
                if text != old and not defective and not find_defect(original.text, decoded, policy.target_language):
                    edits[line].append(Edit(place, text, sum(output.log_probs) - copy_logp))
            advance((start + len(chunk)) / len(sentences))
        return edits


def apply_edits(pairs: Sequence[TranslationPair], edits: Sequence[Sequence[Edit]], margin: float | None) -> list[str]:
    texts = []
    for (_, text), line_edits in zip(pairs, edits, strict=True):
        for edit in sorted(line_edits, key=lambda edit: edit.place, reverse=True):
            if margin is not None and edit.gain > margin:
                text = text[: edit.place[0]] + edit.text + text[edit.place[1] :]
        texts.append(text)
    return texts
