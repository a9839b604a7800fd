"""What `accelerate launch` or `torchrun` tells a process through its environment. Reading it needs no torch."""

import os


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_first_process() -> bool:
    return process_count() == 1 or os.environ.get("RANK", "0") == "0"


def shards_weights() -> bool:
    """Return whether several processes were launched with `--use_fsdp`."""
    return process_count() > 1 and os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
