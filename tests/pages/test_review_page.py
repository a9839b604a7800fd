"""The review page."""

import pytest
import toy
from playwright.sync_api import expect

from .actions import click, lose_replies, press

(FIRST, FORMAL), (SECOND, SECOND_FORMAL), (THIRD, _) = toy.pairs("Sie", 0, 3)
INFORMAL = toy.pairs("du")[0][1]
ANSWER = "**/dashboard/review/answer"


def served(client, text, **options):
    return client.post("/v1/translate", json={"text": text, **options}).json()["translations"][0]["translation"]


def suggest(client, source, correction, rater):
    client.post("/v1/feedback", json={"source": source, "correction": correction, "rater": rater}).raise_for_status()


def shows(page, source):
    expect(page.locator("#line .text").first).to_have_text(source)
    expect(page.locator("#actions")).to_have_attribute("aria-busy", "false")


@pytest.fixture
def client(project, serve):
    """A server without keys, which has shown three lines, the first most often."""
    client = serve(project)
    client.post("/v1/translate", json={"text": [FIRST] * 20 + [SECOND] * 8 + [THIRD]})
    return client


def test_lines_are_approved_edited_rejected_and_restored_by_keyboard(project, client, visit):
    for correction, rater in ((INFORMAL, "a"), ("Unsinn", "b")):
        suggest(client, FIRST, correction, rater)
    page = visit(f"{client.url}/dashboard/review")
    shows(page, FIRST)
    press(page, "2")
    chosen = page.locator(".suggestion[aria-pressed=true]")
    expect(chosen.locator("del")).to_have_text(FORMAL.split()[:2])
    expect(chosen.locator("ins")).to_have_text(INFORMAL.split()[:2])
    press(page, "a")
    shows(page, SECOND)
    assert (served(client, FIRST), project.status().awaiting_approval) == (INFORMAL, 0)

    before = served(client, SECOND)
    expect(page.locator("#line .text").nth(1)).to_have_text(before)
    press(page, "e")
    page.keyboard.type(" Aber rasch, du")
    expect(page.locator("#line ins")).to_have_text("Aber rasch, du")
    press(page, "Enter")
    shows(page, THIRD)
    assert served(client, SECOND) == f"{before} Aber rasch, du"
    press(page, "r")
    expect(page.get_by_text("There is nothing to review.")).to_be_visible()

    for source in (THIRD, SECOND, FIRST):
        press(page, "u")
        shows(page, source)
    assert (served(client, FIRST), served(client, SECOND)) == (FORMAL, SECOND_FORMAL)
    assert (project.status().awaiting_approval, project.status().records) == (2, 2)


def test_a_held_key_and_a_double_click_each_give_one_answer(project, client, visit):
    page = visit(f"{client.url}/dashboard/review")
    shows(page, FIRST)
    page.keyboard.down("a")
    shows(page, SECOND)
    page.keyboard.down("a")
    page.keyboard.up("a")
    click(page, "Approve")
    shows(page, THIRD)
    page.get_by_role("button", name="Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "s")
    expect(page.locator("#line")).to_contain_text("that you skipped: 1")
    assert [(record.source, record.origin) for record in project.records()] == [(FIRST, "trusted"), (SECOND, "trusted")]


def test_an_edit_whose_reply_is_lost_is_kept_and_stored_once(project, client, visit):
    page = visit(f"{client.url}/dashboard/review")
    shows(page, FIRST)
    press(page, "e")
    page.get_by_label("Your correction").fill(" ")
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("The correction is empty")
    page.get_by_label("Your correction").fill(INFORMAL)
    lose_replies(page, ANSWER)
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("not saved yet")
    expect(page.locator("#saved")).to_be_hidden()
    page.agrees = False
    press(page, "Escape")
    expect(page.get_by_label("Your correction")).to_have_value(INFORMAL)
    page.unroute(ANSWER)
    press(page, "Enter")
    shows(page, SECOND)
    assert [record.correction for record in project.records()] == [INFORMAL]


def test_html_is_corrected_on_a_phone_and_stays_text(project, serve, visit):
    source, attack = "You see the <b>red</b> car.", "<img src=x onerror=alert(1)>" + "lang" * 40
    reviewer, shop = (project.keys.add(right, rights=[right]).key for right in ("annotate", "translate"))
    client = serve(project)
    client.headers["Authorization"] = f"Bearer {shop}"
    suggest(client, source, attack, "a")
    page = visit(f"{client.url}/dashboard/review", phone=True)
    page.get_by_label("Key").fill(reviewer)
    press(page, "Enter")
    shows(page, source)
    expect(page.locator(".suggestion")).to_contain_text("<img src=x onerror=alert(1)>")
    click(page, "Approve", click_count=2)
    expect(page.locator("#message")).to_contain_text("lacks <b> </b> and adds <img")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    click(page, "Edit")
    page.get_by_label("Your correction").fill("Du siehst das <b>rote</b> Auto.")
    page.wait_for_timeout(500)  # Two quick taps on one spot count as a double tap.
    click(page, "Save")
    expect(page.locator("#saved")).to_contain_text("Saved")
    assert served(client, source, format="html") == "Du siehst das <b>rote</b> Auto."
    assert [(each.rater, each.moderation) for each in project.records()] == [
        ("anonymous:a", "rejected"),
        ("annotate", None),
    ]
