"""Time `learn` on 1,024 corrections in float32, judging included, against the first release.

    OMP_NUM_THREADS=1 python benchmarks/learn_speed.py --data DIR [--results FILE] [ROW ...]

The release is read from this clone's git history, and needs `polib`. With OMP_NUM_THREADS=1 the seconds are processor
time.
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from corpora import MODEL, Corpora
from harness import THREADS, Results, parse_arguments, timed

RELEASE, SEEDS = "af7ed13", (0, 1)
CLONE = Path(__file__).resolve().parents[1]


def release_source(out: Path) -> Path:
    if not (source := out / "src").exists():
        archive = subprocess.run(["git", "-C", CLONE, "archive", RELEASE, "src"], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", out], input=archive.stdout, check=True)
        compileall.compile_dir(source, quiet=2)
    return source.resolve()


def measure(code: str, seed: int, corpora: Corpora, out: Path) -> dict:
    source, project = release_source(out) if code == "release" else CLONE / "src", out / f"{code}-{seed}"
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))

    def backtalk(*arguments: str | Path) -> tuple[dict, float]:
        output, seconds, _ = timed("env", f"PYTHONPATH={path}", sys.executable, "-m", "backtalk", *arguments, "--json")
        return json.loads(output), seconds

    shutil.rmtree(project, ignore_errors=True)
    backtalk("init", project, "--model", MODEL, "--from", "en", "--to", "de")
    with (project / "backtalk.toml").open("a") as settings:
        settings.write('\nprecision = "float32"\n')
    backtalk("import", "-C", project, corpora.chat_log("corrections"))
    learned, seconds = backtalk("learn", "-C", project, "--dev", corpora.chat_dev(), "--seed", str(seed))
    scores = backtalk("evaluate", "-C", project, corpora.folder / "chat/test.tsv", "--version", "1", "--metric", "BLEU")
    bleu = scores[0]["scores"]["BLEU"]["value"]
    return {"seconds": seconds, "threads": THREADS, "verdict": learned["verdict"], "BLEU": bleu}


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/learn-speed"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments)
    rows = {f"{code}-{seed}": (code, seed) for seed in SEEDS for code in ("release", "now")}
    for name in results.wanted(rows):
        print(name, results.get(name, partial(measure, *rows[name], corpora, arguments.out)), flush=True)
    if (found := results.all()).keys() >= rows.keys():
        for key in ("seconds", "BLEU"):
            then, now = (fmean(found[f"{code}-{seed}"][key] for seed in SEEDS) for code in ("release", "now"))
            print(f"{key}: {then:.1f} for {RELEASE} and {now:.1f} now, a ratio of {then / now:.2f}")


if __name__ == "__main__":
    main()
