"""What a release stored must open in every later one. Add an archive for a new format, with
`make_archive.py`, and never change an old one.

Each holds a tiny model that knows the toy language, a project on it with model-written feedback, a recurrent model and
a reranker. `expected.json` is what the release that stored them answered.
"""

import json
import shutil
from pathlib import Path

import pytest

from backtalk import Project, rerank


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda path: path.stem)
def test_a_stored_project_opens_whole_and_goes_on_learning(archive, tmp_path, monkeypatch):
    shutil.unpack_archive(archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    project, expected = Project.open("project"), json.loads(Path("expected.json").read_bytes())
    lines, status = list(expected["translations"]), project.status()
    assert [record.to_dict() for record in project.records()] == expected["records"]
    assert (status.current, status.retracted, status.parts) == (1, 1, expected["parts"])
    versions = expected.get("versions", [[0, None], [1, "better"]])
    assert [[each.version, each.verdict] for each in project.versions()] == versions
    if archive.stem != "format-1":
        assert [each.engine for each in project.versions()] == expected["engines"]
        assert {name: project.fate(name).state for name in expected["fates"]} == expected["fates"]
        assert [[each.source, each.target] for each in project.glossary.list()] == expected["terms"]
        assert (project.trial.status().state, status.damage) == (expected["trial"], [])
        project.trial.stop()
    assert project.translate(lines) == list(expected["translations"].values())
    assert project.fate("first").state == expected["fate"]
    assert [each.name for each in project.keys.list()] == ["backend"]
    assert project.campaigns.progress("spring").tasks == expected["tasks"]
    assert project.score_rewards("rated.jsonl") == pytest.approx(expected["rewards"], abs=1e-3)
    assert [each.to_dict()["errors"] for each in project.marker.mark(expected["pairs"])] == expected["marks"]
    assert project.corrector.correct(expected["pairs"]) == expected["corrected"]
    assert rerank("candidates.jsonl", weights="reranker.json") == expected["reranked"]
    recurrent = Project.init("other", model="recurrent", source_language="en", target_language="de")
    assert recurrent.translate(lines) == expected["recurrent"]
    assert project.judge(1).verdict == "better"
    assert project.rollback().current == 0
    assert project.learn(from_version=1, method="mle", settings={"epochs": 1}).version == len(versions)
