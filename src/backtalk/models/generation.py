"""Writing outputs for many prompts: in batches of like length, and by whichever search the jobs ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from backtalk.models.batching import by_tokens
from backtalk.models.decoding import Output, beam_search, most_likely, sampled, unroll
from backtalk.models.translator import Ids
from backtalk.models.word_bias import DecodingBias, steered
from backtalk.progress import Advance

if TYPE_CHECKING:
    from backtalk.models.policy import Policy

_BATCH_TOKENS = 3072


@dataclass(frozen=True)
class Job:
    """An output for each seed, under its steer if there are any. Without seeds, the one best output."""

    prompt: Ids
    limit: int
    seeds: Sequence[int] = ()
    steers: Sequence[DecodingBias] = ()


@torch.inference_mode()
def write(
    policy: "Policy", jobs: Sequence[Job], temperature: float, beam: int, advance: Advance = lambda share: None
) -> list[list[Output]]:
    """Return each job's outputs. All jobs have equally many seeds and steers."""
    lengths = [len(job.prompt) for job in jobs]
    order = sorted(range(len(jobs)), key=lengths.__getitem__, reverse=True)
    copies = max([1, *(len(job.seeds) for job in jobs)])
    room = min(_BATCH_TOKENS, 4 * (policy.piece_tokens or _BATCH_TOKENS))
    outputs: dict[int, list[Output]] = {}
    done, total = 0, sum(lengths)
    for batch in by_tokens(order, lengths, room // max(beam, copies)):
        found = _write_batch(policy, [jobs[index] for index in batch], temperature, beam, copies)
        outputs.update({index: found[at * copies : (at + 1) * copies] for at, index in enumerate(batch)})
        done += sum(lengths[index] for index in batch)
        advance(done / total)
    return [outputs[index] for index in range(len(jobs))]


def _write_batch(policy: "Policy", jobs: Sequence[Job], temperature: float, beam: int, copies: int) -> list[Output]:
    cursor, limits = policy.start([job.prompt for job in jobs]), [job.limit for job in jobs]
    if beam > 1:
        return beam_search(cursor, limits, policy.end_ids, beam)
    seeds, steers = [seed for job in jobs for seed in job.seeds], [steer for job in jobs for steer in job.steers]
    choose = steered(steers, seeds) if steers else sampled(seeds) if seeds else most_likely
    return unroll(cursor, limits, policy.end_ids, choose, temperature, copies)
