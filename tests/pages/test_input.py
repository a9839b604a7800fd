"""Clicks and keys on the annotator's page give the answer that the screen shows, and no other."""

import pytest
from playwright.sync_api import expect

from .actions import BELL, BIKE, CAR, click, press, spans, stored, word


@pytest.mark.parametrize("mode", ["marking", "correction"])
def test_a_double_click_on_next_gives_one_answer(start, project, mode):
    page = start(mode, CAR, BIKE, BELL)
    page.get_by_role("button", name="Next").dblclick()
    assert len(stored(page, project)) == 1
    click(page, "Next")
    assert [record.clicks for record in stored(page, project)] == [1, 1]


def test_a_double_tap_on_next_gives_one_answer(start, project):
    page = start("marking", CAR, BELL, BIKE, phone=True)
    box = page.get_by_role("button", name="Next").bounding_box()
    touch = page.context.new_cdp_session(page)
    # The events carry their own times, so a slow machine does not turn them into two single taps.
    begin = page.evaluate("Date.now()") / 1000
    for delay, kind in enumerate(["touchStart", "touchEnd"] * 2):
        points = [{"x": box["x"] + 20, "y": box["y"] + 20}] if kind == "touchStart" else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, "timestamp": begin + delay / 20})
    expect(page.get_by_text("Task 1", exact=True)).to_be_hidden()
    assert len(stored(page, project)) == 1


def test_a_key_that_is_held_down_answers_once_and_types_nothing(start, project):
    page = start("correction", CAR, BIKE)
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert page.get_by_role("textbox").input_value() == BIKE["translation"]
    assert len(stored(page, project)) == 1


@pytest.mark.parametrize(
    ("mode", "clicked", "key", "field", "value"),
    [("stars", "2 of 5", "5", "rating", 5), ("ab", "gut", "3", "preferred", "tie")],
)
def test_enter_submits_the_answer_that_a_key_chose_after_a_click(start, project, mode, clicked, key, field, value):
    page = start(mode, CAR | {"other": "gut"})
    click(page, clicked)
    press(page, key, "Enter")
    assert [getattr(record, field) for record in stored(page, project)] == [value]


def test_enter_on_the_pressed_switch_for_omissions_switches_it_off(start, project):
    page = start("marking", CAR)
    switch = page.get_by_role("button", name="Something is missing")
    switch.click()
    press(page, "Enter")
    assert stored(page, project) == []
    expect(switch).to_have_attribute("aria-pressed", "false")
    expect(page.locator(".primary kbd")).to_be_hidden()


def test_the_marking_keys_work_after_a_click_on_a_gap(start, project):
    page = start("marking", CAR)
    click(page, "Something is missing")
    word(page, "Something is missing after Das").click()
    press(page, "ArrowRight", "Space", "Enter")
    assert [spans(record) for record in stored(page, project)] == [[(3, 3), (4, 7)]]


def test_a_correction_is_kept_while_the_annotator_marks_pauses_and_reloads(start, project):
    page = start("choice", CAR)
    press(page, "2")
    page.get_by_role("textbox").fill("Das rote Auto.")
    click(page, "Mark the errors")
    word(page, "rot").click()
    press(page, "Escape", "Enter", "2")
    expect(page.get_by_role("textbox")).to_have_value("Das rote Auto.")
    page.reload()
    click(page, "Mark the errors")
    expect(word(page, "rot")).to_be_checked()
    press(page, "2", "Enter")
    assert [(record.correction, record.errors) for record in stored(page, project)] == [("Das rote Auto.", None)]


def test_a_look_at_the_other_way_does_not_replace_the_answer(start, project):
    page = start("choice", CAR, BIKE)
    press(page, "2")
    page.get_by_role("textbox").fill("Das rote Auto.")
    press(page, "Enter", "PageUp")
    click(page, "Mark the errors")
    press(page, "PageUp")
    expect(page.locator("#saved")).to_have_text("Not sent yet")
    assert [record.correction for record in project.records()] == ["Das rote Auto."]


@pytest.mark.parametrize("mode", ["correction", "choice"])
def test_an_emptied_correction_is_refused(start, project, mode):
    page = start(mode, CAR)
    if mode == "choice":
        press(page, "2")
    page.get_by_role("textbox").fill(" \u200b\n")
    press(page, "Enter")
    expect(page.get_by_text("The correction is empty.")).to_be_visible()
    click(page, "Start over")
    press(page, "Enter")
    assert [record.correction for record in stored(page, project)] == [CAR["translation"]]
