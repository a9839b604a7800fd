"""The translate page sends what the user said, and nothing else."""

import pytest
from playwright.sync_api import expect

from .actions import click, lose_replies, press, word

SOURCE, FORMAL = "You see the red car.", "Sie sehen das rote Auto."


@pytest.fixture
def translated(project, serve, visit):
    def translate(**settings):
        page = visit(serve(project, **settings).url)
        page.get_by_label("English").fill(SOURCE)
        press(page, "Control+Enter")
        expect(page.locator("#result")).to_contain_text(FORMAL)
        return page

    return translate


def correct(page, text):
    click(page, "Correct it")
    page.get_by_label("The corrected translation").fill(text)


def send(page, project):
    click(page, "Send feedback")
    expect(page.locator("#result")).to_contain_text("Thank you.")
    return [(record.rating, record.errors, record.correction) for record in project.records()]


@pytest.mark.parametrize("retention_days", [30, 0])
def test_the_translate_page_takes_stars_marks_and_a_correction(translated, project, retention_days):
    page = translated(retention_days=retention_days)
    click(page, "2 of 5")
    click(page, "Mark errors")
    word(page, "Sie").click()
    correct(page, "<b>du</b>")
    click(page, "Send feedback")
    expect(page.locator("#result")).to_have_text("<b>du</b>Thank you. A reviewer will check your suggestion.")
    [record] = project.records()
    assert (record.translation, record.rating, record.errors[0].end, record.correction) == (FORMAL, 2, 3, "<b>du</b>")


def test_an_undone_mark_and_an_undone_edit_are_not_sent(translated, project):
    page = translated()
    click(page, "Mark errors")
    word(page, "rote").click()
    word(page, "rote").click()
    correct(page, "Falsch")
    click(page, "Start over")
    page.keyboard.type(" ")
    expect(page.get_by_role("button", name="Send feedback")).to_be_disabled()
    click(page, "1 of 5")
    assert send(page, project) == [(1, None, None)]


def test_an_emptied_correction_is_refused_beside_the_button(translated, project):
    page = translated()
    correct(page, "  ")
    click(page, "Send feedback")
    expect(page.locator("#result")).to_contain_text("The correction is empty.")
    assert list(project.records()) == []


def test_a_text_over_the_limit_is_kept_whole_and_the_page_says_so(project, serve, visit):
    page = visit(serve(project).url)
    page.get_by_label("English").focus()
    page.keyboard.insert_text("Red car 🚗 " * 1200)
    expect(page.get_by_role("alert")).to_contain_text("12,000 characters; the limit is 10,000")
    assert len(page.get_by_label("English").input_value()) == 12_000


def test_the_page_asks_before_it_discards_an_unsent_correction(translated, project):
    page = translated()
    correct(page, "du siehst das rote Auto.")
    page.agrees = False
    click(page, "Translate")
    page.get_by_role("link", name="API").click(no_wait_after=True)
    assert send(page, project) == [(None, None, "du siehst das rote Auto.")]
    click(page, "Translate")
    expect(page.get_by_role("button", name="Correct it")).to_be_visible()
    assert page.questions == ["You have not sent your correction. Discard this feedback, and translate?", ""]


@pytest.mark.parametrize(("then", "words"), [("2 of 5", "Thank you."), ("4 of 5", "earlier attempt was stored")])
def test_feedback_whose_reply_was_lost_is_stored_once(translated, project, then, words):
    page = translated()
    lose_replies(page, "**/v1/feedback")
    click(page, "2 of 5")
    click(page, "Send feedback")
    expect(page.locator("#result")).to_contain_text("may not be stored")
    page.unroute("**/v1/feedback")
    click(page, then)
    page.get_by_role("button", name="Send feedback").dblclick()
    expect(page.locator("#result")).to_contain_text(words)
    assert [record.rating for record in project.records()] == [2]


@pytest.mark.parametrize("phone", [False, True])
def test_a_browser_keeps_its_version_in_a_trial_without_being_told_and_gives_a_thumb(learned_shop, serve, visit, phone):
    learned_shop.trial.start(0)
    page, visitors = visit(serve(learned_shop).url, phone), []
    for _ in range(2):
        page.reload()
        page.get_by_role("textbox").fill("You see the red car.")
        with page.expect_request("**/v1/translate") as sent:
            click(page, "Translate")
        visitors.append(sent.value.post_data_json["visitor"])
        expect(page.locator("#version")).to_have_text("one of two versions on trial")
    click(page, "4 of 5")
    click(page, "Bad translation")
    expect(page.get_by_role("button", pressed=True)).to_have_accessible_name("Bad translation")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    click(page, "Send feedback")
    expect(page.get_by_role("status")).to_contain_text("stored")
    assert [(record.rating, record.scale) for record in learned_shop.records()][150:] == [(0, (0, 1))]
    assert visitors[0] == visitors[1]


def test_the_examples_in_the_api_reference_work_as_they_are(project, serve, visit):
    key = project.keys.add("site", rights="translate").key
    page = visit(f"{serve(project).url}/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.get_by_role("textbox").fill(key)
    click(page, "Apply credentials")
    click(page, "Close")
    for path in ("/v1/translate", "/v1/feedback", "/translate", "/suggest"):
        operation = page.locator(".opblock-post", has=page.locator(f'[data-path="{path}"]'))
        operation.locator(".opblock-summary-control").click()
        click(operation, "Try it out")
        with page.expect_response(f"**{path}") as answer:
            click(operation, "Execute")
        assert answer.value.ok, answer.value.text()
