"""Every interface and every verdict translates through one pipeline, whatever the engine."""

import pytest
import toy

from backtalk import InputError, Project
from backtalk.translation.engine import Engine
from backtalk.translation.pipeline import ENGINES
from backtalk.workflows.versions.pipelines import open_pipeline
from backtalk.workflows.versions.switching import add_engine_version

FORMAL, INFORMAL = toy.pairs("Sie"), toy.pairs("du")


class WordByWord(Engine):
    """It has no weights and no tokenizer. Its model is the form of address."""

    def translate(self, sentences):
        you, ending = self.settings.model, {"du": "st", "Sie": "en"}[self.settings.model]
        words = {"You": you, "the": "das", **toy.COLOURS, **toy.THINGS}
        words |= {verb: stem + ending for verb, stem in toy.VERBS.items()}
        return [" ".join(words.get(word, word) for word in each.rstrip(".").split()) + "." for each in sentences]


def test_a_new_engine_is_judged_served_evaluated_and_shown_in_campaigns(shop, serve, jsonl, monkeypatch):
    monkeypatch.setitem(ENGINES, "words", WordByWord)
    rated = [{"source": source, "translation": text, "rating": 1 + at % 5} for at, (source, text) in enumerate(FORMAL)]
    shop.import_files(jsonl("rated.jsonl", rated[:150]))
    version, client = add_engine_version(shop._workspace, "words", "du"), serve(shop, sample_share=1.0)
    verdict = shop.judge(version)
    assert (verdict.verdict, verdict.promoted, round(verdict.scores["chrF"].value)) == ("better", True, 100)
    assert "Version 1 is better" in verdict.report.read_text()

    client.service.current.reload_if_changed()
    line, expected = "You see {name}. You buy the old car.", "du sehst {name}. du kaufst das alte Auto."
    assert shop.translate([line, ""]) == [expected, ""]
    for text, format, served in ((line, "text", expected), (f"{line}<!-- You -->", "html", f"{expected}<!-- You -->")):
        [shown] = client.post("/v1/translate", json={"text": text, "format": format}).json()["translations"]
        assert (shown["translation"], shown["version"]) == (served, 1)
    test_set = jsonl("test.jsonl", toy.corrections("du", 200, 210))
    assert shop.evaluate(test_set, metrics=["TER"]).scores["TER"].value == 0
    shop.campaigns.create("c", test_set, mode="stars", annotators=["anna"], repeat=0)
    link = {"Authorization": f"Bearer {shop.campaigns.links('c')[0].url.partition('#')[2]}"}
    tasks = client.get("/v1/annotation", headers=link).json()["tasks"]
    assert {(task["source"], task["translation"]) for task in tasks} == set(INFORMAL[200:210])
    assert shop.status().damage == []
    with pytest.raises(InputError, match="has no weights"):
        shop.learn(from_version=version)


def test_the_key_changes_with_everything_that_the_output_depends_on(new_project, formal_model, monkeypatch):
    monkeypatch.setitem(ENGINES, "words", WordByWord)
    project = new_project(formal_model)
    settings = project.path / "backtalk.toml"
    plain, keys = settings.read_text(), []
    for line in ("", "", 'prompt = "Go: "', 'serving = "torch"', 'precision = "float32"'):
        settings.write_text(f"{line}\n{plain}")
        keys.append(open_pipeline(Project.open(project.path)._workspace, 0).key)
    for model in ("du", "Sie"):
        keys.append(open_pipeline(project._workspace, add_engine_version(project._workspace, "words", model)).key)
    assert (keys[0] == keys[1], len(set(keys))) == (True, 6)
