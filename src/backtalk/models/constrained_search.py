"""Beam search for outputs that contain given phrases, after grid beam search (Hokamp and Liu, 2017)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from backtalk.models.batching import by_tokens
from backtalk.models.policy import Policy
from backtalk.models.translator import Ids

Constraint = frozenset[tuple[int, ...]]
"""The token ids of each form of a phrase. An output must contain one of the forms."""

_BANK_WIDTH = 2
_BATCH_TOKENS = 512
# A hypothesis is dropped when its log-probability is this far below that of a finished output.
_MARGIN = 1.0


@dataclass(frozen=True)
class _Hypothesis:
    """`begun` holds the tokens so far of a phrase that is being written. That phrase is the first of `unmet`."""

    ids: tuple[int, ...]
    log_prob: float
    unmet: tuple[Constraint, ...]
    begun: tuple[int, ...] = ()

    def continuations(self, likeliest: Sequence[int]) -> Iterator[tuple[int, tuple[Constraint, ...], tuple[int, ...]]]:
        """Yield each token that may follow, with the values of `unmet` and `begun` after that token."""
        depth = len(self.begun)
        for index, forms in enumerate(self.unmet[:1] if depth else self.unmet):
            others = self.unmet[:index] + self.unmet[index + 1 :]
            for begun in sorted({form[: depth + 1] for form in forms if form[:depth] == self.begun}):
                if begun in forms:
                    yield begun[-1], others, ()
                if any(form[: depth + 1] == begun != form for form in forms):
                    yield begun[-1], (forms, *others), begun
        if not depth:
            yield from ((token, self.unmet, ()) for token in likeliest)


def constrained_search(
    policy: Policy, prompts: Sequence[Ids], constraints: Sequence[Sequence[Constraint]]
) -> list[list[Ids]]:
    """Return for each prompt the finished outputs that meet all its constraints. There may be none.

    Hypotheses compete only within a bank, which holds those that have made equal progress with the constraints.
    """
    limits = [
        min(policy.max_target_tokens, limit + sum(max(map(len, forms)) for forms in each))
        for limit, each in zip(policy.default_limits(prompts), constraints, strict=True)
    ]
    lengths = [len(prompt) for prompt in prompts]
    finished: list[list[_Hypothesis]] = [[] for _ in prompts]
    order = sorted(range(len(prompts)), key=lengths.__getitem__, reverse=True)
    with torch.inference_mode():
        for batch in by_tokens(order, lengths, _BATCH_TOKENS):
            cursor = policy.start([prompts[index] for index in batch])
            active = [(index, _Hypothesis((), 0.0, tuple(constraints[index]))) for index in batch]
            while survivors := _step(cursor.logits, active, finished, limits, policy.end_ids):
                active = [(index, hypothesis) for _, index, hypothesis in survivors]
                moves = torch.tensor([(each.ids[-1], row) for row, _, each in survivors], device=policy.device)
                cursor.advance(moves[:, 0], moves[:, 1])
    return [[each.ids for each in outputs] for outputs in finished]


def _step(
    logits: torch.Tensor,
    active: Sequence[tuple[int, _Hypothesis]],
    finished: Sequence[list[_Hypothesis]],
    limits: Sequence[int],
    end_ids: Sequence[int],
) -> list[tuple[int, int, _Hypothesis]]:
    """Extend each hypothesis, add to `finished`, and return the row, prompt index and hypothesis of each survivor."""
    log_probs = logits.float().log_softmax(dim=1)
    likeliest, table = log_probs.topk(_BANK_WIDTH).indices.tolist(), log_probs.cpu().numpy()
    candidates = [
        (row, index, _Hypothesis((*each.ids, token), each.log_prob + float(table[row, token]), unmet, begun))
        for row, (index, each) in enumerate(active)
        for token, unmet, begun in each.continuations(likeliest[row])
    ]
    survivors, seen = [], set()
    bank_sizes: Counter[tuple[int, int, bool]] = Counter()
    for row, index, each in sorted(candidates, key=lambda candidate: -candidate[2].log_prob):
        bank, ends = (index, len(each.unmet), bool(each.begun)), each.ids[-1] in end_ids
        outscored = any(each.log_prob < output.log_prob - _MARGIN for output in finished[index])
        if outscored or bank_sizes[bank] == _BANK_WIDTH or (ends and each.unmet) or (bank, each.ids) in seen:
            continue
        bank_sizes[bank] += 1
        seen.add((bank, each.ids))
        if ends:
            finished[index].append(each)
        elif len(each.ids) < limits[index]:
            survivors.append((row, index, each))
    return survivors


def score_texts(policy: Policy, prompt: Ids, texts: Sequence[str], *, mean: bool) -> list[float]:
    """Return the log-probability of each text as the prompt's output, summed over tokens or, with `mean`, averaged."""
    outputs = [[*policy.vocabulary.encode_target(text).ids, policy.end_ids[0]] for text in texts]
    with torch.inference_mode():
        log_probs, mask = policy.score([prompt] * len(texts), [ids[: policy.max_target_tokens] for ids in outputs])
    return (log_probs.sum(dim=1) / (mask.sum(dim=1) if mean else 1)).tolist()
