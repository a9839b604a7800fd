"""Write an archive of today's stored format: `PYTHONPATH=tests python tests/promises/make_archive.py format-N.zip`.

The tiny base models and the inputs are those of `format-1.zip`. Everything else is stored by today's code.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import toy

from backtalk import Project, rerank

HERE = Path(__file__).parent.resolve()


def add(project, rows):
    project.import_files(toy.write_jsonl(Path("new.jsonl"), rows))


def build(old):
    # These settings name the model by a relative path, so the archive can be unpacked anywhere.
    settings = Path("project/backtalk.toml").read_text()
    shutil.rmtree("project")
    Project.init("project", model="model", source_language="en", target_language="de")
    Path("project/backtalk.toml").write_text(settings)
    project = Project.open("project")
    add(project, [*old["records"], {"id": "mistake", "source": "You see the bed.", "correction": "Falsch."}])
    project.retract(id="mistake")
    project.learn()
    project.train_reward(settings={"encoder": "encoder"})
    project.marker.train(settings={"encoder": "encoder"})
    project.corrector.train()
    project.keys.add("backend", rights=["translate"])
    Path("lines.txt").write_text("\n".join(source for source, _ in toy.pairs("du", 230, 240)))
    project.campaigns.create("spring", "lines.txt", mode="stars", annotators=["first"], repeat=0)
    project.glossary.add("tent", "Zelt")
    states = ("approved", "rejected", "waiting")
    rows = toy.corrections("du", 240, 243, origin="anonymous", rater="visitor")
    add(project, [row | {"id": state} for row, state in zip(rows, states, strict=True)])
    project.approve("approved")
    project.reject("rejected")
    add(project, toy.corrections("du", 243, 249))
    project.learn()
    project.engine.add("openai", url="http://localhost:8080/v1", model="small", style="Say du.")
    project.trial.start(2)
    return project


def answers(project, old):
    lines, pairs = list(old["translations"]), old["pairs"]
    return old | {
        "records": [record.to_dict() for record in project.records()],
        "parts": project.status().parts,
        "versions": [[each.version, each.verdict] for each in project.versions()],
        "engines": [each.engine for each in project.versions()],
        "translations": dict(zip(lines, project.translate(lines), strict=True)),
        "fate": project.fate("first").state,
        "fates": {name: project.fate(name).state for name in ("approved", "rejected", "waiting")},
        "terms": [[each.source, each.target] for each in project.glossary.list()],
        "trial": project.trial.status().state,
        "tasks": project.campaigns.progress("spring").tasks,
        "rewards": project.score_rewards("rated.jsonl"),
        "marks": [each.to_dict()["errors"] for each in project.marker.mark(pairs)],
        "corrected": project.corrector.correct(pairs),
        "reranked": rerank("candidates.jsonl", weights="reranker.json"),
    }


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.unpack_archive(HERE / "format-1.zip")
        old = json.loads(Path("expected.json").read_bytes())
        Path("expected.json").write_text(json.dumps(answers(build(old), old)))
        shutil.rmtree("project/cache")
        for each in ("new.jsonl", "lines.txt"):
            Path(each).unlink()
        shutil.make_archive(str(HERE / Path(name).stem), "zip")


if __name__ == "__main__":
    main(*sys.argv[1:])
