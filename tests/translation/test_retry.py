"""After bad feedback a line gets another translation, and the best-rated one stays."""

import random
import subprocess
import sys

import pytest
import services
import toy

from backtalk import Project
from backtalk.translation.engine import Objections

SOURCE, USUAL = "Your bike is ready.", "Ihr Rad ist fertig."


@pytest.fixture
def project(new_project, tmp_path, monkeypatch):
    return services.synonyms_project(new_project, tmp_path, monkeypatch)


@pytest.fixture
def say(project, jsonl):
    """Import feedback on a translation, by default on the one that is shown now. Return the next that is shown."""

    def add(translation=None, source=SOURCE, times=1, **fields):
        row = {"source": source, "translation": translation or project.translate([source])[0], "system": "version 0"}
        ids = range(count := project.status().records + project.status().retracted, count + times)
        project.import_files(jsonl("said.jsonl", [row | {"id": str(id)} | fields for id in ids]))
        return project.translate([source])[0]

    return add


@pytest.fixture
def searches(monkeypatch):
    asked, real = [], services.Synonyms.alternatives
    monkeypatch.setattr(services.Synonyms, "alternatives", lambda *given: asked.append(given[3]) or real(*given))
    return asked


def mark(text, word):
    return [{"start": text.index(word), "end": text.index(word) + len(word)}]


def with_setting(project, setting):
    with (project.path / "backtalk.toml").open("a") as file:
        file.write(f'[serve]\nretry = "{setting}"\n')
    return Project.open(project.path)


@pytest.mark.parametrize("bad", [{"rating": 1}, {"rating": "down"}, {"other": "Ein Rad.", "preferred": "other"}])
def test_a_rejected_translation_gives_way_and_the_best_rated_one_stays(either_database, project, say, bad):
    second = say(**bad)
    third = say(rating=2)
    assert len({USUAL, second, third}) == 3
    assert [say(rating=5) for _ in range(8)] == [third] * 8
    assert Project.open(project.path).translate([SOURCE]) == [third]


def test_the_model_alone_is_translated_and_evaluated_without_retry(project, say, jsonl):
    assert say(rating=1) != USUAL
    assert project.translate([SOURCE], memory=False) == project.translate([SOURCE], version=0) == [USUAL]
    references = jsonl("test.jsonl", [{"source": SOURCE, "reference": USUAL}])
    assert project.evaluate(references, metrics=["TER"]).scores["TER"].value == 0
    assert with_setting(project, "off").translate([SOURCE]) == [USUAL]


def test_marked_words_are_avoided_and_the_engine_is_told_the_objections(say, searches):
    second = say(errors=mark(USUAL, "Ihr"))
    third = say(errors=mark(second, last := second.split()[-1][:-1]))
    assert second.startswith("Dein")
    assert third.startswith("Dein")
    assert last not in third
    assert searches[:2] == [Objections((USUAL,)), Objections((USUAL,), ("Ihr",))]


def test_nothing_is_searched_for_lines_without_a_complaint(say, searches):
    assert say(rating=4) == say(rating=5) == say(errors=[]) == say(rating="up") == USUAL
    assert say("Ein Fahrrad.", rating=1, system="another vendor") == USUAL
    assert say(source="Your bike is ready. " * 30, rating=1).count(USUAL) == 30
    assert searches == []


def test_candidates_are_the_models_own_and_pass_the_checks_and_the_glossary(project, say):
    source = "Your bike 4711 is ready."
    project.glossary.add("bike", "Fahrrad")
    say("Kaufen Sie bei uns: Fahrrad 4711.", source, rating=5)
    shown = {say(source=source, rating=1) for _ in range(10)}
    assert len(shown) > 2
    assert all("Fahrrad 4711 ist" in text for text in shown)


def test_a_correction_stays_whatever_its_ratings(say):
    say(rating=1)
    assert say(correction="Das Rad wartet.") == say(rating=1) == "Das Rad wartet."


def test_retracting_or_erasing_the_feedback_undoes_the_retry(project, say):
    second = say(rating=1, id="a")
    project.retract(id="a")
    assert project.translate([SOURCE]) == [USUAL]
    project.retract(id="a", undo=True)
    assert project.translate([SOURCE]) == [second] != [USUAL]
    project.erase(id="a")
    assert project.translate([SOURCE]) == [USUAL]


def test_one_bad_rating_does_not_unseat_a_proven_translation(say):
    say(rating=5, times=6)
    assert say(rating=1) == USUAL


def test_a_winner_outlasts_any_number_of_ratings(project, say):
    winner = say(errors=mark(USUAL, "Ihr") + mark(USUAL, "Rad") + mark(USUAL, "fertig"))
    assert say(rating=5, times=400) == winner == "Dein Fahrrad ist bereit."
    assert Project.open(project.path).translate([SOURCE]) == [winner]


def test_visitors_count_only_if_allowed_and_each_has_one_vote(project, say):
    visitor = {"origin": "anonymous", "moderation": "exempt"}
    assert say(rating=1, rater="first", **visitor) == USUAL
    allowed = with_setting(project, "all")
    [second] = allowed.translate([SOURCE])
    assert second != USUAL
    for name in "abcd":
        say(second, rating=5, rater=name, **visitor)
    say(second, rating=1, rater="loud", times=50, **visitor)
    say(USUAL, rating=5, rater="loud", times=50, **visitor)
    for name in "efghijkl":
        say(second, rating=1, rater=name, origin="anonymous", correction="Nicht geprüft.")
    assert allowed.translate([SOURCE]) == [second]


def test_noisy_ratings_lead_to_better_words(say):
    best, rng, shown = {"Dein", "Fahrrad", "bereit."}, random.Random(0), [USUAL]
    for _ in range(30):
        stars = 1.5 + len(best & set(shown[-1].split())) + rng.gauss(0, 0.7)
        shown.append(say(shown[-1], rating=min(5, max(1, round(stars)))))
    assert sum(len(best & set(text.split())) for text in shown[-10:]) >= 20


def test_a_clear_winner_guides_similar_lines_but_yields_to_a_correction(project, say, monkeypatch):
    def copy(self, sentences, examples, *_):
        return [(max(each, key=lambda old: old.similarity).translation[:-1] + " now.", True) for each in examples]

    monkeypatch.setattr(services.Synonyms, "search_with_examples", copy)
    similar, other = "Your bike is ready now.", "Your order has left."
    say(rating=5, source="Your bike is ready today.")
    second = say(rating=1)
    assert project.translate_lines([similar])[0].match is None
    say(rating=5, id="won")
    guided, unguided, own = project.translate_lines([similar, other, SOURCE])
    assert (guided.translation, guided.match.kind, guided.match.record) == (f"{second[:-1]} now.", "near", "won")
    assert (unguided.match, own.match, own.translation) == (None, None, second)
    assert project.translate([similar], memory=False) == ["Ihr Rad ist fertig now."]
    assert say(source=similar, rating=5, id="liked") == guided.translation
    project.retract(id="liked")
    project.retract(id="won")
    assert project.translate_lines([similar])[0].match is None
    project.retract(id="won", undo=True)
    say(correction="Das Rad wartet.")
    assert project.translate([similar]) == ["Das Rad wartet now."]


def test_a_real_model_avoids_marked_words_and_follows_winners_on_torch_only_once_there_are_some(
    new_project, wavering_model, jsonl
):
    formal, informal = toy.pairs("Sie")[150:], dict(toy.pairs("du"))
    project = new_project(wavering_model)
    usual = dict(zip(informal, project.translate(list(informal)), strict=True))
    lines = [{"source": s, "translation": t, "system": "version 0"} for s, t in formal if usual[s] == t]
    judged, new = lines[:40], [each["source"] for each in lines[40:]]
    project.import_files(jsonl("marks.jsonl", [each | {"errors": [{"start": 0, "end": 3}]} for each in judged]))
    code = "import sys, backtalk; print(backtalk.Project.open(sys.argv[1]).translate(sys.argv[2:])[0])\n"
    command = [
        sys.executable,
        "-c",
        code + "assert 'torch' not in sys.modules",
        project.path,
        judged[0]["source"],
        *new,
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    retried = project.translate([each["source"] for each in judged])
    assert printed.strip() == retried[0]
    assert not any(text.startswith("Sie ") for text in retried)
    assert sum(text.startswith("du ") for text in retried) > len(retried) / 2
    liked = [each | {"translation": text, "rating": 5} for each, text in zip(judged, retried, strict=True)]
    project.import_files(jsonl("liked.jsonl", liked))
    assert any(text.startswith("du ") for text in project.translate(new))
