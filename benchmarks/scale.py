"""Measure the time and memory that large logs and large models need, and print that table of docs/benchmarks.md.

    python benchmarks/scale.py --data DIR [--results FILE] [ROW ...]

The logs consist of chat sentences with random stars. A number is added to each sentence to make the sources distinct.
"""

import json
import random
import shutil
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from xml.sax.saxutils import escape

from corpora import Corpora, new_project
from harness import THREADS, Results, backtalk, parse_arguments, timed

from backtalk import Project

COMMAND = (sys.executable, "-m", "backtalk")
# NLLB-200-distilled-600M's sizes, with random weights and a tokenizer of single characters.
LARGE_MODEL = """
import string, sys, transformers as hf
sizes = dict(encoder_layers=12, decoder_layers=12, encoder_ffn_dim=4096, decoder_ffn_dim=4096)
hf.set_seed(0)
config = hf.M2M100Config(vocab_size=256_206, d_model=1024, **sizes)
hf.M2M100ForConditionalGeneration(config).save_pretrained(sys.argv[1])
tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.printable.strip(), *"äöüÄÖÜß"]
hf.NllbTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[]).save_pretrained(sys.argv[1])
"""


def numbered(corpora: Corpora, count: int):
    return (
        (f"{source} {at}", f"{text} {at}") for at, (source, text) in enumerate(islice(cycle(corpora.training()), count))
    )


def project_with_log(count: int, corpora: Corpora, folder: Path) -> Path:
    """Create a project and a log of `count` ratings, and return the log's path. The log is not imported."""
    path, rng = new_project(folder).path / "log.jsonl", random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for source, text in numbered(corpora, count):
            row = {
                "source": source,
                "translation": text,
                "rating": rng.randint(1, 5),
                "rater": f"r{rng.randrange(999)}",
            }
            print(json.dumps(row, ensure_ascii=False), file=file)
    return path


def log(count: int, corpora: Corpora, folder: Path) -> dict:
    path = project_with_log(count, corpora, folder)
    commands = {
        "import": (*COMMAND, "import", path, "-C", folder),
        "export": ("sh", "-c", 'exec "$@" > /dev/null', "-", *COMMAND, "export", "--format", "csv", "-C", folder),
        "learn --minutes 0.5": (*COMMAND, "learn", "--minutes", "0.5", "-C", folder),
    }
    return {name: timed(*command)[1:] for name, command in commands.items()}


def status(corpora: Corpora, folder: Path) -> dict:
    """Time `status` on an empty and on a large project. Single runs are short and noisy, so take the median of 21."""
    empty, full = new_project(folder / "empty").path, folder / "full"
    timed(*COMMAND, "import", project_with_log(1_000_000, corpora, full), "-C", full)
    projects = {"status, before the import": empty, "status": full}
    rounds = [{name: timed(*COMMAND, "status", "-C", path)[1:] for name, path in projects.items()} for _ in range(21)]
    return {name: list(map(median, zip(*(each[name] for each in rounds), strict=True))) for name in projects}


def translation_memory(corpora: Corpora, folder: Path) -> dict:
    path = new_project(folder).path / "memory.tmx"
    with path.open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header srclang="en"/><body>\n')
        for pair in numbered(corpora, 200_000):
            sides = (
                f'<tuv xml:lang="{code}"><seg>{escape(text)}</seg></tuv>'
                for code, text in zip(("en", "de"), pair, strict=True)
            )
            file.write(f"<tu>{''.join(sides)}</tu>\n")
        file.write("</body></tmx>\n")
    return {"import": timed(*COMMAND, "import", path, "-C", folder)[1:]}


def large_model(corpora: Corpora, folder: Path) -> dict:
    timed(sys.executable, "-c", LARGE_MODEL, folder / "model")
    project = Project.init(folder, model=str(folder / "model"), source_language="en", target_language="de")
    rows = (json.dumps({"source": source, "correction": text}) for source, text in corpora.training()[:24])
    (path := folder / "corrections.jsonl").write_text("\n".join(rows))
    project.import_files(path)
    options = ["--set=memory_gb=8", "--set=epochs=1", "--set=batch_tokens=1024"]
    return {"learn, with `memory_gb = 8`": timed(*COMMAND, "learn", "-C", folder, *options)[1:]}


def corrections(corpora: Corpora, folder: Path) -> dict:
    new_project(folder).import_files(corpora.chat_log("corrections"))
    _, minutes, peak = backtalk("learn", "-C", folder, "--dev", corpora.chat_dev())
    return {"learn --dev, judging included": (60 * minutes, peak)}


ROWS = {
    "corrections": ("1,024 corrections", corrections),
    "100000": ("100,000 ratings", partial(log, 100_000)),
    "1000000": ("1,000,000 ratings", partial(log, 1_000_000)),
    "status": ("1,000,000 ratings", status),
    "tmx": ("A TMX file of 200,000 units", translation_memory),
    "600m": ("24 corrections, and a random model of 615M weights", large_model),
}


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/scale"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    for name in results.wanted(ROWS):
        shutil.rmtree(folder := arguments.out / name, ignore_errors=True)
        results.get(
            name, lambda name=name, folder=folder: {"threads": THREADS, "steps": ROWS[name][1](corpora, folder)}
        )
        shutil.rmtree(folder, ignore_errors=True)
    print("| Project | Command | Seconds | Peak GB |\n|---|---|---|---|")
    for name in filter(results.all().__contains__, ROWS):
        for step, (seconds, peak) in results.all()[name]["steps"].items():
            print(f"| {ROWS[name][0]} | {step} | {seconds:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
