"""The annotator's page tells the truth about what is stored: after going back, in two tabs, and without a server."""

import pytest
from playwright.sync_api import expect

from .actions import BELL, BIKE, CAR, click, lose_replies, press, spans, stored, word

RIGHT = "Das rote Auto."


def corrections(page, project):
    return {record.source: record.correction for record in stored(page, project)}


def correct(page, text):
    page.get_by_role("textbox").fill(text)
    press(page, "Enter")


def open_elsewhere(visit, page, same_browser):
    other = visit(page.url, beside=page if same_browser else None)
    expect(other.get_by_role("heading")).to_be_visible()
    if other.get_by_role("button", name="Start", exact=True).count():
        press(other, "Enter")
    return other


def put_in_storage(page, entries):
    """Write entries as the first release of the page wrote them, and reload."""
    page.evaluate(
        """async (entries) => {
            const headers = { Authorization: `Bearer ${location.hash.slice(1)}` };
            const { id } = await (await fetch("/v1/annotation", { headers })).json();
            addEventListener("pagehide", () => {
                for (const [key, value] of entries) localStorage[`backtalk ${id} ${key}`] = JSON.stringify(value);
            });
        }""",
        [list(entry) for entry in entries.items()],
    )
    page.reload()


@pytest.mark.parametrize("way_out", ["To the end", "Back"])
def test_a_changed_answer_is_stored_however_the_task_is_left(start, project, way_out):
    page = start("stars", CAR, BIKE, BELL)
    press(page, "1", "Enter", "2", "Enter", "3", "Enter", "PageUp", "PageUp", "5")
    click(page, way_out)
    assert sorted(record.rating for record in stored(page, project)) == [1, 3, 5]


def test_a_draft_is_not_called_saved_and_keeps_the_end_from_saying_all_done(start, project):
    page = start("correction", CAR, BIKE)
    press(page, "Enter", "Enter", "PageUp", "PageUp")
    page.get_by_role("textbox").fill("")
    expect(page.locator("#saved")).to_have_text("Not sent yet")
    click(page, "To the end")
    expect(page.get_by_role("heading")).to_have_text("Not finished yet")
    click(page, "Go to task 1")
    correct(page, RIGHT)
    press(page, "Enter")
    expect(page.get_by_role("heading")).to_have_text("All done. Thank you!")
    assert corrections(page, project)[CAR["source"]] == RIGHT


def test_a_survey_is_called_saved_and_thanked_for_only_once_it_is_stored(start, project):
    page = start("stars", CAR, survey=True)
    press(page, "3", "Enter")
    page.get_by_label("What was hardest").fill("Nouns")
    page.reload()
    expect(page.locator("#saved")).to_have_text("Not sent yet")
    page.context.set_offline(True)
    click(page, "Send")
    expect(page.locator("#saved")).to_have_text("1 kept on this device")
    expect(page.get_by_text("Thank you for your answers")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.get_by_text("Thank you for your answers")).to_be_visible()
    assert project.campaigns.progress("c").annotators[0].survey == {"hardest": "Nouns"}
    page.get_by_label("What was hardest").fill("")
    page.reload()
    expect(page.locator("#saved")).to_have_text("Not sent yet")
    expect(page.get_by_label("What was hardest")).to_have_value("")


def test_an_old_survey_draft_does_not_hide_the_survey_from_another_device(start, visit):
    page = start("stars", CAR, survey=True)
    press(page, "3", "Enter")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.get_by_label("What was hardest").fill("Nou")
    other = visit(page.url)
    other.get_by_label("What was hardest").fill("Verbs")
    click(other, "Send")
    expect(other.locator("#saved")).to_have_text("Saved")
    page.reload()
    expect(page.get_by_label("What was hardest")).to_have_value("Verbs")
    click(page, "Show the unsent answers")
    expect(page.get_by_label("What was hardest")).to_have_value("Nou")


@pytest.mark.parametrize("same_browser", [True, False])
def test_an_untouched_task_in_a_reloaded_tab_does_not_overwrite_a_correction(start, project, visit, same_browser):
    page = start("correction", CAR, BIKE)
    other = open_elsewhere(visit, page, same_browser)
    correct(other, RIGHT)
    stored(other, project)
    page.reload()
    expect(page.get_by_text("Task 2", exact=True)).to_be_visible()
    press(page, "PageUp")
    expect(page.get_by_role("textbox")).to_have_value(RIGHT)
    press(page, "Enter")
    assert corrections(page, project) == {CAR["source"]: RIGHT}


@pytest.mark.parametrize("typed", [None, "Das rot Wagen."])
def test_an_outdated_page_on_another_device_does_not_overwrite_a_newer_answer(start, project, visit, typed):
    page = start("correction", CAR, BIKE)
    if typed:
        page.get_by_role("textbox").fill(typed)
    other = open_elsewhere(visit, page, same_browser=False)
    correct(other, RIGHT)
    stored(other, project)
    press(page, "Enter")
    assert corrections(page, project) == {CAR["source"]: RIGHT}
    expect(page.locator("#message")).to_contain_text("Task 1 has a newer answer")
    press(page, "PageUp")
    expect(page.get_by_role("textbox")).to_have_value(RIGHT)
    correct(page, "Der rote Wagen.")
    assert corrections(page, project) == {CAR["source"]: "Der rote Wagen."}


def test_an_outdated_draft_is_offered_and_the_newer_answer_is_shown(start, visit, project):
    page = start("correction", CAR, BIKE)
    page.get_by_role("textbox").fill("Der rote Wagen.")
    other = open_elsewhere(visit, page, same_browser=False)
    correct(other, RIGHT)
    stored(other, project)
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value(RIGHT)
    click(page, "Show the unsent change")
    expect(page.get_by_role("textbox")).to_have_value("Der rote Wagen.")
    press(page, "Enter")
    assert corrections(page, project) == {CAR["source"]: "Der rote Wagen."}


def test_two_tabs_show_the_same_and_either_sends_what_the_other_left(start, visit, project):
    page = start("correction", CAR, BIKE)
    other = open_elsewhere(visit, page, same_browser=True)
    other.route("**/tasks/*", lambda route: route.abort())
    correct(other, RIGHT)
    expect(page.get_by_role("textbox")).to_have_value(RIGHT)
    expect(page.locator("#count")).to_have_text("1 of 2 done")
    other.close()
    assert corrections(page, project) == {CAR["source"]: RIGHT}


def test_an_answer_that_is_changed_after_its_reply_was_lost_is_stored_once(start, project):
    page = start("stars", CAR, BIKE)
    lose_replies(page, "**/tasks/*")
    press(page, "2", "Enter")
    expect(page.locator("#saved")).to_have_text("1 kept on this device")
    page.unroute("**/tasks/*")
    press(page, "PageUp", "4", "PageUp")
    assert [record.rating for record in stored(page, project)] == [4]


def test_an_answer_that_the_server_refuses_does_not_count_as_done(start, project):
    page = start("correction", CAR)
    correct(page, "x" * 50_001)
    expect(page.locator("#message")).to_contain_text("Task 1 was not saved")
    expect(page.locator("#count")).to_have_text("0 of 1 done")
    click(page, "Go to task 1")
    correct(page, RIGHT)
    assert corrections(page, project) == {CAR["source"]: RIGHT}


def test_the_first_refusal_of_a_closed_campaign_shows_the_closed_screen(start, project):
    page = start("stars", CAR, BIKE, BELL)
    press(page, "1", "Enter")
    stored(page, project)
    project.campaigns.close("c")
    press(page, "2", "Enter")
    for _ in ("before a reload", "after it"):
        expect(page.get_by_role("heading")).to_have_text("This campaign is closed")
        expect(page.get_by_text("It closed before 1 answer could be saved.")).to_be_visible()
        expect(page.locator("#bar")).to_have_text("1 of 3 done1 not saved")
        page.reload()


def test_a_survey_that_comes_after_the_close_is_reported_as_not_saved(start, project):
    page = start("stars", CAR, survey=True)
    press(page, "1", "Enter")
    stored(page, project)
    project.campaigns.close("c")
    click(page, "Send")
    expect(page.get_by_text("It closed before your survey could be saved.")).to_be_visible()


def test_a_revoked_link_stops_the_work_and_the_new_link_sends_what_is_left(start, project):
    page = start("stars", CAR, BIKE)
    [link] = project.campaigns.links("c", url=page.url.partition("/annotate")[0], revoke=True)
    press(page, "4", "Enter")
    expect(page.get_by_role("heading")).to_have_text("Sorry")
    page.goto(link.url)
    assert [record.rating for record in stored(page, project)] == [4]


def test_what_the_first_release_left_in_the_browser_is_not_lost(start, project):
    page = start("marking", CAR, BIKE, BELL, CAR | {"source": "A red car."}, survey=True)
    for wrong in ("rot", "Rad"):
        word(page, wrong).click()
        click(page, "Next")
    stored(page, project)
    entries = {
        "draft 0": {"errors": [], "seconds": 9000, "keystrokes": 1, "clicks": 0},
        "draft 1": {"errors": [{"start": 3, "end": 4}], "seconds": 9000, "keystrokes": 1, "clicks": 4},
        "outbox tasks/2": {"errors": [{"start": 4, "end": 8}], "revision": 7, "seconds": 1, "clicks": 2},
        "draft 3": {"errors": [{"start": 0, "end": 3}], "seconds": 4, "keystrokes": 0, "clicks": 1},
        "draft survey": {"hardest": "Nouns"},
    }
    put_in_storage(page, entries)
    expect(page.get_by_text("Task 2", exact=True)).to_be_visible()
    press(page, "Enter", "Enter", "Enter")
    expect(page.get_by_label("What was hardest")).to_have_value("Nouns")
    click(page, "Send")
    assert sorted(map(spans, stored(page, project))) == [[(0, 3)], [(3, 4)], [(4, 7)], [(4, 8)]]


def test_a_browser_that_stores_nothing_warns_before_it_loses_an_answer(start, project):
    page = start("stars", CAR, BIKE)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.context.set_offline(True)
    press(page, "4", "Enter")
    expect(page.locator("#saved")).to_have_text("Not sent yet. Keep this page open.")
    page.context.set_offline(False)
    assert [record.rating for record in stored(page, project)] == [4]
