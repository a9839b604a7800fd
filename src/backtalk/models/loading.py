"""Loading a model as its family's policy."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from backtalk.errors import BacktalkError, InputError
from backtalk.models.families.chat import ChatPolicy
from backtalk.models.families.llama import LlamaPolicy
from backtalk.models.families.marian import MarianPolicy
from backtalk.models.families.recurrent import RecurrentPolicy
from backtalk.models.families.t5 import T5Policy
from backtalk.models.families.tagged import TaggedPolicy
from backtalk.models.policy import LoadOptions, Policy
from backtalk.models.revisions import find_revision
from backtalk.models.team.launch import shards_weights
from backtalk.models.text_encoder import TextEncoder

ENCODER_DECODERS: dict[str, type[Policy]] = {
    "t5": T5Policy,
    "mt5": T5Policy,
    "marian": MarianPolicy,
    "m2m_100": TaggedPolicy,
    "mbart": TaggedPolicy,
    "backtalk-recurrent": RecurrentPolicy,
}

T = TypeVar("T")

# While it loads, transformers patches global state. Two loads at once would leave that patched for good.
_LOADING = threading.Lock()


def load_policy(model: str, task: LoadOptions, revision: str | None = None) -> Policy:
    """Load a model in float32, on the GPU if there is one. No code of the model's own is run."""
    return _pinned(model, revision, lambda where: _load(model, task, where))


def load_encoder(model: str, revision: str | None, dtype: torch.dtype) -> TextEncoder:
    def load(where: dict[str, Any]) -> TextEncoder:
        config = AutoConfig.from_pretrained(model, **where)
        if config.is_encoder_decoder or not hasattr(config, "max_position_embeddings"):
            raise InputError(f"The model {model} is no text encoder, such as a multilingual BERT.")
        weights = _weights(AutoModel, model, where).requires_grad_(False)
        return TextEncoder(weights, AutoTokenizer.from_pretrained(model, **where), dtype)

    return _pinned(model, revision, load)


def _pinned(model: str, revision: str | None, load: Callable[[dict[str, Any]], T]) -> T:
    """Call `load` with the arguments for `from_pretrained`. A revision that is in the cache needs no network."""
    # Left on, transformers asks the Hub to convert models that ship only `pytorch_model.bin`.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if revision and Path(model).is_dir():
        if find_revision(model) != revision:
            raise InputError(
                f"The weights in {model} have changed since this project first loaded them. Put the old ones "
                "back; to try the new ones, keep them in another folder and run `backtalk learn --base FOLDER`."
            )
        revision = None
    cached = revision is not None and isinstance(try_to_load_from_cache(model, "config.json", revision=revision), str)
    where = {"revision": revision, "trust_remote_code": False}
    try:
        try:
            return load(where | {"local_files_only": cached})
        except OSError:
            if not cached:
                raise
        return load(where)
    except (OSError, ValueError, SafetensorError) as error:
        raise BacktalkError(f"Cannot load the model {model}: {str(error).strip().splitlines()[0]}") from error


def _weights(loader: Any, name: str, where: dict[str, Any]) -> Any:
    with _LOADING:
        model = loader.from_pretrained(name, dtype=torch.float32, weights_only=True, **where)
    # A model that is to be sharded would not fit on one GPU.
    return model.to("cuda" if torch.cuda.is_available() and not shards_weights() else "cpu")


def _load(name: str, task: LoadOptions, where: dict[str, Any]) -> Policy:
    config = AutoConfig.from_pretrained(name, **where)
    family = ENCODER_DECODERS.get(config.model_type)
    if not config.is_encoder_decoder:
        family = LlamaPolicy if LlamaPolicy.runs(config) else ChatPolicy
    if family is None:
        raise InputError(
            f"The model {name} is of the type {config.model_type}. Backtalk runs "
            f"{', '.join(ENCODER_DECODERS)} and decoder-only chat models."
        )
    loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    return family(_weights(loader, name, where), AutoTokenizer.from_pretrained(name, **where), task)
