"""The whole loop over HTTP, from simulated thumbs alone: collect, learn, try and promote, with no command in between.

Each simulated visitor has one to three lines of `chat/train.tsv` translated, and gives each a thumb. In the row
`thumbs` it is up if the translation's chrF, plus noise, is above 60. In the row `random` it is a coin flip.
"""

import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx
from corpora import MODEL, Corpora, Pairs
from harness import Results, backtalk, parse_arguments
from sacrebleu import sentence_chrf

LEARN_EVERY, MAX_TRIAL_VOTES, GOOD_CHRF, NOISE = 1000, 5000, 60, 15


@contextmanager
def serving(project: Path) -> Iterator[httpx.Client]:
    command = [
        sys.executable,
        "-m",
        "backtalk",
        "serve",
        "-C",
        project,
        "--port",
        "0",
        "--learn-every",
        str(LEARN_EVERY),
    ]
    log = project / "serve.log"
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as server:
        try:
            while not (address := re.search(r"http://[\d.:]+", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.5)
            with httpx.Client(base_url=address[0], timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def visit(client: httpx.Client, name: str, lines: Pairs, informative: bool, rng: random.Random) -> None:
    request = {"text": [source for source, _ in lines], "visitor": name}
    shown = client.post("/v1/translate", json=request).raise_for_status().json()["translations"]
    for each, (_, reference) in zip(shown, lines, strict=True):
        quality = sentence_chrf(each["translation"], [reference]).score + rng.gauss(0, NOISE)
        is_up = quality > GOOD_CHRF if informative else rng.random() < 0.5
        vote = {"translation_id": each["id"], "rating": "up" if is_up else "down", "rater": name}
        client.post("/v1/feedback", json=vote).raise_for_status()


def run(project: Path, corpora: Corpora, informative: bool) -> dict:
    shutil.rmtree(project, ignore_errors=True)
    backtalk("init", project, "--model", MODEL, "--from", "en", "--to", "de")
    with (project / "backtalk.toml").open("a") as settings:
        settings.write("\n[serve]\nauto_trial_share = 0.5\nanonymous_per_minute = 100000\n")
    traffic, rng, sent, trial = corpora.training(), random.Random(0), 0, {}
    with serving(project) as client:
        for number in count():
            lines = rng.sample(traffic, rng.randint(1, 3))
            visit(client, f"visitor-{number}", lines, informative, rng)
            sent += len(lines)
            if number % 10 or sent < LEARN_EVERY:
                continue
            # The visitors pause during the run, which only saves the benchmark's time.
            while client.get("/v1/learn").json()["running"] and not trial:
                time.sleep(2)
            verdicts = [each["verdict"] for each in client.get("/v1/versions").json()[1:]]
            trial = answer.json() if (answer := client.get("/v1/trial")).is_success else {}
            if verdicts[:1] == ["worse"] or trial.get("ended") or trial.get("votes", 0) >= MAX_TRIAL_VOTES:
                break
    scores = backtalk("evaluate", "-C", project, corpora.folder / "chat/test.tsv", "--version", "1", "--against", "0")[
        0
    ]
    return {
        "thumbs": sent,
        "verdict": verdicts[0],
        "trial": {name: trial.get(name) for name in ("state", "promoted", "votes", "interval", "reasons")},
        "test": {
            name: {"version 1": score["value"], "version 0": score["against"]["value"], "p": score["against"]["p"]}
            for name, score in scores["scores"].items()
        },
    }


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/unattended"))
    results, corpora = Results(arguments), Corpora(arguments.data, arguments.out)
    for row in results.wanted(["thumbs", "random"]):
        print(row, results.get(row, lambda row=row: run(arguments.out / row, corpora, row == "thumbs")), flush=True)


if __name__ == "__main__":
    main()
