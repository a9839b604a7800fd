"""Loading a model from a folder or the Hugging Face Hub, or rebuilding it without weights from a description."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.initialization import no_init_weights

from backtalk.errors import BacktalkError, InputError
from backtalk.models.families.registry import family_of
from backtalk.models.launch import shards_weights
from backtalk.models.policy import LoadOptions, Policy
from backtalk.models.revisions import find_revision
from backtalk.models.text_encoder import TextEncoder
from backtalk.storage.model_directory import MANIFEST

T = TypeVar("T")

_PROMPT_FORMAT = 2

# While it loads, transformers patches global state. Two loads at once would leave that patched for good.
_LOADING = threading.Lock()


def load_policy(model: str, options: LoadOptions, revision: str | None = None) -> Policy:
    """Load a model in float32, on the GPU if there is one. No code that comes with the model is run."""

    def load(hub_arguments: dict[str, Any]) -> Policy:
        config = AutoConfig.from_pretrained(model, **hub_arguments)
        weights = _load_weights(_model_class(config), model, hub_arguments)
        # The format is saved with a version. A version without one was trained by the first release.
        if not hasattr(weights.config, "backtalk_prompt_format"):
            weights.config.backtalk_prompt_format = 1 if Path(model, MANIFEST).is_file() else _PROMPT_FORMAT
        return family_of(config)(weights, AutoTokenizer.from_pretrained(model, **hub_arguments), options)

    return _at_revision(model, revision, load)


def load_encoder(model: str, revision: str | None, dtype: torch.dtype) -> TextEncoder:
    def load(hub_arguments: dict[str, Any]) -> TextEncoder:
        config = AutoConfig.from_pretrained(model, **hub_arguments)
        if config.is_encoder_decoder or not hasattr(config, "max_position_embeddings"):
            raise InputError(f"The model {model} is no text encoder, such as a multilingual BERT.")
        weights = _load_weights(AutoModel, model, hub_arguments).requires_grad_(False)
        return TextEncoder(weights, AutoTokenizer.from_pretrained(model, **hub_arguments), dtype)

    return _at_revision(model, revision, load)


@dataclass(frozen=True)
class ModelDescription:
    """Everything about a policy except the values of its weights.

    Attributes:
        files: the contents of the configuration's and the tokenizer's files, by their paths within a folder.
        tied_weights: for each name of a weight, the first name under which the model has that weight.
        trainable: the names of the weights that require a gradient.
    """

    files: dict[str, bytes]
    tied_weights: dict[str, str]
    trainable: set[str]
    options: LoadOptions


def describe_model(policy: Policy) -> ModelDescription:
    model = policy.model
    with TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        policy.vocabulary.tokenizer.save_pretrained(folder)
        # Of the generation settings, only these are read. transformers refuses to save some of the others.
        tokens = {name: getattr(model.generation_config, name) for name in ("eos_token_id", "decoder_start_token_id")}
        transformers.GenerationConfig(**tokens).save_pretrained(folder)
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    first_names = {weight: name for name, weight in model.named_parameters()}
    tied_weights = {name: first_names[weight] for name, weight in model.named_parameters(remove_duplicate=False)}
    options = replace(policy.options, precision="bfloat16" if policy.dtype == torch.bfloat16 else "float32")
    trainable = {name for weight, name in first_names.items() if weight.requires_grad}
    return ModelDescription(files, tied_weights, trainable, options)


def empty_policy(description: ModelDescription) -> Policy:
    """Build the described policy with uninitialised weights, for DDP or FSDP to fill."""
    _silence_transformers()
    with TemporaryDirectory() as folder:
        for name, content in description.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        with no_init_weights():
            model = _model_class(config).from_config(config, dtype=torch.float32, trust_remote_code=False)
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    for name, first_name in description.tied_weights.items():
        module, _, attribute = name.rpartition(".")
        weight = model.get_parameter(first_name).requires_grad_(first_name in description.trainable)
        setattr(model.get_submodule(module), attribute, weight)
    return family_of(config)(_to_device(model), tokenizer, description.options)


def _silence_transformers() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def _at_revision(model: str, revision: str | None, load: Callable[[dict[str, Any]], T]) -> T:
    """Call `load` with the arguments for `from_pretrained`. A revision that is in the cache needs no network."""
    # Left on, transformers asks the Hub to convert models that ship only `pytorch_model.bin`.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    _silence_transformers()
    if revision and Path(model).is_dir():
        if find_revision(model) != revision:
            raise InputError(
                f"The weights in {model} have changed since this project first loaded them. Put the old ones "
                "back; to try the new ones, keep them in another folder and run `backtalk learn --base FOLDER`."
            )
        revision = None
    cached = revision is not None and isinstance(try_to_load_from_cache(model, "config.json", revision=revision), str)
    hub_arguments = {"revision": revision, "trust_remote_code": False}
    try:
        try:
            return load(hub_arguments | {"local_files_only": cached})
        except OSError:
            if not cached:
                raise
        return load(hub_arguments)
    except (OSError, ValueError, SafetensorError) as error:
        raise BacktalkError(f"Cannot load the model {model}: {str(error).strip().splitlines()[0]}") from error


def _model_class(config: Any) -> Any:
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM


def _load_weights(model_class: Any, name: str, hub_arguments: dict[str, Any]) -> Any:
    with _LOADING:
        return _to_device(model_class.from_pretrained(name, dtype=torch.float32, weights_only=True, **hub_arguments))


def _to_device(model: Any) -> Any:
    # A model that is to be sharded would not fit on one GPU.
    return model.to("cuda" if torch.cuda.is_available() and not shards_weights() else "cpu")
