"""What retry gains on a stream of support chat, in which every translation that is shown gets simulated feedback.

python benchmarks/retry.py --data DIR --results benchmarks/retry.json

The rows that end in `-tune` are the only ones on which constants may be chosen. The engine's outputs are kept in --out,
so only the first row of each model and stream is slow.
"""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import sacrebleu
from cached_engine import CachedEngine
from corpora import MODEL, Pairs
from harness import Results, parse_arguments

from backtalk import Project
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.settings import RaterSettings
from backtalk.translation.pipeline import ENGINES

# A star is a fifth of the range of chrF, so noise of 0.14 has a deviation of 0.7 stars.
RATERS = {
    "stars": ("rating", RaterSettings(noise=0.14)),
    "markings": ("marking", RaterSettings()),
    "random": ("rating", RaterSettings(bad_raters=1.0)),
}


def runs_without_repeats(lines: Pairs) -> Iterator[Pairs]:
    """Split the stream, so that a line's feedback is stored before that line comes again."""
    run = {}
    for source, reference in lines:
        if source in run:
            yield list(run.items())
            run = {}
        run[source] = reference
    yield list(run.items())


def new_project(out: Path, model: str) -> Project:
    """Return a project without feedback. The converted model of an earlier project is kept."""
    folder, kept = out / "project", out / "converted"
    if (folder / "cache").exists():
        (folder / "cache").rename(kept)
    shutil.rmtree(folder, ignore_errors=True)
    project = Project.init(folder, model=model, source_language="en", target_language="de")
    if kept.exists():
        kept.rename(folder / "cache")
    return project


def replay(project: Project, lines: Pairs, feedback: str, seed: int) -> list[str]:
    raters, shown, path = SimulatedRaters(*RATERS[feedback], "de", seed), [], project.path / "feedback.jsonl"
    with project._workspace.database.pooled():
        for run in runs_without_repeats(lines):
            rows = []
            for (source, reference), text in zip(run, project.translate([source for source, _ in run]), strict=True):
                [record] = raters.ask(ShownTranslation(source, text, reference))
                rows.append(record.to_dict() | {"id": str(len(shown)), "system": "version 0"})
                shown.append(text)
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            project.import_files(path)
    return shown


def measure(data: Path, out: Path, stream: str, feedback: str, model: str = MODEL, seeds: int = 1) -> dict:
    """Return the static model's BLEU, and the gains: on all showings, and on the first and the later ones of a line."""
    rows = map(json.loads, (data / f"streams/support-de/{stream}.jsonl").read_text().splitlines())
    lines = [(row["source"], row["reference"]) for row in rows]
    first = set({source: at for at, (source, _) in reversed(list(enumerate(lines)))}.values())
    parts = {"all": range(len(lines)), "first": sorted(first), "later": sorted(set(range(len(lines))) - first)}
    static = new_project(out, model).translate([source for source, _ in lines], memory=False)
    runs = [replay(new_project(out, model), lines, feedback, seed) for seed in range(seeds)]
    result = {}
    for name, places in parts.items():
        bleu = sacrebleu.BLEU(references=[[lines[at][1] for at in places]])
        base, *scores = (bleu.corpus_score([texts[at] for at in places], None).score for texts in (static, *runs))
        gains = [round(score - base, 2) for score in scores]
        result[name] = {"lines": len(places), "static": round(base, 2), "gain": round(fmean(gains), 2), "seeds": gains}
    return result


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/retry"))
    CachedEngine.folder, ENGINES["local"] = arguments.out, CachedEngine
    learn, tune = (partial(measure, arguments.data, arguments.out, stream) for stream in ("learn", "tune"))
    rows = {
        "stars-tune": partial(tune, "stars"),
        "markings-tune": partial(tune, "markings"),
        "stars": partial(learn, "stars"),
        "markings": partial(learn, "markings"),
        "random": partial(learn, "random"),
        "stars-t5-base": partial(learn, "stars", "google-t5/t5-base"),
    }
    results = Results(arguments)
    for name in results.wanted(rows):
        print(name, json.dumps(results.get(name, rows[name])), flush=True)


if __name__ == "__main__":
    main()
