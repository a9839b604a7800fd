import gzip
import json
import subprocess
import sys

import pytest
import toy

from backtalk import InputError, rerank, train_reranker


def right(path, weights, references):
    texts = rerank(path, weights=weights)
    return sum(map(str.__eq__, texts, references.read_text().splitlines())) / len(texts)


@pytest.fixture
def train(tmp_path, notes):
    def train(path, settings=(), **options):
        settings = {"epochs": 60, **dict(settings)}
        return train_reranker(path, out=tmp_path / "weights.json", settings=settings, progress=notes, **options)

    return train


@pytest.mark.parametrize(
    "method",
    [
        "er",
        "pr",
        "pr preference=continuous",
        "ce",
        "szo",
        "dpm",
        "dc",
        "full",
        "er optimiser=sgd",
        "er optimiser=adadelta",
        "er shards=2",
    ],
)
def test_each_method_finds_the_telling_feature_whatever_its_scale(market, train, method):
    (lists, references), (name, *changes) = market("train", 0), method.split()
    result = train(lists, (change.split("=") for change in changes), references=references, method=name)
    test, wanted = market("test", 1)
    assert result.tuned.before < 60 < 85 < result.tuned.after
    assert right(test, result.path, wanted) > 3 / 8  # Chance is one in eight.
    assert result.convergence.variance > 0


def test_the_seed_decides_and_a_dev_set_that_disagrees_keeps_the_start(market, train, save, notes):
    lists, references = market("train", 0)
    first, again, other = (train(lists, references=references, seed=seed).path.read_text() for seed in (1, 1, 2))
    assert first == again != other
    firsts = save("firsts.txt", *(line.split(" ||| ")[1] for line in lists.read_text().splitlines()[::8]))
    result = train(lists, references=references, dev=lists, dev_references=firsts)
    assert (result.chosen_update, result.held_out.after) == (0, pytest.approx(100))
    assert result.updates < 60 * 30
    assert "No round beat" in notes


@pytest.mark.parametrize(("kind", "method"), [("rating", "dc"), ("preference", "pr"), ("correction", "full")])
def test_real_records_are_learned_by_the_method_that_suits_them(market, train, jsonl, notes, kind, method):
    lists, references = market("train", 0)
    texts, wanted = [line.split(" ||| ")[1] for line in lists.read_text().splitlines()], references.read_text()
    fields = {
        "rating": lambda at: {"rating": 8 - texts[at].count("bad"), "scale": [0, 8]},
        "preference": lambda at: {
            "other": texts[at + 1],
            "preferred": "other" if texts[at].count("bad") > texts[at + 1].count("bad") else "translation",
        },
        "correction": lambda at: {"correction": wanted.splitlines()[at // 8]},
    }[kind]
    rows = [{"source": f"s{at // 8}", "translation": texts[at].upper(), **fields(at)} for at in range(0, 240, 2)]
    stray = {"source": "x", "translation": "y", "rating": 1, "scale": [0, 8]}
    result = train(lists, feedback=jsonl("log.jsonl", [*rows, stray]))
    assert (result.method, result.simulated) == (method, False)
    assert right(lists, result.path, references) > 0.5
    assert "1 of 121 records match no candidate" in notes
    with pytest.raises(InputError, match="`er` needs corrections"):
        train(lists, feedback=jsonl("log.jsonl", [stray]), method="er")


@pytest.mark.parametrize("layout", ["list", "by engine", "flat"])
def test_bare_candidates_are_told_apart_by_their_engine(train, jsonl, layout):
    def lines(start, stop):
        for (source, formal), (_, informal) in zip(
            toy.pairs("Sie", start, stop), toy.pairs("du", start, stop), strict=True
        ):
            both = [{"engine": "a", "text": formal}, {"engine": "b", "text": informal}]
            if layout == "flat":
                yield from ({"source": source, "system": each["engine"], "translation": each["text"]} for each in both)
            else:
                yield {"source": source, "candidates": both if layout == "list" else {"a": formal, "b": informal}}

    references = jsonl("wanted.jsonl", toy.corrections("du")[::-1])
    result = train(jsonl("train.jsonl", lines(0, 20)), {"sparse": False}, references=references)
    assert json.loads(result.path.read_text())["weights"]["engine=b"] > 0
    assert rerank(jsonl("test.jsonl", lines(20, 30)), weights=result.path) == [t for _, t in toy.pairs("du", 20, 30)]


def test_a_projects_model_can_be_a_feature(train, jsonl, new_project, formal_model):
    pairs = toy.pairs("Sie", 0, 12)
    rows = [{"source": source, "candidates": [pairs[at - 1][1], "", text]} for at, (source, text) in enumerate(pairs)]
    path, project = jsonl("lists.jsonl", rows), new_project(formal_model).path
    references = jsonl("wanted.jsonl", toy.corrections("Sie"))
    result = train(path, {"version": 0, "sparse": False}, references=references, project=project, method="full")
    assert rerank(path, weights=result.path, project=project) == [text for _, text in pairs]


def test_bandits_learn_on_the_forests_of_a_grammar(train, save):
    nouns = toy.THINGS.items()
    rules = [f"[X] ||| {de} ||| {en} ||| 1" for en, de in nouns] + [
        "[X] ||| das ||| that ||| 1",
        "[X] ||| das ||| the ||| 1.2",
    ]
    grammar, sentences = save("rules", *rules), save("in", *(f"das {de} ist da" for _, de in nouns))
    wanted = [f"the {en} ist da" for en, _ in nouns]
    for method in ("er", "pr", "szo", "dc", "full"):
        result = train(sentences, {"sharpness": 1}, grammar=grammar, references=save("out", *wanted), method=method)
        assert result.tuned.before < 50
        assert rerank(sentences, weights=result.path, grammar=grammar) == wanted


def test_a_mismatch_of_casing_is_pointed_out(market, train, save, notes):
    lists, references = market("train", 0)
    result = train(lists, references=save("cased.txt", references.read_text().upper()))
    assert "the candidates are in lower case" in notes
    assert result.tuned.after > 85


@pytest.mark.parametrize(
    "features", ["LM0= {} TM0= 1 2 w_a= 1", "LM0: {} TM0: 1 2", "LM0={} Glue=2"], ids=["moses", "old moses", "cdec"]
)
def test_each_decoders_lists_and_weights_are_read(save, tmp_path, features):
    text = "".join(f"{id} ||| t{at} ||| {features.format(at)} ||| 0\r\n" for id in (0, 1) for at in (1, 3, 2))
    (path := tmp_path / "lists.gz").write_bytes(gzip.compress(text.encode()))
    assert rerank(path, weights=save("weights", "# tuned", "LM0 0.5", "TM0= 1 1")) == ["t3", "t3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 ||| b ||| lm: 1 2 ||| 0", "line 3: list 2 follows list 0"),
        ("1 ||| b ||| lm: 1 2 ||| 0", "has 2 sentences, but .* has 1 references. Sentence 2 has none"),
        ("0 ||| b ||| lm: 1 ||| 0", "line 3: has 1 values for `lm`, where the first line has 2"),
        ("0 ||| b ||| lm: 1 x ||| 0", "line 3: the feature `lm` must be a number"),
        ("0 ||| b ||| lm: 1 nan ||| 0", "line 3: the feature `lm` must be a number"),
        ("0 ||| b ||| lm: 1 2 tm: ||| 0", "line 3: the feature `tm` has no value"),
        ("b", "line 3: must be `id"),
    ],
)
def test_a_bad_list_is_refused_with_its_place(train, save, tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        train(save("lists", *["0 ||| a ||| lm: 1 2 ||| 0"] * 2, line), references=save("wanted", "a"))
    assert not (tmp_path / "weights.json").exists()


def test_the_commands_need_neither_a_project_nor_torch(market, tmp_path):
    (lists, references), weights = market("train", 0), tmp_path / "weights"
    program = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); import backtalk.cli.main as m"
    )
    program += "; m.main()"

    def run(*arguments):
        command = [sys.executable, "-c", program, "rerank", *map(str, arguments)]
        *output, torch = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout.splitlines()
        assert torch == "False"
        return output

    printed = run("train", lists, "--references", references, "--method", "pr", "--out", weights, "--set", "epochs=20")
    assert "600 simulated judgements" in printed[0]
    assert run("apply", lists, "--weights", weights) == rerank(lists, weights=weights)


def test_pr_gains_on_real_lists(public_data, tmp_path):
    lists, references = public_data / "nbest" / "nbest.out", public_data / "nbest" / "reference.txt"
    gain = train_reranker(lists, references=references, method="pr", out=tmp_path / "weights").tuned
    assert gain.after > gain.before + 0.5
