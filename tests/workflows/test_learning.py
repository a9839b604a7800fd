import json
import shutil

import pytest
import toy
from huggingface_hub import ModelCard

from backtalk import BacktalkError, InputError, Project

ONE_EPOCH = {"epochs": 1}
UNSEEN = toy.pairs("du", 200, 220)
SOURCES = [source for source, _ in UNSEEN]


def manifest(result):
    return json.loads((result.report.parent / "manifest.json").read_text())


def informal_share(project, **options):
    return sum(text.startswith("du ") for text in project.translate(SOURCES, **options)) / len(SOURCES)


def test_corrections_alone_give_a_judged_and_promoted_house_style(shop, learned_shop, first_run):
    assert informal_share(shop, memory=False) == 0
    shop, result = learned_shop, first_run.result
    assert (result.version, result.verdict, result.promoted, result.judged) == (1, "better", True, 30)
    assert (informal_share(shop), informal_share(shop, beam=3), informal_share(shop, version=0)) == (1, 1, 0)
    assert "by mle, because" in first_run.notes
    use = manifest(result)["feedback"]
    learned, held_out = ({n for a, b in use[name] for n in range(a, b + 1)} for name in ("learned", "held_out"))
    assert (len(learned), len(held_out), learned | held_out) == (120, 30, set(range(1, 151)))
    assert [(v.version, v.current, v.verdict) for v in shop.versions()] == [(0, False, None), (1, True, "better")]


def test_the_same_seed_gives_the_same_weights_and_an_inconclusive_verdict(learned_shop, first_run):
    first, again, other = first_run.result, learned_shop.learn(seed=0), learned_shop.learn(seed=1)
    weights = [(result.report.parent / "model.safetensors").read_bytes() for result in (first, again, other)]
    assert weights[0] == weights[1] != weights[2]
    assert (again.verdict, again.promoted, again.against, again.scores["chrF"].against.p) == (
        "inconclusive",
        False,
        1,
        1,
    )


def weak_feedback(kind):
    """Both styles were shown for each source, and users liked "du"."""
    for (source, formal), (_, informal) in zip(toy.pairs("Sie", 0, 90), toy.pairs("du", 0, 90), strict=True):
        good, bad = ({"source": source, "translation": text} for text in (informal, formal))
        yield from {
            "rating": [good | {"rating": 5}, bad | {"rating": 2}],
            "marking": [good | {"errors": []}, bad | {"errors": [{"start": 0, "end": formal.index(" das")}]}],
            "preference": [bad | {"other": informal, "preferred": "other"}],
            "query": [good | {"query": "du"}, bad | {"query": "du"}],
        }[kind]


@pytest.mark.parametrize(
    ("kind", "method"),
    [(kind, "auto") for kind in ("rating", "marking", "preference", "query")] + [("marking", "markings")],
)
def test_weak_feedback_alone_changes_the_style(new_project, formal_model, jsonl, kind, method):
    project = new_project(formal_model, *weak_feedback(kind))
    result = project.learn(method=method, dev=jsonl("dev.jsonl", toy.corrections("du", 100, 140)))
    assert (result.verdict, informal_share(project)) == ("better", 1)


def test_stars_alone_promote_nothing_until_references_arrive(new_project, formal_model, jsonl, notes):
    project = new_project(formal_model, *weak_feedback("rating"))
    notes.on_step = lambda share: "No verdict can be `better`" in notes or pytest.fail("not said before training")
    assert (project.learn().verdict, project.status().current) == ("inconclusive", 0)
    assert "judge 1" in project.status().next_step
    assert project.judge(1, dev=jsonl("dev.jsonl", toy.corrections("du", 100, 140))).promoted
    again = project.judge(1)
    assert (again.verdict, again.promoted, again.against, again.judged) == ("better", False, 0, 40)


def test_the_keep_set_shows_overfitting_and_blocks_promotion(new_project, formal_model, jsonl):
    project = new_project(formal_model, *toy.corrections("du", 0, 50))
    dev, keep = (
        jsonl("dev.jsonl", toy.corrections("du", 100, 140)),
        jsonl("keep.jsonl", toy.corrections("Sie", 150, 200)),
    )
    result = project.learn(dev=dev, keep=keep, settings={"epochs": 10})
    assert result.scores["chrF"].against.difference > 5
    assert result.keep["BLEU"].against.difference < -1
    assert (result.verdict, result.promoted) == ("worse", False)
    assert project.judge(1).verdict == "worse"


def test_dev_sources_are_kept_out_of_training(shop, jsonl):
    result = shop.learn(dev=jsonl("dev.jsonl", toy.corrections("du", 100, 150)), settings=ONE_EPOCH)
    assert manifest(result)["feedback"]["learned"] == [[1, 100]]


def test_junk_stays_in_the_store_and_out_of_training_and_text_stays_text(new_project, formal_model):
    source = "Where is the <script>alert(1)</script> parcel that I ordered last week?"
    junk = ["aaaaaa", source, "Où est le colis que j'ai commandé la semaine dernière ?"]
    rows = [{"source": source, "correction": text} for text in junk] + [{"source": "the oil", "correction": "das Öl"}]
    project = new_project(formal_model, *rows, *toy.corrections("du", 0, 3))
    result = project.learn()
    assert result.set_aside == {"repeats itself": 1, "is a copy of the source": 1, "is in the wrong language": 1}
    assert (result.verdict, result.unwritable, project.status().records) == ("inconclusive", {"Ö": 1}, 7)
    page = result.report.read_text(encoding="utf-8")
    assert all(words in page for words in ("&lt;script&gt;", "<bdi>Ö</bdi>", "is in the wrong language"))
    assert "<script" not in page


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "no feedback to learn from"),
        ([{"source": s, "translation": t, "rating": 5} for s, t in UNSEEN], {}, "all ratings are equal"),
        (toy.corrections("du", 0, 3), {"method": "markings"}, "has only correction"),
        (toy.corrections("du", 0, 3), {"from_version": 4}, "no version 4"),
        (toy.corrections("du", 0, 3), {"minutes": 0}, "`minutes`"),
        (toy.corrections("du", 0, 3), {"settings": {"epoch": 1}}, "`epoch` is not a known name"),
    ],
)
def test_what_is_missing_is_stated(new_project, formal_model, rows, options, message):
    project = new_project(formal_model, *rows)
    with pytest.raises(InputError, match=message):
        project.learn(**options)
    assert len(project.versions()) == 1


def test_three_records_by_one_rater_get_a_plain_statement(new_project, formal_model, notes):
    result = new_project(formal_model, *toy.corrections("du", 0, 3, rater="a")).learn()
    assert (result.verdict, "one rater" in notes) == ("inconclusive", True)
    assert "at least 30 more" in result.reasons[-1]
    assert "nan" not in result.report.read_text(encoding="utf-8").lower().replace("tabular-nums", "")


def test_a_loss_that_is_not_finite_stops_the_run_and_saves_nothing(shop):
    with pytest.raises(BacktalkError, match="Lower `learning_rate`"):
        shop.learn(settings={"learning_rate": 1e30, "checkpoint_seconds": 0})
    assert (len(shop.versions()), list(shop.path.glob("run/*.pt"))) == (1, [])


def test_minutes_cut_training_to_a_sample(shop, notes, monkeypatch):
    steps = []
    notes.on_step = steps.append
    monkeypatch.setattr("time.monotonic", lambda: 10.0 * len(steps))
    result = shop.learn(minutes=1)
    assert (manifest(result)["curve"]["steps"], steps[-1]) == (6, 1)
    assert 0 < result.lessons[0].learned < 120
    assert result.lessons[0].learned + sum(result.set_aside.values()) == 120


def test_rollback_goes_back_in_order_and_pauses_promotion(learned_shop):
    shop = learned_shop
    shop.promote(shop.learn(from_version=1, settings=ONE_EPOCH).version)
    assert shop.versions()[2].parent == 1
    assert [shop.rollback().current, shop.rollback().current] == [1, 0]
    with pytest.raises(InputError, match="nothing to roll back"):
        shop.rollback()
    paused = shop.judge(1)
    assert (paused.verdict, paused.promoted, shop.status().current) == ("better", False, 0)
    shop.promote(0)
    assert shop.judge(1).promoted


def test_later_attempts_on_the_same_data_face_a_stricter_p(shop):
    shop.learn(settings=ONE_EPOCH | {"learning_rate": 1e-9})
    assert "p is below 0.0083" in " ".join(shop.learn(settings=ONE_EPOCH).reasons)


@pytest.mark.parametrize("family", ["marian", "m2m100", "nllb", "mbart", "mbart50", "llama"])
def test_every_family_learns_as_another_base(shop, tiny_folder, family):
    # With its random embeddings frozen, the tiny NLLB levels off just at the loss that is required here.
    settings = {"epochs": 5, "train_embeddings": True} if family == "nllb" else {"epochs": 3}
    result = shop.learn(base=str(tiny_folder(family)), settings=settings)
    losses = list(manifest(result)["curve"]["losses"].values())
    assert losses[-1] < 0.8 * losses[0]
    assert (result.verdict, shop.versions()[1].parent) == ("worse", None)
    assert shop.translate(SOURCES[:1], version=1) != shop.translate(SOURCES[:1])


def test_version_zero_is_pinned(new_project, formal_model, tiny_folder, tmp_path):
    model = shutil.copytree(formal_model, tmp_path / "model")
    project = new_project(model)
    pinned = project.translate(["car"])
    shutil.copy(tiny_folder("t5") / "model.safetensors", model)
    assert Project.open(project.path).translate(["car"]) == pinned
    shutil.rmtree(project.path / "cache")
    with pytest.raises(InputError, match="have changed"):
        Project.open(project.path).translate(["car"])
    settings = project.path / "backtalk.toml"
    settings.write_text(settings.read_text().replace('"de"', '"fr"'))
    with pytest.raises(InputError, match=r"`target_language`.*was de"):
        Project.open(project.path).translate(["car"])


def test_evaluate_compares_versions_and_warns_of_sources_that_were_trained_on(learned_shop, jsonl, notes):
    result = learned_shop.evaluate(jsonl("test.jsonl", toy.corrections("du", 140, 200)), against=0)
    assert list(result.scores) == ["BLEU", "chrF", "TER", "GLEU", "METEOR"]
    assert all((s.against.difference > 0) == s.higher_is_better and s.against.p < 0.01 for s in result.scores.values())
    assert (0 < result.trained_on <= 10, "flatter" in notes) == (True, True)


def test_a_version_has_a_model_card_without_the_users_text(first_run):
    result = first_run.result
    card = ModelCard.load(result.report.with_name("README.md"))
    assert (card.data.language, card.data.pipeline_tag) == (["en", "de"], "translation")
    assert f"| correction | `mle` | {result.lessons[0].learned} |" in card.text
    assert f"| chrF | {result.scores['chrF'].value:.1f} |" in card.text
    assert not any(
        text in card.content for text in (*toy.COLOURS.values(), "You ", str(first_run.folder.parent.parent))
    )


def test_the_curve_begins_with_the_score_of_the_model_that_the_run_started_from(shop, formal_model, jsonl):
    dev = jsonl("dev.jsonl", toy.corrections("du", 150, 230))
    starts = [{"dev": dev}, {"from_version": 1}, {"base": str(formal_model)}]
    runs = [shop.learn(**start, settings=ONE_EPOCH) for start in starts]
    first, onward, other_base = (manifest(result)["curve"]["scores"] for result in runs)
    assert (len(first), next(iter(first))) == (3, "0")
    assert 0 < first["0"] == other_base["0"] < onward["0"] - 5
