import pytest
import toy

from backtalk import Record
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.verdict.choices import could_decide, count_choices, source_votes
from backtalk.evidence.verdict.controls import credit_feedback
from backtalk.evidence.verdict.guards import output_guards
from backtalk.evidence.verdict.held_out import HeldOutData, gather_held_out
from backtalk.evidence.verdict.near_copies import near_copies
from backtalk.evidence.verdict.rule import Threshold, by_choices, by_references, decide
from backtalk.evidence.verdict.scores import score_outputs, score_translations
from backtalk.results import Choices, Contrast, Guard
from backtalk.settings import JudgeSettings
from backtalk.text.segments import Translation
from backtalk.text.source_keys import source_key

VETO = Guard("empty", 9, 0, True, "9 lines")
SETTINGS, FIRST = JudgeSettings(), Threshold(0.05)


@pytest.mark.parametrize(
    ("gain", "p", "judged", "guards", "attempt", "verdict", "reason"),
    [
        (2.0, 0.04, 30, [], 1, "better", "No guard objects"),
        (2.0, 0.04, 29, [], 1, "inconclusive", "at least 30 sources"),
        (2.0, 0.05, 30, [], 1, "inconclusive", "could be chance"),
        (0.4, 0.001, 500, [], 1, "inconclusive", "at least 0.5"),
        (2.0, 0.04, 30, [], 2, "inconclusive", "below 0.017, since this is attempt 2"),
        (9.0, 0.001, 500, [VETO], 1, "worse", "“empty” objects"),
        (-2.0, 0.01, 30, [], 1, "worse", "loss"),
        (-2.0, 0.3, 30, [], 1, "inconclusive", "must gain"),
    ],
)
def test_the_rule(gain, p, judged, guards, attempt, verdict, reason):
    chrf = Contrast(50, (0, 0), gain, (0, 0), p)
    found, reasons = decide([by_references(chrf, judged, 0, SETTINGS, Threshold(0.05, attempt))], guards)
    assert found == verdict
    assert reason in " ".join(reasons)


def judge_texts(references, new, old):
    scores = score_translations([get_metric(m, "de") for m in ("BLEU", "chrF")], [[r] for r in references], new, old)
    return by_references(scores["chrF"].against, len(references), 0, SETTINGS, FIRST)[0], scores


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
        (1, 13, 0, None, "worse"),
        (5, 25, 0, Contrast(50, (0, 0), 5, (0, 0), 0.001), "worse"),
        (23, 7, 0, None, "inconclusive"),
        (24, 6, 0, None, "better"),
        (66, 34, 0, None, "better"),
    ],
)
def test_choices_decide_by_a_sign_test_over_sources(won, lost, tied, chrf, verdict):
    answers = ["other"] * won + ["translation"] * lost + ["tie"] * tied
    named = {"translation": "a", "other": "b", "system": "version 0", "other_system": "version 3"}
    records = [Record(source=f"s{n}", preferred=answer, **named) for n, answer in enumerate(answers)] * 3
    choices = count_choices(source_votes(records, (3, 0), {}, {}))
    assert (choices.won, choices.lost, choices.tied) == (won, lost, tied)
    findings = [by_references(chrf, 100, 0, SETTINGS, FIRST)] if chrf else []
    assert decide([*findings, by_choices(choices, 0, FIRST)], [])[0] == verdict
    assert count_choices(source_votes(records, (2, 0), {}, {})) is None


@pytest.mark.parametrize(
    ("answers", "lead"),
    [
        ([("ida", "translation"), ("ida", "translation"), ("olu", "other")], 0),
        ([("ida", "translation"), ("ida", "other")], 0),
        ([("ida", "other")] * 5 + [("olu", "translation"), ("mei", "translation")], 1),
        ([(None, "translation"), (None, "translation"), (None, "other")], 1),
    ],
)
def test_a_rater_has_one_vote_on_a_source(answers, lead):
    named = {
        "source": "Ring the bell.",
        "translation": "a",
        "other": "b",
        "system": "version 3",
        "other_system": "version 0",
    }
    records = [Record(rater=rater, preferred=answer, **named) for rater, answer in answers]
    assert list(source_votes(records, (3, 0), {}, {}).values()) == [lead]


def test_a_sheet_is_worth_filling_in_only_if_its_rows_could_decide():
    assert [could_decide(None, rows, 0.05) for rows in (29, 30)] == [False, True]
    assert [could_decide(Choices(38, 38, 0, 1), rows, 0.05) for rows in (4, 40)] == [False, True]


PAIRS = toy.pairs("du", 0, 120)
REFERENCES = {source: [text] for source, text in PAIRS}


def right_on(count):
    """Return outputs of which the first `count` say "du", as the references do."""
    pairs = toy.pairs("du", 0, count) + toy.pairs("Sie", count, 120)
    return {source: Translation(text) for source, text in pairs}


def chrf_of(held_out, candidate, threshold=1.0):
    metrics = [get_metric("chrF", "de")]
    return score_outputs(metrics, held_out, held_out.judged, candidate, right_on(0), threshold)["chrF"].against


def test_a_gain_in_two_of_twelve_conversations_could_be_chance():
    def in_documents(size):
        return HeldOutData(
            judge=REFERENCES, documents={source: str(at // size) for at, source in enumerate(REFERENCES)}
        )

    by_line, by_document = chrf_of(HeldOutData(judge=REFERENCES), right_on(20)), chrf_of(in_documents(10), right_on(20))
    assert by_line.p < 0.001
    assert by_document.p == pytest.approx(0.5, abs=0.02)
    assert by_document.difference == pytest.approx(by_line.difference)
    assert by_document.difference_interval[0] == 0 < by_line.difference_interval[0]
    assert chrf_of(in_documents(10), right_on(120)).p < 0.001
    assert chrf_of(in_documents(120), right_on(20)) == by_line


def test_a_clear_gain_promotes_after_any_number_of_failures_and_its_p_is_not_too_small():
    late, held_out = Threshold(0.05, 1000), HeldOutData(judge=REFERENCES)
    assert by_references(chrf_of(held_out, right_on(120), late.p), 120, 0, SETTINGS, late)[0] == "better"
    assert 2**-23 <= chrf_of(held_out, right_on(24), late.p).p < 1e-4


@pytest.mark.parametrize(("seeds", "credited"), [((58, 60), True), ((40, 60), False), ((60, 90), False)])
def test_a_gain_within_the_spread_of_the_seeds_is_not_credited(seeds, credited):
    controls = {"shuffled": [right_on(count) for count in seeds], "none": [right_on(10), right_on(11)]}
    found = credit_feedback(HeldOutData(judge=REFERENCES), right_on(80), right_on(0), controls, SETTINGS, "de")
    assert found.credited == credited
    assert (found.against["shuffled"].difference > 0) == (max(seeds) < 80)
