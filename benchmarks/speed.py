"""Compare Backtalk's speed with that of other tools (the peers), and print that table of docs/benchmarks.md.

    python benchmarks/speed.py --data DIR [--results FILE] [ROW ...]

Backtalk and the peer run in turn, each in a separate process, first with their defaults and then in float32. This
needs the extra `benchmark` and an idle machine.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from corpora import MODEL, Corpora, new_project
from harness import THREADS, Results, parse_arguments, timed

from backtalk.evidence.metrics import get_metric
from backtalk.text.sentences import split_sentences

CONTENDERS = Path(__file__).parent / "contenders"
ROUNDS = int(os.environ.get("ROUNDS", "2"))
PRECISIONS = ("default", "float32")
LINES = 1000
ROWS = {
    "sampling": ("Sampling, k = 4", "`generate`, `top_k=0`"),
    "training": ("Supervised training", "`Seq2SeqTrainer`"),
    "rl": ("An RL step on SmolLM2-135M", "TRL's RLOO"),
    "generate": ("`translate`, 1,000 lines, whole process", "a `generate` script"),
    "ctranslate2": ("`translate`, 1,000 lines, whole process", "a minimal CTranslate2 script"),
}
FLOAT32_BY_DEFAULT = ("sampling", "training", "generate")
Side = Callable[[], dict]


def in_process(script: str, name: str, precision: str, pairs: Path) -> dict:
    output, _, memory = timed(sys.executable, CONTENDERS / script, name, precision, pairs)
    return json.loads(output) | {"memory": memory}


def whole_process(pairs: list[tuple[str, str]], lines: Path, *command: str | Path) -> dict:
    output, seconds, memory = timed(sys.executable, *command, given=lines)
    bleu = get_metric("BLEU", "de").overall(output.decode().splitlines(), [[text] for _, text in pairs])
    return {"seconds": seconds, "amount": len(pairs), "memory": memory, "BLEU": bleu}


def sides(name: str, precision: str, pairs: list[tuple[str, str]], out: Path) -> tuple[Side, Side]:
    """Return the functions that time Backtalk and the peer. Models are converted here, outside the timing."""
    if name in ("sampling", "training", "rl"):
        (path := out / "pairs.json").write_text(json.dumps(pairs))
        return tuple(partial(in_process, script, name, precision, path) for script in ("ours.py", "peers.py"))
    (lines := out / "lines.txt").write_text("".join(f"{source}\n" for source, _ in pairs), encoding="utf-8")
    project, converted = out / f"project-{precision}", out / f"converted-{precision}"
    ours = partial(whole_process, pairs, lines, "-m", "backtalk", "translate", "-C", project)
    if not converted.exists():
        shutil.rmtree(project, ignore_errors=True)
        with (new_project(project).path / "backtalk.toml").open("a") as settings:
            settings.write('serving = "float32"\n' * (precision == "float32"))
        ours()
        options = ["--model", MODEL, "--output_dir", converted, "--copy_files", "tokenizer.json", "--quantization"]
        options.append("int8" if precision == "default" else precision)
        timed(sys.executable, "-m", "ctranslate2.converters.transformers", *options)
    model = MODEL if name == "generate" else converted
    return ours, partial(whole_process, pairs, lines, CONTENDERS / f"{name}_script.py", model)


def measure(name: str, pairs: list[tuple[str, str]], out: Path) -> dict:
    (ours, peer), (ours_float32, peer_float32) = (sides(name, precision, pairs, out) for precision in PRECISIONS)
    result = {"threads": THREADS, "default": [], "float32": []}
    for _ in range(ROUNDS):
        result["default"].append([ours(), theirs := peer()])
        result["float32"].append([ours_float32(), theirs if name in FLOAT32_BY_DEFAULT else peer_float32()])
    return result


def ratio(rounds: list[list[dict]]) -> str:
    ratios = [ours["amount"] / ours["seconds"] * peer["seconds"] / peer["amount"] for ours, peer in rounds]
    digits = 2 if median(ratios) < 2 else 1
    return f"{median(ratios):.{digits}f}x ({min(ratios):.{digits}f} to {max(ratios):.{digits}f})"


def print_results(results: dict[str, dict]) -> None:
    print(
        "| Task | Other tool | Both with defaults | Both in float32 | Peak GB, Backtalk and other tool |"
        + "\n|"
        + "---|" * 5
    )
    for name in filter(results.__contains__, ROWS):
        memory = " and ".join(
            f"{max(each[side]['memory'] for each in results[name]['default']):.1f}" for side in (0, 1)
        )
        print(f"| {' | '.join([*ROWS[name], *(ratio(results[name][each]) for each in PRECISIONS), memory])} |")
    if "training" in results:
        shares = [median(ours["peak"] for ours, _ in results["training"][each]) for each in PRECISIONS]
        print(
            "\nTraining reaches {:.0%} of the matrix-multiply peak by default, and {:.0%} in float32.".format(*shares)
        )
    if "ctranslate2" in results:
        scores = [results["ctranslate2"][each][0][0]["BLEU"] for each in PRECISIONS]
        print("`translate` scores {:.2f} BLEU on those lines by default, and {:.2f} in float32.".format(*scores))


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/speed"))
    # Only lines of one sentence are used. Backtalk would split longer lines, and so do different work from the peers.
    pairs = [
        pair
        for pair in Corpora(arguments.data, arguments.out).training()
        if len(split_sentences(pair[0], "en", [])) == 1
    ]
    results = Results(arguments)
    for name in results.wanted(ROWS):
        results.get(name, partial(measure, name, pairs[:LINES], arguments.out))
    print_results(results.all())


if __name__ == "__main__":
    main()
