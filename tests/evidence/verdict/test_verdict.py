import pytest
import toy
from scipy.stats import binomtest

from backtalk import Record
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.choices import count_choices
from backtalk.evidence.verdict.guards import output_guards
from backtalk.evidence.verdict.held_out import gather_held_out, near_copies
from backtalk.evidence.verdict.rule import decide
from backtalk.evidence.verdict.scores import score_translations
from backtalk.results import Contrast, Guard
from backtalk.settings import JudgeSettings
from backtalk.text.segments import Translation
from backtalk.text.source_keys import source_key

VETO = Guard("empty", 9, 0, True, "9 lines")


@pytest.mark.parametrize(
    ("gain", "p", "judged", "guards", "attempt", "verdict", "reason"),
    [
        (2.0, 0.04, 30, [], 1, "better", "no guard objects"),
        (2.0, 0.04, 29, [], 1, "inconclusive", "at least 1 more"),
        (2.0, 0.05, 30, [], 1, "inconclusive", "could be chance"),
        (0.4, 0.001, 500, [], 1, "inconclusive", "at least 0.5"),
        (2.0, 0.04, 30, [], 2, "inconclusive", "below 0.025"),
        (9.0, 0.001, 500, [VETO], 1, "worse", "“empty” objects"),
        (-2.0, 0.01, 30, [], 1, "worse", "loss"),
        (-2.0, 0.3, 30, [], 1, "inconclusive", "must gain"),
    ],
)
def test_the_rule(gain, p, judged, guards, attempt, verdict, reason):
    found, reasons = decide(Contrast(50, (0, 0), gain, (0, 0), p), judged, guards, JudgeSettings(), 0, attempt)
    assert found == verdict
    assert reason in " ".join(reasons)


def judge_texts(references, new, old):
    scores = score_translations([get_metric(m, "de") for m in ("BLEU", "chrF")], [[r] for r in references], new, old)
    return decide(scores["chrF"].against, len(references), [], JudgeSettings(), 0, 1)[0], scores


def test_identical_outputs_are_inconclusive_with_p_one():
    formal, informal = ([text for _, text in toy.pairs(style, 0, 50)] for style in ("Sie", "du"))
    verdict, scores = judge_texts(informal, formal, formal)
    assert (verdict, scores["chrF"].against.p) == ("inconclusive", 1)


def test_chrf_decides_on_titles_too_short_for_bleu():
    titles = [f"{colour}s {thing}" for colour in toy.COLOURS.values() for thing in toy.THINGS.values()]
    verdict, scores = judge_texts(titles, titles, [title.split()[1] for title in titles])
    assert (verdict, scores["BLEU"].value) == ("better", 0)


LINES = {
    f"Hello %s, your order {n} is on its way.": [f"Hallo %s, deine Bestellung {n} ist unterwegs."]
    for n in range(100, 160)
}


def objections(rewrite, lines=LINES, count=10, both=False):
    intact = {source: Translation(references[0]) for source, references in LINES.items()}
    broken = intact | {source: Translation(rewrite(source, intact[source].text)) for source in list(LINES)[:count]}
    return {guard.name for guard in output_guards(lines, broken, broken if both else intact, "de") if guard.objects}


BREAKAGES = {
    "empty": lambda source, text: "",
    "copied": lambda source, text: source,
    "repeating": lambda source, text: text + " sehr gut" * 4,
    "wrong language": lambda source, text: "Bonjour, votre commande est en route vers chez vous.",
    "far too short": lambda source, text: text[:9],
    "far too long": lambda source, text: text * 3,
    "lost numbers": lambda source, text: text.replace(" 1", " "),
    "lost placeholders": lambda source, text: text.replace("%s", "du"),
}


@pytest.mark.parametrize("guard", BREAKAGES)
def test_a_guard_objects_to_more_of_its_harm_with_or_without_references(guard):
    assert guard in objections(BREAKAGES[guard])
    assert guard in objections(BREAKAGES[guard], {source: [] for source in LINES})
    assert objections(BREAKAGES[guard], both=True) == set()
    assert objections(BREAKAGES[guard], count=1) == set()


def test_outputs_that_all_shrink_a_little_are_caught():
    assert objections(lambda source, text: text[:31], count=60) == {"overall length"}


def test_only_valid_trusted_corrections_of_held_out_sources_are_references():
    records = [
        Record(source="a car", translation="x", correction="ein Auto"),
        Record(source="a bus", correction="ein Bus", origin="anonymous"),
        Record(source="a boat", correction="ein Boot", origin="simulated"),
        Record(source="a bed", correction="aaaaaa"),
        Record(source="a tent", correction="ein Zelt"),
    ]
    parts = {source_key(record.source): "judge" for record in records} | {source_key("a tent"): "train"}
    evidence = gather_held_out(parts, records, [("A tent!", "Ein Zelt!")], [("a tent", "ein Zelt")], "de")
    assert (evidence.judged, evidence.keep, evidence.post_edited, evidence.trained) == (["a car"], {}, 1, 2)


def test_near_copies_are_found():
    trained = ["Your order 1234 is on its way."]
    assert near_copies(["your order 1235 is on its way", "Where is it?"], trained) == [
        ("your order 1235 is on its way", trained[0])
    ]


@pytest.mark.parametrize(
    ("won", "lost", "tied", "chrf", "verdict"),
    [
        (25, 5, 0, None, "better"),
        (20, 10, 0, None, "inconclusive"),
        (20, 0, 9, None, "inconclusive"),
        (0, 0, 40, None, "inconclusive"),
        (2, 12, 0, None, "worse"),
        (5, 25, 0, Contrast(50, (0, 0), 5, (0, 0), 0.001), "worse"),
        (21, 9, 0, None, "better"),
        (21, 9, 0, Contrast(50, (0, 0), 0.1, (0, 0), 0.9), "inconclusive"),
    ],
)
def test_choices_decide_by_a_sign_test_over_sources(won, lost, tied, chrf, verdict):
    answers = ["other"] * won + ["translation"] * lost + ["tie"] * tied
    named = {"translation": "a", "other": "b", "system": "version 0", "other_system": "version 3"}
    records = [Record(source=f"s{n}", preferred=answer, **named) for n, answer in enumerate(answers)] * 3
    choices = count_choices(records, (3, 0), {}, {})
    assert (choices.won, choices.lost, choices.tied) == (won, lost, tied)
    assert choices.p == pytest.approx(binomtest(won, won + lost).pvalue if won + lost else 1)
    assert decide(chrf, 100 if chrf else 0, [], JudgeSettings(), 0, 1, choices)[0] == verdict
    assert count_choices(records, (2, 0), {}, {}) is None
