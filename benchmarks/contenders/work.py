"""The task sizes and the entry point that Backtalk and the other tools share in the speed benchmark."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

T5, CHAT = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES, SAMPLED_LINES, TRAINED_LINES = 4, 64, 256
RL_LINES, RL_STEPS, RL_TOKENS = 4, 3, 32

clock = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter


def run(tasks: dict[str, Callable[[list[list[str]], str], dict]]) -> None:
    """Run the task that the command line names, and print its result as JSON.

    A task takes the sentence pairs and a precision. It returns its `seconds`, and the `amount` of work that it did.
    """
    name, precision, pairs = sys.argv[1:]
    with redirect_stdout(sys.stderr):
        result = tasks[name](json.loads(Path(pairs).read_bytes()), precision)
    print(json.dumps(result))
