"""Converting a policy to CTranslate2, and checking that the converted model translates as the policy does."""

import copy
import json
from pathlib import Path
from typing import Any

import torch
from ctranslate2.converters import TransformersConverter
from ctranslate2.specs.model_spec import PyTorchVariable, visit_spec

from backtalk.errors import is_out_of_memory
from backtalk.models.converted.decoder import (
    METADATA_FILE,
    PIECE_IDS_FILE,
    PIECES_FILE,
    TARGET_PIECES_FILE,
    TOKENIZER_FILE,
    ConvertedTranslator,
    ExportMetadata,
)
from backtalk.models.network.int8 import is_served_in_int8
from backtalk.models.network.linear import speed_up
from backtalk.models.policy import Policy
from backtalk.settings import Serving

_PROBES = ["Good morning.", "Can you send  us 2 photos of the bike?", "Größe, déjà vu; привет 你好 ½", "a </s> b"]
_PROBED_TOKENS = 12
# Rounding to int8 costs the chosen tokens a few hundredths of a nat each, and a wrong layer costs several.
_MOST_NATS = 0.25
_PERMANENT_ERRORS = (ValueError, KeyError, AttributeError, NotImplementedError)


class ConversionFailed(Exception):
    """The model was not converted. Another attempt may succeed, for example with more free memory."""


class Unconvertible(ConversionFailed):
    """CTranslate2 cannot run this model, so another attempt would fail too."""


def convert(policy: Policy, folder: Path, serving: Serving) -> None:
    """Write the converted model into the folder, or raise `ConversionFailed`. The policy is not changed."""
    model, vocabulary = policy.model, policy.vocabulary
    # This drops the layers' copies of their weights, which frees memory for the conversion and afterwards.
    speed_up(model, policy.dtype)
    quantisation = "int8" if is_served_in_int8(model, serving) else "float32"
    metadata = ExportMetadata(
        frame=policy.prompt_template(),
        **{name: getattr(vocabulary, name) for name in ("control_tokens", "control_ids", "unknown_id", "target_gap")},
        **{name: getattr(policy, name) for name in ("source_language", "target_language", "end_ids")},
        max_source_tokens=policy.max_source_tokens,
        max_target_tokens=policy.max_target_tokens,
    )
    try:
        _Converter(policy, folder).convert(str(folder), quantization=quantisation, force=True)
        _write_tokenizer(vocabulary.tokenizer, folder)
        (folder / METADATA_FILE).write_text(metadata.model_dump_json(), encoding="utf-8")
        _check_conversion(policy, ConvertedTranslator(folder, in_bulk=False))
    except (*_PERMANENT_ERRORS, RuntimeError, MemoryError) as error:
        reason = "the memory ran out" if is_out_of_memory(error) else str(error).partition(" (")[0].rstrip(".")
        raise (Unconvertible if _is_permanent(error) else ConversionFailed)(reason) from error
    finally:
        speed_up(model, policy.dtype)


def _is_permanent(error: BaseException) -> bool:
    """Return whether the error is known to be about the model. Errors about memory, disk or threads vary too much."""
    cause = error.__cause__
    return isinstance(error, _PERMANENT_ERRORS) and (cause is None or _is_permanent(cause))


class _IdTokenizer:
    """A tokenizer for the converter, in which each token is its id. Real vocabularies have gaps and lack tags."""

    def __init__(self, policy: Policy):
        self._tokens = list(map(str, range(len(policy.model.get_output_embeddings().weight))))
        self.bos_token = self.eos_token = self.pad_token = self.unk_token = str(policy.end_ids[0])
        self.unk_token_id, self.special_tokens_map = policy.end_ids[0], dict[str, str]()
        if policy.model.config.model_type == "marian":
            # The converter drops this token, by its name.
            self._tokens[policy.pad_id] = "<pad>"

    def get_vocab(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self._tokens)}

    def convert_ids_to_tokens(self, index: int) -> str:
        return str(index)


class _SharedVariable(PyTorchVariable):  # type: ignore[misc]
    """Copies a weight just before it is quantised in place. A copy of all weights might not fit into memory."""

    def numpy(self) -> Any:
        return super().numpy().copy()


class _Converter(TransformersConverter):  # type: ignore[misc]
    """Converts the weights that are in memory. The folder is read only for the model's type."""

    def __init__(self, policy: Policy, folder: Path):
        policy.model.config.save_pretrained(folder)
        super().__init__(str(folder))
        self._policy = policy

    def load_model(self, *_: object, **__: object) -> Any:
        # Converters modify the layers, so they get a copy of the model that shares its weights.
        model = self._policy.model
        shared = {id(each): torch.nn.Parameter(each.detach().cpu(), False) for each in model.parameters()}
        model_copy = copy.deepcopy(model, shared).cpu()
        if model_copy.config.model_type in ("bart", "mbart"):
            # Old configurations state this, and the converter relies on it.
            model_copy.config.normalize_before = model_copy.config.model_type == "mbart"
        return model_copy

    def load_tokenizer(self, *_: object, **__: object) -> _IdTokenizer:
        return _IdTokenizer(self._policy)

    def _load(self) -> Any:
        spec = super()._load()

        def share(owner: Any, name: str, value: object) -> None:
            if isinstance(value, torch.Tensor):
                setattr(owner, name.rpartition("/")[2], _SharedVariable(value))

        visit_spec(spec, share)
        if (start := self._policy.prompt_template().start) and self._policy.model.config.model_type != "marian":
            spec.config.decoder_start_token = str(start[0])
        return spec


def _write_tokenizer(tokenizer: Any, folder: Path) -> None:
    if tokenizer.is_fast:
        (folder / TOKENIZER_FILE).write_text(tokenizer.backend_tokenizer.to_str(), encoding="utf-8")
        return
    for name, attribute in ((PIECES_FILE, "spm_source"), (TARGET_PIECES_FILE, "spm_target")):
        pieces = getattr(tokenizer, attribute if hasattr(tokenizer, attribute) else "sp_model")
        (folder / name).write_bytes(pieces.serialized_model_proto())
    (folder / PIECE_IDS_FILE).write_text(json.dumps(tokenizer.encoder), encoding="utf-8")


@torch.no_grad()
def _check_conversion(policy: Policy, decoder: ConvertedTranslator) -> None:
    prompts = list(map(policy.prompt, _PROBES))
    if prompts != list(map(decoder.prompt, _PROBES)):
        raise ValueError("its tokenizer encodes text differently without transformers")
    limits = [min(_PROBED_TOKENS, policy.max_target_tokens)] * len(prompts)
    outputs = decoder.search(prompts, limits, 1, lambda share: None)
    texts = [*outputs, *(policy.vocabulary.encode_target(probe).ids for probe in _PROBES)]
    if list(map(policy.vocabulary.decode, texts)) != list(map(decoder.vocabulary.decode, texts)):
        raise ValueError("its tokenizer decodes text differently without transformers")
    logits = policy.forced_logits(prompts, outputs)
    chosen = logits[range(len(logits)), [token for output in outputs for token in output]]
    if not (logits.amax(dim=1) - chosen).mean() <= _MOST_NATS:
        raise ValueError("the converted model chooses other words")
