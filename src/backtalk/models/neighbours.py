"""Decoding that is steered by example translations of similar sentences.

This builds on nearest-neighbour translation (Khandelwal et al., 2021), with a small datastore for each sentence (Dai et
al., 2023). The model reads each example, and each of its tokens is stored with the decoder's state before it. At each
step of decoding, the tokens of the nearest states are mixed into the model's distribution:

    score_i = w . (cosine_i, similarity of the sources, log p(token_i), max log p, 1)
    p'      = (1 - m) p + m softmax(score),   with   m = sigmoid(g logsumexp(score) + trust)

The weights were fitted by maximum likelihood of held-out references in three domains; docs/memory.md says how.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from backtalk.models.batching import by_tokens
from backtalk.models.decoding import Cursor, beam_search, decode_outputs, most_likely
from backtalk.models.heap import release_free_memory, reusing_memory
from backtalk.models.policy import Policy
from backtalk.text.masking import mask_source, mask_target
from backtalk.text.specifics import Specifics, is_negated
from backtalk.text.words import find_words

_NEIGHBOURS = 16
_COSINE, _SIMILARITY, _LOG_PROB, _BEST_LOG_PROB, _BIAS, _GAIN = 12.7, 1.7, 0.28, -1.15, -11.7, 0.67
_LOWEST_LOG_PROB = -20.0
# From an example that may hold other facts, a token counts only if the model gives it at least this log-probability.
_PLAUSIBLE_LOG_PROB = -6.0
_EXCLUDED_SCORE = -1000.0
_MOST_CACHED_VALUES = 25_000_000
_READING_TOKENS, _DECODING_TOKENS = 1024, 1024
_FEWEST_REFERENCE_TOKENS = 200

Example = tuple[str, str, float]
"""A source, its translation, and the source's similarity to the sentence that is to be translated."""


@dataclass(frozen=True)
class _Read:
    """An example as the model read it. `keys` [T, D], `tokens` and `offsets` leave out what the model cannot write."""

    keys: Tensor
    tokens: Tensor
    offsets: list[tuple[int, int]]
    specifics: Specifics


class _Datastore(NamedTuple):
    """For N tokens: the [N, D] states, the sources' similarities, and the log-probabilities that the tokens need."""

    keys: Tensor
    tokens: Tensor
    similarities: Tensor
    thresholds: Tensor


class NeighbourDecoder:
    """`reference` pairs give the mean and deviation of each dimension. Unstandardised, all states point one way."""

    def __init__(self, policy: Policy, reference: Sequence[tuple[str, str]]):
        self._policy, self.reference = policy, reference
        self._cache: OrderedDict[tuple[str, str], _Read | None] = OrderedDict()
        self._cached_values = 0
        rows = [row[:2] for row in map(self._tokenise, reference) if row]
        if sum(len(output) for _, output in rows) < _FEWEST_REFERENCE_TOKENS:
            size, generator = len(policy.model.get_output_embeddings().weight), torch.Generator().manual_seed(0)
            noise = torch.randint(min(size, 4000), (8, 12), generator=generator).tolist()
            rows += [(policy.prompt(policy.vocabulary.decode(ids)), ids) for ids in noise]
        states = torch.cat(self._states(rows))
        self._mean, self._deviation = states.mean(dim=0), states.std(dim=0).clamp(min=1e-6)

    @torch.inference_mode()
    @reusing_memory()
    def translate(
        self, sentences: Sequence[str], examples: Sequence[Sequence[Example]], beam: int, trust: float
    ) -> list[tuple[str, bool] | None]:
        """Return each masked sentence's translation and whether it is complete; None if no example may be used."""
        policy, outputs = self._policy, dict[int, tuple[str, bool]]()
        prompts = [policy.prompt(sentence) for sentence in sentences]
        lengths = list(map(len, prompts))
        for batch in by_tokens(sorted(range(len(prompts)), key=lengths.__getitem__), lengths, _DECODING_TOKENS // beam):
            read = self._read({(source, text) for at in batch for source, text, _ in examples[at]})
            stores = {at: store for at in batch if (store := self._datastore(sentences[at], examples[at], read))}
            release_free_memory()
            if not stores:
                continue
            chosen = [prompts[at] for at in stores]
            with self._recording() as recorded:
                cursor = _MixedCursor(policy.start(chosen), recorded, self, list(stores.values()), trust)
                limits = policy.default_limits(chosen)
                if beam > 1:
                    found = beam_search(cursor, limits, policy.end_ids, beam)
                else:
                    found = decode_outputs(cursor, limits, policy.end_ids, most_likely)
            for at, output in zip(stores, found, strict=True):
                outputs[at] = policy.text_of(sentences[at], output.ids), output.ids[-1] in policy.end_ids
            del cursor, stores
        return [outputs.get(at) for at in range(len(sentences))]

    def standardise(self, states: Tensor) -> Tensor:
        return torch.nn.functional.normalize((states.float() - self._mean) / self._deviation, dim=-1)

    def _datastore(
        self, sentence: str, examples: Sequence[Example], read: dict[tuple[str, str], _Read | None]
    ) -> _Datastore | None:
        """Return the examples' tokens, without the numbers, names and negations that the sentence lacks."""
        words = {word[0].casefold() for word in find_words(sentence)}
        negated, parts = is_negated(sentence, self._policy.source_language), []
        for source, text, similarity in examples:
            example = read[source, text]
            if example and (found := example.specifics.forbidden(words, negated)) is not None:
                keys, tokens, (forbidden, doubtful) = example.keys, example.tokens, found
                if forbidden:
                    kept = [not any(a < end and start < b for a, b in forbidden) for start, end in example.offsets]
                    keys, tokens = keys[kept], tokens[kept]
                values = similarity, _PLAUSIBLE_LOG_PROB if doubtful else -torch.inf
                parts.append((keys, tokens, *(torch.full(tokens.shape, each, device=tokens.device) for each in values)))
        return _Datastore(*map(torch.cat, zip(*parts, strict=True))) if parts else None

    def _read(self, pairs: set[tuple[str, str]]) -> dict[tuple[str, str], _Read | None]:
        """Run the model over the examples that are not cached. The least recently used ones leave the cache."""
        new = {pair: self._tokenise(pair) for pair in sorted(pairs - self._cache.keys())}
        usable = {pair: row for pair, row in new.items() if row}
        self._cache.update(dict.fromkeys(new))
        for (pair, row), states in zip(usable.items(), self._states([row[:2] for row in usable.values()]), strict=True):
            _, output, offsets, specifics = row
            kept = [at for at, place in enumerate(offsets) if place]
            tokens = torch.tensor(output, device=states.device)[kept]
            keys = self.standardise(states[kept]).half()
            self._cache[pair] = _Read(keys, tokens, list(filter(None, offsets)), specifics)
            self._cached_values += keys.numel()
        read = {pair: self._cache[pair] for pair in pairs}
        for pair in pairs:
            self._cache.move_to_end(pair)
        while self._cached_values > _MOST_CACHED_VALUES:
            _, oldest = self._cache.popitem(last=False)
            self._cached_values -= oldest.keys.numel() if oldest else 0
        return read

    def _tokenise(
        self, pair: tuple[str, str]
    ) -> tuple[list[int], list[int], list[tuple[int, int] | None], Specifics] | None:
        """Return an example's prompt, output, offsets and specifics, or None if the model cannot read it.

        A token that stands in for a character that the model cannot write has no offsets.
        """
        policy, (source, text) = self._policy, pair
        masked = mask_source(source, 0, len(source), policy.find_placeholders(source), policy.source_language)
        target = mask_target(text, 0, len(text), policy.find_placeholders(text), masked)
        if len(target.masks) < len(masked.masks) or masked.capitals or not policy.fits(masked.text):
            return None
        tokens = policy.vocabulary.encode_target(target.text)
        if len(tokens.ids) >= policy.max_target_tokens:
            return None
        offsets = [
            place if writable else None for place, writable in zip(tokens.offsets, tokens.learnable, strict=True)
        ]
        specifics = Specifics.of(masked.text, target.text, policy.source_language, policy.target_language)
        end = len(target.text), len(target.text)
        return policy.prompt(masked.text), [*tokens.ids, policy.end_ids[0]], [*offsets, end], specifics

    @torch.inference_mode()
    def _states(self, rows: Sequence[tuple[list[int], list[int]]]) -> list[Tensor]:
        """Return the [T, D] states from which the tokens of each prompt's output are chosen."""
        lengths, found = [len(prompt) + len(output) for prompt, output in rows], dict[int, Tensor]()
        for batch in by_tokens(sorted(range(len(rows)), key=lengths.__getitem__), lengths, _READING_TOKENS):
            prompts, outputs = zip(*(rows[at] for at in batch), strict=True)
            states = self._policy.forced_states(prompts, outputs).float()
            found.update(zip(batch, states.split(list(map(len, outputs))), strict=True))
        return [found[at] for at in range(len(rows))]

    @contextmanager
    def _recording(self) -> Iterator[list[Tensor]]:
        """Yield a list whose only item is the latest input of the output layer."""
        recorded = [torch.empty(0)]
        layer = self._policy.model.get_output_embeddings()
        with layer.register_forward_pre_hook(lambda _, inputs: recorded.__setitem__(0, inputs[0])):
            yield recorded


class _MixedCursor:
    """A `Cursor` whose logits are those of the model's distribution, mixed with the neighbours'."""

    def __init__(
        self,
        cursor: Cursor,
        recorded: list[Tensor],
        decoder: NeighbourDecoder,
        stores: Sequence[_Datastore],
        trust: float,
    ):
        self._cursor, self._recorded, self._decoder, self._trust = cursor, recorded, decoder, trust
        keys, *columns = zip(*stores, strict=True)
        self._keys = [each.float() for each in keys]
        self._columns = [pad_sequence(list(column), batch_first=True) for column in columns]
        self._stores = list(range(len(stores)))
        self._mix()

    def advance(self, tokens: Tensor, rows: Tensor | None) -> None:
        self._cursor.advance(tokens, rows)
        if rows is not None:
            self._stores = [self._stores[row] for row in rows.tolist()]
        self._mix()

    def _mix(self) -> None:
        [states] = self._recorded
        queries = self._decoder.standardise(states.reshape(len(self._stores), -1, states.shape[-1])[:, -1])
        cosines = [self._keys[store] @ query for store, query in zip(self._stores, queries, strict=True)]
        padded = pad_sequence(cosines, batch_first=True, padding_value=-torch.inf)
        cosine, nearest = padded.topk(min(_NEIGHBOURS, padded.shape[1]))
        tokens, similarity, threshold = (each[self._stores].gather(1, nearest) for each in self._columns)
        logp = self._cursor.logits.float().log_softmax(dim=1)
        chosen = logp.gather(1, tokens)
        score = _COSINE * cosine + _SIMILARITY * similarity + _LOG_PROB * chosen.clamp(min=_LOWEST_LOG_PROB)
        score += _BEST_LOG_PROB * logp.amax(dim=1, keepdim=True) + _BIAS
        score = score.masked_fill(chosen < threshold, _EXCLUDED_SCORE)
        odds = _GAIN * score.logsumexp(dim=1, keepdim=True) + self._trust
        # Dividing p' by 1 - m changes only the neighbours' tokens, and the softmax undoes it.
        votes = ((tokens[:, :, None] == tokens[:, None, :]) * score.softmax(dim=1)[:, None, :]).sum(dim=2)
        self.logits = logp.scatter_(1, tokens, torch.logaddexp(chosen, odds + votes.log()))
