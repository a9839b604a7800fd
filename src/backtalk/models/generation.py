"""Decoding many prompts, in batches of similar length, by greedy search, beam search or sampling."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from backtalk.models.batching import by_tokens
from backtalk.models.decoding import Cursor, Output, beam_search, decode_outputs, most_likely, sampling_chooser
from backtalk.models.translator import Ids
from backtalk.models.word_bias import DecodingBias, biased_chooser
from backtalk.progress import ProgressCallback

_BATCH_TOKENS = 3072


@dataclass(frozen=True)
class DecodingRequest:
    """Asks for an output for each seed, under the matching bias if there are biases. Without seeds, for the best one.

    `limit` is the most tokens that an output may have.
    """

    prompt: Ids
    limit: int
    seeds: Sequence[int] = ()
    biases: Sequence[DecodingBias] = ()


def generate(
    start: Callable[[Sequence[Ids]], Cursor],
    requests: Sequence[DecodingRequest],
    end_ids: Collection[int],
    piece_tokens: int | None,
    temperature: float,
    beam: int,
    advance: ProgressCallback,
) -> list[list[Output]]:
    """Return each request's outputs. All requests must have equally many seeds and biases.

    `start`, `end_ids` and `piece_tokens` are those of a `Policy`.
    """
    lengths = [len(request.prompt) for request in requests]
    order = sorted(range(len(requests)), key=lengths.__getitem__, reverse=True)
    copies = max([1, *(len(request.seeds) for request in requests)])
    max_tokens = min(_BATCH_TOKENS, 4 * (piece_tokens or _BATCH_TOKENS))

    def decode(batch: Sequence[DecodingRequest]) -> list[Output]:
        cursor, limits = start([request.prompt for request in batch]), [request.limit for request in batch]
        if beam > 1:
            return beam_search(cursor, limits, end_ids, beam)
        seeds = [seed for request in batch for seed in request.seeds]
        biases = [bias for request in batch for bias in request.biases]
        choose = biased_chooser(biases, seeds) if biases else sampling_chooser(seeds) if seeds else most_likely
        return decode_outputs(cursor, limits, end_ids, choose, temperature, copies)

    outputs: dict[int, list[Output]] = {}
    done, total = 0, sum(lengths)
    for indices in by_tokens(order, lengths, max_tokens // max(beam, copies)):
        decoded = decode([requests[index] for index in indices])
        outputs.update({index: decoded[row * copies : (row + 1) * copies] for row, index in enumerate(indices)})
        done += sum(lengths[index] for index in indices)
        advance(done / total)
    return [outputs[index] for index in range(len(requests))]
