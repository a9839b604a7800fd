"""Finding the revision that identifies a model's weights, in a folder or on the Hugging Face Hub."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from backtalk.errors import BacktalkError, InputError


def find_revision(model: str) -> str:
    """Return the model's commit on the Hub, or for a folder a digest of its weights."""
    if Path(model).is_dir():
        digest = hashlib.sha256()
        for weights in sorted([*Path(model).glob("*.safetensors"), *Path(model).glob("pytorch_model*.bin")]):
            with weights.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"sha256:{digest.hexdigest()}"
    try:
        return Path(hf_hub_download(model, "config.json")).parent.name
    except HFValidationError:
        raise InputError(f"The model {model} is neither a folder nor a name on the Hugging Face Hub.") from None
    except (EntryNotFoundError, HfHubHTTPError) as error:
        if isinstance(error, FileNotFoundError) and not isinstance(error.__cause__, HfHubHTTPError):
            raise BacktalkError(
                f"The model {model} is not downloaded yet, and the Hugging Face Hub cannot be reached. "
                "Check the network and HF_HUB_OFFLINE, or use a local folder as the model."
            ) from None
        raise InputError(
            f"The model {model} is not a folder, and the Hugging Face Hub does not have it or refuses access. "
            "Check the name in backtalk.toml; for a private or gated model, run `hf auth login`."
        ) from None
