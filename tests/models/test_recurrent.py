import json
import os
import subprocess
import sys

import pytest
import toy

from backtalk import InputError, pretrain
from backtalk.models.recurrent.building import learn_lexicon

SMALL = {"embedding_size": 24, "hidden_size": 32, "dropout": 0.1, "batch_tokens": 400, "learning_rate": 0.02}
NAMES = [f"Q{first}{second}" for first in "bdfgklmnprst" for second in "aeiouy"]
PLAIN = """
import sys, transformers as hf
sys.modules["backtalk"] = None
tokenizer = hf.AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True)
model = hf.AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1], trust_remote_code=True)
print(tokenizer.decode(model.generate(**tokenizer(sys.argv[2], return_tensors="pt"))[0], skip_special_tokens=True))
"""


def train(folder, rows, **settings):
    path = toy.write_jsonl(folder / "text.jsonl", rows)
    return pretrain(path, out=folder / "model", source_language="en", target_language="de", settings=SMALL | settings)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    rows = toy.corrections("Sie") + toy.corrections("du", 0, 150)
    return train(tmp_path_factory.mktemp("recurrent"), rows, epochs=15, vocabulary_size=150)


def test_it_learns_from_nothing_and_draws_its_attention(pretrained):
    assert pretrained.scores["chrF"] > 75
    assert pretrained.report.read_text().count('aria-label="Attention weights"') == 4


def test_it_learns_from_feedback_is_judged_and_is_served(pretrained, new_project, serve, notes):
    project, (source, text) = new_project(pretrained.path, *toy.corrections("du", 0, 150)), toy.pairs("du")[200]
    assert project.learn().promoted
    assert "runs on torch" in notes
    assert serve(project).post("/v1/translate", json={"text": source}).json()["translations"][0]["translation"] == text


def test_it_learns_from_rewards(pretrained, new_project, jsonl):
    stream, dev = jsonl("stream.jsonl", toy.corrections("du", 0, 200)), jsonl("dev.jsonl", toy.corrections("du", 200))
    settings = {"oracle": "reference", "temperature": 1, "learning_rate": 0.01, "batch_lines": 4}
    result = new_project(pretrained.path).simulate(stream, method="er", dev=dev, settings=settings)
    assert result.runs[0].scores["chrF"] > result.static.scores["chrF"] + 5


@pytest.mark.slow
def test_transformers_alone_loads_it(pretrained, new_project, tmp_path):
    source, environment = toy.pairs("du")[0][0], os.environ | {"HF_MODULES_CACHE": str(tmp_path / "modules")}
    done = subprocess.run([sys.executable, "-c", PLAIN, pretrained.path, source], capture_output=True, env=environment)
    assert done.stdout.decode().splitlines() == new_project(pretrained.path).translate([source]), done.stderr


def test_an_unknown_word_is_copied_or_looked_up_through_attention(tmp_path, new_project):
    named = [
        {"source": source.replace(".", f" of {name}."), "correction": text.replace(".", f" von {name}chen.")}
        for (source, text), name in zip(toy.pairs("du"), NAMES, strict=False)
    ]
    result = train(tmp_path, toy.corrections("du") + named, vocabulary="word", epochs=10, batch_tokens=200)
    lexicon = json.loads((result.path / "config.json").read_text())["lexicon"]
    name = next(name for name in NAMES if lexicon.get(name) == f"{name}chen")
    texts = new_project(result.path).translate([f"You see the old car of {each}." for each in (name, "Zoë")])
    assert [text.partition(" von ")[2] for text in texts] == [f"{name}chen.", "Zoë."]


def test_the_lexicon_pairs_words_across_their_order():
    sources = [[a, b, "in", "the", "end"] for a in "abcdef" for b in "uvwxyz"]
    pairs = [(words, [words[1].upper(), words[0].upper(), *words[2:]]) for words in sources]
    assert learn_lexicon(pairs) == {word: word.upper() for word in "abcdefuvwxyz"}


def test_too_little_text_and_a_used_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="9 pairs to train on"):
        train(tmp_path, toy.corrections("du", 0, 10))
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine").touch()
    with pytest.raises(InputError, match="exists already"):
        train(tmp_path, toy.corrections("du"))
