import pytest
from playwright.sync_api import expect

from .actions import BIKE, CAR, click, press, spans, stored, word

# Each text, with the word to mark.
F1 = [
    ("💩This is an annotation.", "annotation"),
    ("Die 👨‍👩‍👧‍👦 Familie 🇩🇪 lacht", "lacht"),
    ("Ein Cafe\u0301 mit Cre\u0300me", "Cre\u0300me"),
    ("هذه 𝒳 ترجمة سيئة", "ترجمة"),
    ("Eins\r\n\r\nzwei  drei", "drei"),
    ("<script>alert(1)</script> <b>fett</b>", "fett"),
]


@pytest.mark.parametrize("phone", [False, True])
def test_marked_words_are_stored_in_code_points(start, project, phone):
    page = start("marking", *({"source": "s", "translation": text} for text, _ in F1), phone=phone)
    for _, wrong in F1:
        word(page, wrong).tap() if phone else word(page, wrong).click()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        click(page, "Next")
    records = stored(page, project)
    assert spans(records[0]) == [(12, 22)]
    assert [(r.translation, spans(r)) for r in records] == [(t, [(t.index(w), t.index(w) + len(w))]) for t, w in F1]
    assert all(record.clicks == 2 and record.seconds > 0 for record in records)


def test_marking_by_dragging_by_keyboard_right_to_left_and_of_omissions(start, project):
    page = start("marking", CAR, {"source": "s", "translation": "אחת שתיים שלוש"}, BIKE, CAR | {"source": "Fine."})
    word(page, "Das").hover()
    page.mouse.down()
    word(page, "Auto").hover()
    page.mouse.up()
    press(page, "Enter", "ArrowLeft", "Space", "m", "Enter")
    click(page, "Something is missing")
    word(page, "Something is missing at the start").click()
    click(page, "Next")
    press(page, "Enter")
    assert [spans(record) for record in stored(page, project)] == [[(0, 12)], [(4, 9), (9, 9)], [(0, 0)], []]


def test_stars_by_keyboard_with_a_change_of_mind_and_a_survey(start, project):
    page = start("stars", CAR, BIKE, survey=True)
    press(page, "Enter", "2", "Enter", "PageUp")
    expect(page.get_by_role("button", name="2 of 5")).to_have_attribute("aria-pressed", "true")
    press(page, "4", "Enter")
    click(page, "5 of 5")
    press(page, "Enter")
    page.get_by_label("How easy").select_option("7")
    page.get_by_label("What was hardest").fill("=1+1")
    click(page, "Send")
    assert [(record.rating, record.keystrokes) for record in stored(page, project)] == [(4, 5), (5, 2)]
    assert project.campaigns.progress("c").annotators[0].survey == {"ease": "7", "hardest": "=1+1"}


def test_choices_are_stored_for_the_text_that_was_chosen(start, project):
    page = start("ab", *({"source": f"S{n}", "translation": "gut", "other": "mies", "system": "x"} for n in range(6)))
    for _ in range(5):
        click(page, "gut")
        press(page, "Enter")
    press(page, "3", "Enter")
    *chosen, tie = stored(page, project)
    assert {getattr(record, record.preferred) for record in chosen} == {"gut"}
    assert {(r.translation, r.system) for r in chosen} == {("gut", "x"), ("mies", None)}
    assert tie.preferred == "tie"


def test_a_reload_and_a_dropped_connection_lose_nothing(start, project):
    page = start("correction", CAR, BIKE, {"source": "s", "translation": "a\r\nb"})
    page.get_by_role("textbox").fill("Das rote")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Das rote")
    page.route("**/tasks/*", lambda route: route.abort())
    page.keyboard.type(" Auto.")
    press(page, "Enter")
    page.get_by_role("textbox").fill("Das Rad.")
    press(page, "Enter")
    page.reload()
    expect(page.locator("#saved")).to_have_text("2 kept on this device")
    assert project.status().records == 0
    page.unroute("**/tasks/*")
    press(page, "x", "Backspace", "Enter")
    assert sorted(record.correction for record in stored(page, project)) == ["Das Rad.", "Das rote Auto.", "a\r\nb"]


def test_the_annotator_chooses_the_way_and_pauses_do_not_count(start, project):
    page = start("choice", CAR, BIKE)
    page.clock.install()
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Mark the errors, or correct them")
    page.clock.fast_forward(40_000)
    press(page, "1", "ArrowRight", "Space", "Escape")
    page.clock.fast_forward(600_000)
    press(page, "Enter", "Enter", "2")
    page.get_by_role("textbox").fill("Das Rad.")
    page.clock.fast_forward(3_600_000)
    press(page, "Enter")
    marked, corrected = stored(page, project)
    assert (spans(marked), marked.correction, corrected.correction, corrected.errors) == (
        [(4, 7)],
        None,
        "Das Rad.",
        None,
    )
    assert (marked.seconds, corrected.seconds) == (pytest.approx(90, abs=55), pytest.approx(110, abs=55))


def test_an_expert_says_yes_or_no(start, project):
    page = start("verify", CAR | {"rating": 5}, BIKE | {"rating": 1})
    expect(page.get_by_text("on a scale from 1 to 5")).to_be_visible()
    press(page, "1", "Enter", "2", "Enter")
    assert (stored(page, project), project.audit().expert_checks.upheld) == ([], 0.5)
