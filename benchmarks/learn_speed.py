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
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from corpora import MODEL, Corpora, Pairs
from harness import THREADS, Results, parse_arguments, timed
from sacrebleu import corpus_bleu

RELEASE, SEEDS, OUT = "af7ed13", (0, 1), Path("build/learn-speed")
CLONE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class TimedProject:
    """A project whose commands run on the code in `source`."""

    folder: Path
    source: Path = CLONE / "src"

    def create(self, precision: str) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._backtalk("init", self.folder, "--model", MODEL, "--from", "en", "--to", "de")
        with (self.folder / "backtalk.toml").open("a") as settings:
            settings.write(f'\nprecision = "{precision}"\n')

    def learn(self, log: Path, *options: str | Path) -> dict:
        """Import the log, and time `learn`."""
        self._backtalk("import", "-C", self.folder, log)
        output, seconds = self._backtalk("learn", "-C", self.folder, *options, "--json")
        result = json.loads(output)
        manifest = json.loads((self.folder / f"versions/{result['version']}/manifest.json").read_bytes())
        timing = {"seconds": round(seconds, 1), "threads": THREADS, "steps": manifest["curve"]["steps"]}
        return timing | {"version": result["version"], "parent": manifest["parent"], "verdict": result["verdict"]}

    def promote(self, version: int) -> None:
        self._backtalk("promote", "-C", self.folder, str(version))

    def bleu(self, version: int, test: Pairs) -> float:
        """Return the score of the model alone, without the memory."""
        (sources := self.folder / "sources.txt").write_text("".join(f"{source}\n" for source, _ in test), "utf-8")
        output, _ = self._backtalk("translate", "-C", self.folder, "--version", str(version), given=sources)
        translations = output.decode().removesuffix("\n").split("\n")
        return round(corpus_bleu(translations, [[reference for _, reference in test]]).score, 2)

    def _backtalk(self, *arguments: str | Path, given: Path | None = None) -> tuple[bytes, float]:
        path = os.pathsep.join(filter(None, [str(self.source), os.environ.get("PYTHONPATH")]))
        return timed("env", f"PYTHONPATH={path}", sys.executable, "-m", "backtalk", *arguments, given=given)[:2]


def release_source(out: Path) -> Path:
    if not (source := out / "src").exists():
        archive = subprocess.run(["git", "-C", CLONE, "archive", RELEASE, "src"], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", out], input=archive.stdout, check=True)
        compileall.compile_dir(source, quiet=2)
    return source.resolve()


def measure(code: str, seed: int, corpora: Corpora, out: Path) -> dict:
    project = TimedProject(out / f"{code}-{seed}", release_source(out) if code == "release" else CLONE / "src")
    project.create("float32")
    result = project.learn(corpora.chat_log("corrections"), "--dev", corpora.chat_dev(), "--seed", str(seed))
    return result | {"BLEU": project.bleu(1, corpora.test_set("chat"))}


def main() -> None:
    arguments = parse_arguments(__doc__, OUT)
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
