import csv
import json
import random
from dataclasses import asdict

import krippendorff
import numpy as np
import pytest
import toy
from panels import Crowd
from scipy import stats

from backtalk import InputError, Project

THREE = ("random", "constant", "contrary")


@pytest.fixture
def audit(new_project):
    """Audit some records in a new project. Whatever they are, the result is strict JSON, and the page has no NaN."""
    made = []

    def run(rows, **options):
        rows = [row if isinstance(row, dict) else row.to_dict() for row in rows]
        made.append(new_project("no/model", *rows, name=f"project-{len(made)}"))
        result = made[-1].audit(**options)
        json.dumps(asdict(result) | {"report": ""}, allow_nan=False)
        assert not {"nan", "None", "inf"} & set(
            result.report.read_text("utf-8").replace("<", " ").replace(">", " ").split()
        )
        return result

    return run


def rated(item, rating, rater=None, **fields):
    return {"source": f"Item {item}", "translation": "Text", "rating": rating, "rater": rater, **fields}


def test_honest_raters_are_reliable_and_bad_ones_make_it_noisy(audit):
    honest, mixed = audit(Crowd().records(0)), audit(Crowd(faults=THREE).records(0))
    assert (honest.verdict, mixed.verdict) == ("reliable", "noisy")
    assert not any(rater.flagged for rater in honest.raters)
    strict = next(rater for rater in honest.raters if rater.rater == "rater-0").kinds["rating"]
    assert (strict.bias < -0.2, strict.agreement > 0.6) == (True, True)
    readings = honest.kinds["rating"].readings
    assert readings["normalised"].inter_alpha > readings["raw"].inter_alpha
    assert sorted(rater.reason.split(":")[0] for rater in mixed.raters[:3]) == ["Constant", "Contrary", "Random"]
    assert "drop_flagged" in mixed.next_step
    assert mixed.kinds["rating"].unflagged.inter_alpha > 0.6
    curve = next(curve for curve in mixed.kinds["rating"].filters if curve.setting == "min_agreement")
    assert 0.7 <= curve.suggested.kept < 0.9
    lowest = next(each for each in honest.models["ratings"].random if each.group == "rater").lowest
    assert lowest[0][0] == "rater-0"


def test_random_ratings_are_noisy_or_unknown_and_no_filter_is_suggested(audit):
    repeated = audit(Crowd(faults=("random",) * 12).records(0))
    assert (repeated.verdict, "Do not train" in repeated.next_step) == ("noisy", True)
    assert [curve.suggested for curve in repeated.kinds["rating"].filters] == [None, None]
    once = audit(Crowd(per_item=1, faults=("random",) * 12).records(0))
    assert (once.verdict, once.next_step) == ("unknown", "Have two people rate the same 100 translations.")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([], "There is no feedback"),
        ([rated(1, 3)], "No item was judged by two people"),
        ([rated(item, item + 1, rater) for item, rater in ((1, "a"), (1, "b"), (2, "b"))], "Too few items"),
        ([rated(item, 5, rater) for item in range(40) for rater in "ab"], "All judgements are equal"),
        ([rated(item, item % 5 + 1, "a", id=f"{item}{n}") for item in range(40) for n in "ab"], "one rater"),
        (toy.corrections("du", 0, 30), "No record has a shown translation"),
        ([{"source": "a", "translation": "", "errors": [], "correction": "", "query": "?", "seconds": 0}], "No record"),
        ([{"source": "a", "translation": "b", "other": "b", "preferred": "tie", "rater": "r"}], "No record"),
    ],
)
def test_what_cannot_be_known_is_said(audit, rows, words):
    result = audit(rows)
    assert (result.verdict, words in result.reasons[0]) == ("unknown", True)


def test_without_rater_ids_each_record_counts_as_another_persons(audit):
    kind = audit(record.model_copy(update={"rater": None}) for record in Crowd().records(0)).kinds["rating"]
    assert (kind.verdict, kind.intra_alpha, "No record names its rater" in kind.reasons[1]) == ("reliable", None, True)


def test_alphas_take_the_earliest_rating_between_raters_and_all_within(audit):
    rng = np.random.default_rng(0)
    table = np.clip(rng.integers(1, 6, 20) + rng.integers(-1, 2, (3, 4, 20)), 1, 5)
    rows = [
        rated(item, int(value), f"r{rater}", time=f"2026-01-0{day + 1}")
        for (day, rater, item), value in np.ndenumerate(table)
    ]
    kind = audit(rows[::-1]).kinds["rating"]
    assert kind.inter_alpha == pytest.approx(krippendorff.alpha(table[0]))
    assert kind.intra_alpha == pytest.approx(np.mean([krippendorff.alpha(table[:, rater]) for rater in range(4)]))


def test_a_pair_is_one_item_in_either_order_and_position_bias_is_reported(audit):
    def choice(item, rater, turned, preferred):
        texts = ["gut", "mies"][:: -1 if turned else 1]
        return {
            "source": f"S{item}",
            "translation": texts[0],
            "other": texts[1],
            "preferred": preferred,
            "rater": rater,
        }

    sides = [(item, rater, rater == "b") for item in range(40) for rater in "ab"]
    agreeing = audit(choice(*side, "other" if side[2] else "translation") for side in sides).kinds["preference"]
    assert (agreeing.verdict, agreeing.items, agreeing.inter_alpha) == ("reliable", 40, 1)
    assert (agreeing.position.first_share, agreeing.position.pairs_in_both_orders) == (0.5, 40)
    lazy = audit(choice(*side, "translation") for side in sides).kinds["preference"]
    assert (lazy.verdict, "position bias" in lazy.reasons[-1]) == ("noisy", True)
    unseen = audit(choice(item, rater, False, "translation") for item, rater, _ in sides)
    assert (unseen.verdict, "may be a habit" in unseen.reasons[0]) == ("unknown", True)


def test_ratings_are_re_paired_and_systems_compared_across_modes(audit):
    rng, rows = random.Random(0), []
    for item in range(40):
        lead = rng.choice([1, 1, 1, -1])
        for rater, level in (("strict", 2), ("kind", 4)):
            rows += [
                rated(item, level + (lead if system == "new" else 0), rater, translation=system, system=system)
                for system in ("new", "old")
            ]
        choice = {"other": "new", "other_system": "new", "preferred": "other" if rng.random() < 0.5 else "translation"}
        rows += [rated(item, None, "chooser", translation="old", system="old", **choice)]
    result = audit(rows)
    readings = result.kinds["rating"].readings
    assert (readings["re-paired"].inter_alpha, readings["raw"].inter_alpha < 0) == (1, True)
    model = result.models["preference for new over old"]
    assert model.formula == "preference ~ mode + (1 + mode | source) + (1 | rater)"
    rating_lead = np.mean([row["rating"] - 2 for row in rows if (row["rater"], row["system"]) == ("strict", "new")])
    assert sum(effect.estimate for effect in model.fixed) == pytest.approx(rating_lead, abs=1e-6)


def test_markings_and_corrections_are_compared_by_rate_by_word_and_by_effort(audit):
    rng, rows = random.Random(0), []
    for item in range(30):
        shown, wrong = {"source": f"S{item}", "translation": "aa bb cc dd"}, item % 2 + 1
        for rater, start in (("left", 0), ("right", 12 - 3 * wrong)):
            errors = [{"start": start, "end": start + 3 * wrong - 1}, {"start": 0, "end": 11, "severity": "neutral"}]
            rows.append(shown | {"rater": rater, "errors": errors, "seconds": rng.gauss(10, 2), "clicks": wrong})
            text = " ".join(["xx"] * wrong + shown["translation"].split()[wrong:])
            rows.append(shown | {"rater": rater, "correction": text, "seconds": rng.gauss(50, 9), "keystrokes": 11})
    result = audit(rows)
    marking, correction = (result.kinds[kind].readings for kind in ("marking", "correction"))
    assert (marking["correction rate"].inter_alpha, correction["word by word"].inter_alpha) == (1, 1)
    assert marking["word by word"].inter_alpha < 0
    assert asdict(result.correction_rates["marking"]) == {
        "wrong_words": 90,
        "right_words": 150,
        "rate": 0.375,
        "untouched": 0,
    }
    by_measure = {each.measure: each for each in result.comparisons}
    times = [[row["seconds"] for row in rows if field in row] for field in ("errors", "correction")]
    [difference] = by_measure["seconds"].differences
    assert np.log(difference.welch_p) == pytest.approx(np.log(stats.ttest_ind(*times, equal_var=False).pvalue))
    assert by_measure["KSMR"].modes["correction"].mean == 1
    assert result.models["time"].fixed[1].estimate == pytest.approx(np.mean(times[0]) - np.mean(times[1]))


def test_raters_who_agree_only_on_length_or_against_the_experts_are_noisy(audit):
    by_length = [rated(n, 1 + n // 10, rater, translation="x" * (n + 5)) for n in range(50) for rater in "ab"]
    assert "follows the translation's length" in audit(by_length).reasons[0]
    rng = random.Random(0)
    rows = [rated(n, 1 + n % 5, rater) for n in range(100) for rater in "abcdef"]
    rows += [rated(n, rng.randint(1, 5), "linguist") for n in range(100)]
    assert audit(rows).verdict == "reliable"
    checked = audit(rows, experts="linguist")
    assert "does not follow the experts" in checked.reasons[0]
    assert (checked.raters[0].flagged, "drop_flagged" in checked.next_step) == (False, False)
    with pytest.raises(InputError, match="No feedback is by the rater 'nobody'"):
        audit(rows, experts=["nobody"])


def test_feedback_is_held_against_references(audit, jsonl):
    rows = [
        rated(0, stars, source=s, translation=t)
        for style, stars in (("du", 5), ("Sie", 2))
        for s, t in toy.pairs(style, 0, 20)
    ]
    [found] = audit(rows, references=jsonl("references.jsonl", toy.corrections("du", 0, 20))).validity
    assert (found.first, found.items, found.spearman > 0.9) == ("rating", 40, True)


def test_a_reversed_scale_is_noisy_and_so_is_a_lone_rater_who_never_repeats_an_answer(audit, jsonl):
    rows = [
        rated(0, grade, source=s, translation=t)
        for style, grade in (("du", 1), ("Sie", 4))
        for s, t in toy.pairs(style, 0, 20)
    ]
    assert "scale is reversed" in audit(rows, references=jsonl("right.jsonl", toy.corrections("du", 0, 20))).next_step
    rng = random.Random(0)
    assert audit([rated(n % 100, rng.randint(1, 5), "a", id=n) for n in range(200)]).verdict == "noisy"


def test_neither_a_popular_item_nor_searchers_spoil_the_verdict(audit):
    rng = random.Random(0)
    popular = [rated("hit", rng.choice([2, 3, 3, 4]), id=n) for n in range(5000)]
    searches = [
        rated(n % 40, None, translation="a b c", query=" ".join(rng.sample("abcde", 2)), id=f"q{n}") for n in range(120)
    ]
    assert audit([*Crowd().records(0), *popular, *searches]).verdict == "reliable"


def test_users_text_stays_text_in_the_report(audit):
    attack = "<script>`x`</script>"
    rows = [
        r.to_dict() | {"rater": attack + r.rater, "translation": attack, "system": attack + r.source[-1]}
        for r in Crowd(items=30).records(0)
    ]
    page = audit(rows).report.read_text("utf-8")
    assert ("<script" in page, "&lt;script&gt;`x`" in page) == (False, True)


@pytest.mark.parametrize(("mode", "intra", "inter"), [("Marking", 0.522, 0.201), ("Post Edit", 0.820, 0.542)])
def test_table_27(audit, public_data, mode, intra, inter):
    with (public_data / "humanmt" / "agreement.csv").open() as file:
        rows = sorted((row for row in csv.DictReader(file) if row["mode"] == mode), key=lambda row: row["occasion"])
    kind = audit(rated(row["sentence"], float(row["score"]), row["rater"], scale=[0, 1]) for row in rows).kinds[
        "rating"
    ]
    assert (round(kind.intra_alpha, 3), round(kind.inter_alpha, 3)) == (intra, inter)


@pytest.mark.parametrize("kind", ["marking", "correction"])
@pytest.mark.parametrize(("at_random", "verdict"), [(True, "noisy"), (False, "reliable")])
def test_raters_must_agree_on_which_words_are_wrong_and_not_only_on_how_many(audit, kind, at_random, verdict):
    rng, rows = random.Random(0), []
    for item in range(90):
        words, count = [f"w{at:02}" for at in range(12)], 1 + item % 2
        for rater in ("ida", "olu", "mei"):
            wrong = sorted((rng if at_random else random.Random(item)).sample(range(12), count))
            said = {
                "marking": {"errors": [{"start": 4 * at, "end": 4 * at + 3} for at in wrong]},
                "correction": {"correction": " ".join("neu" if at in wrong else w for at, w in enumerate(words))},
            }
            rows.append({"source": f"Item {item}", "translation": " ".join(words), "rater": rater, **said[kind]})
    result = audit(rows)
    assert result.kinds[kind].inter_alpha == pytest.approx(1)
    assert (result.verdict, "which words" in result.reasons[0]) == (verdict, at_random)


def test_a_step_that_is_done_is_not_suggested_again(new_project, formal_model):
    project = new_project("no/model", *(row.to_dict() for row in Crowd(faults=THREE).records(0)))
    assert "Set `drop_flagged = true`" in project.audit().next_step
    with (project.path / "backtalk.toml").open("a") as file:
        file.write("drop_flagged = true\n")
    assert Project.open(project.path).audit().next_step.endswith("Run `backtalk learn`.")

    rows = [
        {"source": source, "translation": text, "rating": 1 + at % 5, "rater": rater}
        for at, (source, text) in enumerate(toy.pairs("du", 0, 30))
        for rater in ("ida", "olu")
    ]
    project = new_project(formal_model, *rows, name="learned")
    assert project.audit().next_step == "Run `backtalk learn`."
    project.learn(settings={"epochs": 1})
    result = project.audit()
    assert result.next_step.startswith("Version 1 has seen all")
    assert result.report.read_text("utf-8").count("Version 1 has seen all") == 1
