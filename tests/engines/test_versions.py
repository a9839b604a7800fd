"""Outside engines as versions: learning how to use the feedback, verdicts, and local versions beside them."""

import re

import pytest
import stand_in
import toy

from backtalk import BacktalkError, InputError, Project

NEW = toy.pairs("du")[200]
DU = toy.corrections("du", 0, 150)


def only_many_examples_convince(body):
    return stand_in.toy_translation(stand_in.sentence_of(body), "du" if len(body["messages"]) > 12 else "Sie")


def test_learn_finds_how_many_examples_help_says_the_requests_first_and_pays_for_a_verdict_once(
    outside, service, notes
):
    project, announced = outside("openai", *DU), []
    service.always = lambda body: announced.append("No weights" in notes) or only_many_examples_convince(body)
    result = project.learn()
    assert (result.version, result.method, result.verdict, result.promoted) == (1, "prompting", "better", True)
    estimate = int(re.search(r"about (\d+) requests", " ".join(notes.notes))[1])
    assert (all(announced), 0.5 * estimate < len(service.bodies) <= estimate) == (True, True)
    assert not list(result.report.parent.glob("*.safetensors"))
    report = result.report.read_text()
    assert re.findall(r'(examples = \d)</code> <span class="soft">version (\d)', report) == [
        ("examples = 4", "0"),
        ("examples = 8", "1"),
    ]
    assert ("<ins>du" in report, "flatters" in report, "Forgetting" in report) == (True, False, False)
    assert re.search(r"answers of version 1 \(small\) were fetched (at|between) 20\d\d", report)

    sent = len(service.bodies)
    assert (project.judge(1).verdict, len(service.bodies)) == ("better", sent)
    assert (project.translate([NEW[0]]), project.status().damage) == ([NEW[1]], [])
    project.erase(containing=DU[0]["source"])
    assert "erased" not in project.status().next_step

    with stand_in.running() as moved:
        settings = project.path / "backtalk.toml"
        settings.write_text(settings.read_text().replace(service.url, moved.url))
        Project.open(project.path).translate([NEW[0]])
        assert len(moved.bodies[0]["messages"]) == 18


@pytest.mark.parametrize("is_promoted", [True, False])
def test_learn_makes_no_version_until_the_feedback_changes(outside, service, jsonl, is_promoted):
    project, service.always = outside("openai", *DU), only_many_examples_convince if is_promoted else None
    assert project.learn().promoted == is_promoted
    sent, again = len(service.bodies), project.learn()
    assert (again.version, again.nothing_new, len(service.bodies)) == (1, True, sent)
    project.import_files(jsonl("more.jsonl", toy.corrections("du", 150, 170)))
    assert (project.learn().version, "no version has seen" in project.status().next_step) == (2, False)


def test_no_blind_comparison_is_offered_for_versions_that_it_cannot_tell_apart(outside, service, serve, jsonl):
    project = outside("openai", *DU)
    result, sent = project.learn(), len(service.bodies)
    assert (result.verdict, "campaign create" in str(result.reasons)) == ("inconclusive", False)
    lines = jsonl("lines.jsonl", toy.corrections("du", 200, 210))
    with pytest.raises(InputError, match="differ only in the feedback"):
        project.campaigns.create("c", lines, mode="ab", version=1, against=0, annotators=["anna"])
    assert len(service.bodies) == sent

    other = project.engine.add("openai", url=service.url, model="large").version
    assert "campaign create" in str(project.judge(other).reasons)
    pages = [serve(project).get(f"/dashboard/versions/{number}/verdict").text for number in (1, other)]
    assert ["A blind comparison" in page for page in pages] == [False, True]


def test_an_added_engine_that_is_worse_is_no_reason_to_doubt_the_feedback(outside, service):
    project = outside("openai", *DU)
    result = project.judge(project.engine.add("deepl", url=service.url).version)
    assert (result.verdict, "audit" in str(result.reasons)) == ("worse", False)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("campaign create c lines.jsonl --annotator anna --mode online", "has no weights"),
        ("campaign create c lines.jsonl --annotator anna --mode regulated", "has no weights"),
        ("campaign create c lines.jsonl --annotator anna --mode ab", "--against"),
        ("marker train", "local model as version 0"),
        ("learn --set samples=8", "has no weights"),
        ("learn --reward chrf", "has no weights"),
        ("learn --set examples=8", "not a known name"),
    ],
)
def test_what_needs_weights_is_refused_before_anything_is_paid_for(outside, service, run, jsonl, command, words):
    jsonl("lines.jsonl", toy.corrections("du", 200, 210))
    assert words in run(f"{command} -C {outside('openai', *DU[:5]).path}", status=2).err
    assert service.bodies == []


@pytest.mark.parametrize(("rated", "is_tried"), [(5, False), (60, True)])
def test_learn_goes_on_without_an_estimator_that_cannot_be_trained(outside, notes, monkeypatch, rated, is_tried):
    def offline(model):
        raise BacktalkError("The model is not downloaded yet.")

    monkeypatch.setattr("backtalk.workflows.learn.estimator_fitting.find_revision", offline)
    rows = [{"source": s, "translation": t, "rating": 1 + at % 5} for at, (s, t) in enumerate(toy.pairs("Sie")[:rated])]
    assert outside("openai", *rows).learn().version == 1
    assert ("estimator" in notes, "not downloaded" in notes) == (is_tried, is_tried)


def test_no_held_out_line_is_in_a_prompt_that_is_judged(outside, service):
    marked = [{"source": s, "translation": t, "errors": [{"start": 0, "end": 3}]} for s, t in toy.pairs("Sie")[:150]]
    liked = [{"source": source, "translation": text, "rating": 5} for source, text in toy.pairs("du")[:19]]
    outside("openai", *DU, *marked, *liked).learn()
    assert any("marked as wrong" in str(body) for body in service.bodies)
    assert all(str(body).count(stand_in.sentence_of(body)) == 1 for body in service.bodies)


@pytest.mark.parametrize(
    ("engine", "chosen"), [("deepl", "formality = prefer_less"), ("libretranslate", "samples = 4")]
)
def test_learn_tries_what_an_engine_without_prompts_offers(outside, engine, chosen):
    project = outside(engine, *DU)
    result = project.learn()
    assert (result.promoted, chosen in result.report.read_text()) == (True, True)
    assert project.translate([NEW[0]]) == [NEW[1]]


def test_from_stars_alone_learn_makes_a_version_that_chooses_by_the_estimator(outside, service, encoder):
    stars = {"du": 5, "Sie": 1}
    rows = [{"source": s, "translation": t, "rating": n} for you, n in stars.items() for s, t in toy.pairs(you)[:150]]
    project = outside("openai", *rows, toml=f'[reward]\nencoder = "{encoder}"\nepochs = 20')
    result = project.learn()
    assert (result.verdict, [each.method for each in result.lessons]) == ("inconclusive", ["prompting", "estimator"])
    pairs = toy.pairs("du")[200:210]
    assert project.translate([source for source, _ in pairs], version=1) == [text for _, text in pairs]
    for _ in range(2):
        project.train_reward()
    assert project.prune(keep=1).estimators == [2]


def test_learn_says_when_there_is_nothing_to_try_and_a_failure_leaves_no_version(outside, service):
    with pytest.raises(InputError, match="no other way"):
        outside("deepl", *DU[:5], name="few").learn()
    with pytest.raises(InputError, match="no feedback"):
        outside(name="empty").learn()
    project, service.always = outside("openai", *DU), 500
    with pytest.raises(InputError, match="learn --base"):
        project.learn(method="dpo")
    with pytest.raises(BacktalkError, match="status 500"):
        project.learn()
    assert len(project.versions()) == 1


def test_a_local_model_learns_from_the_same_feedback_and_is_judged_against_the_service(outside, formal_model):
    project = outside("deepl", *DU, toml="[learn]\nlearning_rate = 0.004\nepochs = 3\n")
    result = project.learn(base=str(formal_model))
    assert (result.against, result.promoted, "version 0 (deepl) were fetched" in " ".join(result.notes)) == (
        0,
        True,
        True,
    )
    project.learn(seed=1, settings={"epochs": 1})
    assert [each.engine for each in project.versions()] == ["deepl", "local", "local"]


def test_an_added_engine_is_judged_and_compared_blindly_with_a_local_version(shop, service, run, jsonl):
    options = ["--engine", "openai", "--url", service.url, "--model", "small", "--style", "Say du.", "--json"]
    assert run(["engine", "add", "-C", str(shop.path), *options]).json()["version"] == 1
    assert (service.bodies, "small (openai)" in run(["versions", "-C", str(shop.path)]).out) == ([], True)
    lines = jsonl("lines.jsonl", toy.corrections("du", 200, 210))
    assert shop.campaigns.create("c", lines, mode="ab", version=1, against=0, annotators=["anna"], repeat=0).tasks == 10
    result = shop.judge(1)
    assert (result.verdict, round(result.alone["chrF"].value)) == ("better", 100)
    assert "requests (0 failed)" in run(["status", "-C", str(shop.path)]).out
    assert shop.learn().method == "prompting"


def test_a_second_backtalk_is_an_engine(shop, new_project, formal_model, serve, service, outside):
    url = serve(new_project(formal_model, name="vendor")).url
    project = outside("libretranslate", {"source": "You see the car.", "correction": "Schau, ein Auto."}, url=url)
    translated = project.translate(["You see the car.", "You buy the old car."])
    assert translated == ["Schau, ein Auto.", "Sie kaufen das alte Auto."]

    shop.learn()
    result = shop.judge(shop.engine.add("libretranslate", url=url).version)
    assert (result.version, result.against, result.verdict) == (2, 1, "worse")


@pytest.mark.pretrained
def test_a_term_reaches_a_second_backtalk_at_once(new_project, serve, outside):
    project = outside("libretranslate", url=serve(new_project("google-t5/t5-small", name="vendor")).url)
    line = "Your bike is ready."
    assert "Velo" not in project.translate([line])[0]
    project.glossary.add("bike", "Velo")
    assert "Velo" in project.translate([line])[0]


def test_a_verdict_does_not_ask_again_where_the_model_chatted_but_translating_does(learned_shop, service):
    shop = learned_shop
    shop.engine.add("openai", url=service.url, model="small")
    service.always = "Sure! Here is the translation: Auto."
    first = shop.judge(2)
    sent, line = len(service.bodies), stand_in.sentence_of(service.bodies[0])
    service.always = None
    assert (shop.judge(2).alone["chrF"].value, len(service.bodies)) == (first.alone["chrF"].value, sent)
    assert shop.translate([line], version=2) == [stand_in.toy_translation(line)]
