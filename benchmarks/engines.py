"""Measure what feedback in the prompt gains with a language model behind an OpenAI-compatible address.

    llama-server -m SmolLM2-360M-Instruct-q8_0.gguf --port 8080 --parallel 4 &
    python benchmarks/engines.py --data DIR --results benchmarks/engines.json [ROW ...]

`OPENAI_BASE_URL` names another address. The prompt may be changed only after looking at the row `tune`.
"""

import json
import os
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

from corpora import Pairs
from domains import DOMAINS
from harness import Results, parse_arguments
from sacrebleu import corpus_bleu, corpus_chrf

from backtalk import Progress, Project
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.workspace import Workspace

MODEL, URL = "SmolLM2-360M-Instruct", os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8080")
LOOP_CORRECTIONS = 100


def corrected_project(folder: Path, pairs: Pairs) -> Project:
    shutil.rmtree(folder, ignore_errors=True)
    project = Project.init(folder, engine="openai", url=URL, model=MODEL, source_language="en", target_language="de")
    with (folder / "backtalk.toml").open("a") as settings:
        settings.write("\n[requests]\ntimeout_seconds = 600\n")
    path = folder / "corrections.jsonl"
    path.write_text("".join(json.dumps({"source": source, "correction": text}) + "\n" for source, text in pairs))
    project.import_files(path)
    return Project.open(folder)


def gain(data: Path, out: Path, part: str, lines: int) -> dict:
    """Score the first distinct lines of which no sentence is an exact match, with each prompt."""
    project = corrected_project(out / part, DOMAINS["support"].pairs(data, "learn"))
    pairs = DOMAINS["support"].pairs(data, part)
    references, memory = dict(reversed(pairs)), KnowledgeLoader(Workspace(project.path, Progress()), 0)().memory
    distinct = list(dict.fromkeys(source for source, _ in pairs))
    sources = [each for each, found in zip(distinct, memory.exact(distinct), strict=True) if not any(found.values())]
    sources, result = sources[:lines], {}
    for name, uses_feedback in ("plain", False), ("feedback", True):
        translated = project.translate_lines(sources, memory=uses_feedback)
        texts, expected = [each.translation for each in translated], [[references[each] for each in sources]]
        result[name] = {
            "chrF": round(corpus_chrf(texts, expected).score, 2),
            "BLEU": round(corpus_bleu(texts, expected).score, 2),
            "with a warning": sum(bool(each.warnings) for each in translated),
            "matches": Counter(each.match.kind for each in translated if each.match),
        }
    return {"lines": len(sources), **result, "requests": project.status().usage[0].requests}


def loop(data: Path, out: Path) -> dict:
    pairs = list(dict(DOMAINS["support"].pairs(data, "learn")).items())[:LOOP_CORRECTIONS]
    project = corrected_project(out / "loop", pairs)
    judgement = project.learn()
    requests = project.status().usage[0].requests
    again = project.judge(judgement.version)
    return {
        "verdict": judgement.verdict,
        "requests": requests,
        "verdict when judged again": again.verdict,
        "requests to judge again": project.status().usage[0].requests - requests,
    }


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/engines"))
    rows, results = {"tune": partial(gain, part="tune", lines=24)}, Results(arguments)
    rows |= {"test": partial(gain, part="test", lines=200), "loop": loop}
    for name in results.wanted(rows):
        print(name, results.get(name, partial(rows[name], arguments.data, arguments.out)), flush=True)


if __name__ == "__main__":
    main()
