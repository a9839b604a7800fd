"""Translating with a converted model: its metadata, its tokenizers, and CTranslate2."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ctranslate2
from pydantic import BaseModel

from backtalk.models.batching import by_tokens, spread
from backtalk.models.tokenizer import Tokenizer
from backtalk.models.translator import Ids, PromptTemplate, TokenTranslator
from backtalk.progress import ProgressCallback

METADATA_FILE, TOKENIZER_FILE = "form.json", "tokenizer.json"
PIECES_FILE, TARGET_PIECES_FILE, PIECE_IDS_FILE = "source.spm", "target.spm", "pieces.json"


class ExportMetadata(BaseModel):
    """What the decoder needs to know about the model. CTranslate2's tokens are the ids, written as digits."""

    source_language: str
    target_language: str
    frame: PromptTemplate
    end_ids: list[int]
    max_source_tokens: int
    max_target_tokens: int
    control_tokens: list[str]
    control_ids: list[int]
    unknown_id: int | None
    target_gap: str | None = None


class _FastTokenizer(Tokenizer):
    def __init__(self, folder: Path, metadata: ExportMetadata):
        import tokenizers

        super().__init__(metadata.control_tokens, metadata.control_ids, metadata.unknown_id)
        self.target_gap = metadata.target_gap
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def _encode(self, text: str, *, target: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))


class _SentencePieceTokenizer(Tokenizer):
    """SentencePiece with a separate table of ids, as Marian and M2M100 use it."""

    def __init__(self, folder: Path, metadata: ExportMetadata):
        from sentencepiece import SentencePieceProcessor

        super().__init__(metadata.control_tokens, metadata.control_ids, metadata.unknown_id)
        self._model, self._target_model = (
            SentencePieceProcessor(model_proto=(folder / name).read_bytes())
            for name in (PIECES_FILE, TARGET_PIECES_FILE)
        )
        self._ids: dict[str, int] = json.loads((folder / PIECE_IDS_FILE).read_bytes())
        self._pieces = {index: piece for piece, index in self._ids.items()}

    def _encode(self, text: str, *, target: bool) -> list[int]:
        pieces = (self._target_model if target else self._model).encode(text, out_type=str)
        return [self._ids.get(piece, self.unknown_id or 0) for piece in pieces]

    def _decode(self, ids: list[int]) -> str:
        return str(self._model.decode([self._pieces[each] for each in ids if each in self._pieces])).replace("▁", " ")


def load_tokenizer(folder: Path, metadata: ExportMetadata) -> Tokenizer:
    return (_SentencePieceTokenizer if (folder / PIECES_FILE).exists() else _FastTokenizer)(folder, metadata)


_BATCH_TOKENS = 1024
_MAX_WORKERS = 4
# A smaller model's products are so short that threads which share one spend most of their time waiting for each other.
_LARGE_MODEL_BYTES = 300_000_000
_CUBLAS_ADVICE = " It needs cuBLAS 12 on the library path, whichever version torch brings."


def device_name() -> str:
    return "cuda" if ctranslate2.get_cuda_device_count() else "cpu"


class ConvertedTranslator(TokenTranslator):
    """Runs a converted model. On a CPU, several workers decode batches in parallel.

    Without `in_bulk`, a large model has one worker with all of the threads, so that a single line can use them.
    If the model does not run on the GPU, it runs on the CPU, and `note` is told why.
    """

    def __init__(self, folder: Path, *, in_bulk: bool = True, note: Callable[[str], None] = lambda message: None):
        metadata = ExportMetadata.model_validate_json((folder / METADATA_FILE).read_bytes())
        tokenizer = load_tokenizer(folder, metadata)
        super().__init__(tokenizer, metadata.source_language, metadata.target_language, metadata.max_source_tokens)
        is_large = (folder / "model.bin").stat().st_size >= _LARGE_MODEL_BYTES
        in_parallel = in_bulk or not is_large
        self._template, self.end_ids, self.max_target_tokens = (
            metadata.frame,
            metadata.end_ids,
            metadata.max_target_tokens,
        )
        if device_name() == "cpu":
            self._load(folder, "cpu", in_parallel)
            return
        try:
            self._load(folder, "cuda", in_parallel)
            # CTranslate2 loads cuBLAS only when it first multiplies matrices.
            self.search([self.prompt("a")], [2], 1, lambda share: None)
        except (RuntimeError, ValueError) as error:
            self._load(folder, "cpu", in_parallel)
            advice = _CUBLAS_ADVICE if "cannot be loaded" in str(error) else ""
            note(f"Translating on the CPU, as CTranslate2 cannot use the GPU: {str(error).rstrip('.')}.{advice}")

    def _load(self, folder: Path, device: str, in_parallel: bool) -> None:
        threads = _threads()
        workers = min(threads, _MAX_WORKERS) if in_parallel and device == "cpu" else 1
        runner = ctranslate2.Translator if self._template.start else ctranslate2.Generator
        self._model = runner(
            str(folder), device, inter_threads=workers, intra_threads=threads // workers, max_queued_batches=-1
        )

    def prompt(self, sentence: str) -> list[int]:
        template = self._template
        ids = self.vocabulary.encode_source(sentence, template.text_before, template.text_after)
        return [*template.before, *ids, *template.after]

    def search(
        self, prompts: Sequence[Ids], limits: Sequence[int], beam: int, advance: ProgressCallback
    ) -> list[list[int]]:
        lengths = [len(prompt) for prompt in prompts]
        order = sorted(range(len(prompts)), key=lengths.__getitem__, reverse=True)
        workers = self._model.num_translators if self._template.start else self._model.num_generators
        batches = spread(by_tokens(order, lengths, _BATCH_TOKENS // beam), lengths, workers)
        started = [
            (batch, self._queue_batch([prompts[at] for at in batch], max(limits[at] for at in batch), beam))
            for batch in batches
        ]
        outputs: dict[int, list[int]] = {}
        done, total = 0, sum(lengths)
        for batch, results in started:
            outputs |= {
                at: self._outputs(each.result())[0][: limits[at]] for at, each in zip(batch, results, strict=True)
            }
            done += sum(lengths[at] for at in batch)
            advance(done / total)
        return [outputs[at] for at in range(len(prompts))]

    def search_many(self, prompt: Ids, count: int, banned: Sequence[Ids]) -> list[list[int]]:
        """Return the whole beam."""
        suppressed = [list(map(str, ids)) for ids in banned] or None
        [limit] = self.default_limits([prompt])
        [queued] = self._queue_batch([prompt], limit, count, num_hypotheses=count, suppress_sequences=suppressed)
        return self._outputs(queued.result())

    def token_log_probs(self, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> list[list[float]]:
        options, prefix = (
            {"max_batch_size": _BATCH_TOKENS, "batch_type": "tokens", "max_input_length": 0},
            self._template.start[1:],
        )
        if self._template.start:
            # CTranslate2 adds the end token itself.
            targets = [list(map(str, [*prefix, *output[:-1]])) for output in outputs]
            results = self._model.score_batch([list(map(str, prompt)) for prompt in prompts], targets, **options)
        else:
            results = self._model.score_batch(
                [list(map(str, [*p, *o])) for p, o in zip(prompts, outputs, strict=True)], **options
            )
        return [list(result.log_probs)[-len(output) :] for result, output in zip(results, outputs, strict=True)]

    def _queue_batch(self, prompts: Sequence[Ids], limit: int, beam: int, **more: Any) -> Any:
        """Queue a batch. By default CTranslate2 would truncate long inputs and outputs, and forbid empty outputs."""
        tokens, prefix = [list(map(str, prompt)) for prompt in prompts], list(map(str, self._template.start[1:]))
        options = {"beam_size": beam, "end_token": self.end_ids, "return_end_token": True, "asynchronous": True} | more
        if not self._template.start:
            return self._model.generate_batch(tokens, max_length=limit, include_prompt_in_result=False, **options)
        return self._model.translate_batch(
            tokens,
            target_prefix=[prefix] * len(tokens) if prefix else None,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=limit + len(prefix),
            **options,
        )

    def _outputs(self, result: Any) -> list[list[int]]:
        if not self._template.start:
            return list(map(list, result.sequences_ids))
        return [list(map(int, tokens[len(self._template.start) - 1 :])) for tokens in result.hypotheses]


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(asked) if asked.isdecimal() else cores or 1)
