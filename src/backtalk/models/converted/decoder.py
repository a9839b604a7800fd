"""Translating with CTranslate2."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2

from backtalk.models.batching import by_tokens
from backtalk.models.converted.metadata import METADATA_FILE, ExportMetadata, load_tokenizer
from backtalk.models.translator import Ids, Searcher
from backtalk.progress import Advance

_BATCH_TOKENS = 1024
_MOST_WORKERS = 4


def device_name() -> str:
    return "cuda" if ctranslate2.get_cuda_device_count() else "cpu"


class Decoder(Searcher):
    """`in_bulk` gives each core batches of its own, which is faster for many lines and slower for one."""

    def __init__(self, folder: Path, *, in_bulk: bool = True):
        form = ExportMetadata.model_validate_json((folder / METADATA_FILE).read_bytes())
        super().__init__(
            load_tokenizer(folder, form), form.source_language, form.target_language, form.max_source_tokens
        )
        self._frame, self.end_ids, self.max_target_tokens = form.frame, form.end_ids, form.max_target_tokens
        threads, device = _threads(), device_name()
        workers = min(threads, _MOST_WORKERS) if in_bulk and device == "cpu" else 1
        runner = ctranslate2.Translator if form.frame.start else ctranslate2.Generator
        self._model = runner(
            str(folder), device, inter_threads=workers, intra_threads=threads // workers, max_queued_batches=-1
        )

    def prompt(self, sentence: str) -> list[int]:
        frame = self._frame
        return [
            *frame.before,
            *self.vocabulary.encode_source(sentence, frame.text_before, frame.text_after),
            *frame.after,
        ]

    def search(self, prompts: Sequence[Ids], limits: Sequence[int], beam: int, advance: Advance) -> list[list[int]]:
        lengths = [len(prompt) for prompt in prompts]
        order = sorted(range(len(prompts)), key=lengths.__getitem__, reverse=True)
        batches = by_tokens(order, lengths, _BATCH_TOKENS // beam)
        started = [
            (batch, self._begin([prompts[at] for at in batch], max(limits[at] for at in batch), beam))
            for batch in batches
        ]
        outputs: dict[int, list[int]] = {}
        done, total = 0, sum(lengths)
        for batch, results in started:
            outputs |= {at: self._output(each.result())[: limits[at]] for at, each in zip(batch, results, strict=True)}
            done += sum(lengths[at] for at in batch)
            advance(done / total)
        return [outputs[at] for at in range(len(prompts))]

    def _begin(self, prompts: Sequence[Ids], limit: int, beam: int) -> Any:
        """Queue a batch. Left to itself, CTranslate2 cuts long inputs and outputs, and never ends at once."""
        tokens, given = [list(map(str, prompt)) for prompt in prompts], list(map(str, self._frame.start[1:]))
        shared = {"beam_size": beam, "end_token": self.end_ids, "return_end_token": True, "asynchronous": True}
        if not self._frame.start:
            return self._model.generate_batch(tokens, max_length=limit, include_prompt_in_result=False, **shared)
        return self._model.translate_batch(
            tokens,
            target_prefix=[given] * len(tokens) if given else None,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=limit + len(given),
            **shared,
        )

    def _output(self, result: Any) -> list[int]:
        if not self._frame.start:
            return list(result.sequences_ids[0])
        return [int(token) for token in result.hypotheses[0][len(self._frame.start) - 1 :]]


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(asked) if asked.isdecimal() else cores or 1)
