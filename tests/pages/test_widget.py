"""The widget, on a shop's page of another origin, with no key."""

import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from backtalk.storage.database.shown_translations import LoggedTranslation, add_shown
from backtalk.text.defects import loses_placeholders

from .actions import BIKE, CAR, click, lose_replies

# A translation, the text that the visitor is shown, their edit, and the correction.
HTML = [
    (
        'Klicken Sie <a href="/x?a=1&amp;b=2">hier</a>.',
        "Klicken Sie hier.",
        "Bitte klicke auf diesen Link.",
        'Bitte klicke auf <a href="/x?a=1&amp;b=2">diesen Link</a>.',
    ),
    (
        "Wir haben geschickt <b>Ihr Rad</b> gestern ab.",
        "Wir haben geschickt Ihr Rad gestern ab.",
        "Ihr Rad: Wir haben geschickt gestern ab.",
        "<b>Ihr Rad</b>: Wir haben geschickt gestern ab.",
    ),
    (
        "<p>Ein  Rad.</p><p>Zwei <i>Rad</i><br>Drei</p>",
        "Ein Rad.\nZwei Rad\nDrei",
        "Nur ein Rad.\nZwei Räder\nDrei Räder.",
        "<p>Nur ein Rad.</p><p>Zwei <i>Räder</i><br>Drei Räder.</p>",
    ),
    (
        "<b>Rad</b> &amp; Auto",
        "Rad & Auto",
        "Rad & <img src=x onerror=alert(1)>",
        "<b>Rad</b> &amp; &lt;img src=x onerror=alert(1)&gt;",
    ),
    (
        "<A HREF='/x'>Hier</A> geht&rsquo;s<br/>weiter",
        "Hier geht’s\nweiter",
        "Dort geht’s\nweiter",
        "<A HREF='/x'>Dort</A> geht&rsquo;s<br/>weiter",
    ),
    ("Rad &amp; Auto", "Rad & Auto", "Räder & Autos", "Räder &amp; Autos"),
    ("请点击<b>这里</b>付款", "请点击这里付款", "请您点击这里支付", "请您点击<b>这里</b>支付"),
    ("<b>F</b>ahrrad ist da", "Fahrrad ist da", "Das Fahrrad ist da", "Das <b>F</b>ahrrad ist da"),
    ("Rad & Auto", "Rad & Auto", "Räder & Autos < 5", "Räder & Autos < 5"),
]


@pytest.fixture
def shop_page(project, serve, visit, tmp_path):
    """Log translations under the ids 0, 1 and so on, and open a page whose widget holds the first."""
    project.keys.add("shop", rights="translate")

    def open_page(*rows, attributes=""):
        with project._workspace.database.writing() as connection:
            shown = [
                LoggedTranslation(str(n), time.time(), r["source"], r["translation"], 0, None)
                for n, r in enumerate(rows)
            ]
            add_shown(connection, shown)
        (tmp_path / "index.html").write_text(
            f'<meta charset="utf-8"><script src="{serve(project, cors_origins=[origin]).url}/static/widget.js">'
            f'</script><backtalk-feedback translation-id="0" {attributes}>\n  {rows[0]["translation"]}\n'
            "</backtalk-feedback>",
            "utf-8",
        )
        return visit(origin)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as shop:
        threading.Thread(target=shop.serve_forever, args=(0.05,), daemon=True).start()
        origin = f"http://127.0.0.1:{shop.server_port}"
        yield open_page
        shop.shutdown()


def show(page, number, translation):
    page.locator("backtalk-feedback").evaluate(
        "(widget, [id, html]) => { widget.setAttribute('translation-id', id); widget.innerHTML = html; }",
        [str(number), translation],
    )


def suggest(page, shown, text):
    click(page, "Suggest a better one")
    expect(page.get_by_role("textbox")).to_have_value(shown)
    page.get_by_role("textbox").fill(text)
    click(page, "Send")


def said(project):
    return [(record.source, record.rating, record.correction) for record in project.records()]


def test_the_widget_takes_stars_and_a_suggestion_in_the_shops_words(shop_page, project):
    page = shop_page(CAR, attributes='label-thanks="Danke!"')
    page.get_by_role("button", name="4 / 5").dblclick()
    expect(page.get_by_role("status")).to_have_text("Danke!")
    suggest(page, CAR["translation"], "Besser.")
    expect(page.get_by_role("textbox")).to_be_hidden()
    expect(page.get_by_role("status")).to_have_text("Danke!")
    assert said(project) == [(CAR["source"], 4, None), (CAR["source"], None, "Besser.")]
    assert {record.origin for record in project.records()} == {"anonymous"}


def test_neither_the_unchanged_text_nor_a_blank_one_is_sent(shop_page, project):
    page, posts = shop_page(CAR), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.post_data_json))
    click(page, "1 / 5")
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    suggest(page, CAR["translation"], CAR["translation"] + " ")
    expect(page.get_by_role("status")).to_have_text("Change the text first.")
    for text in (" \n", "Das rote Auto."):
        page.get_by_role("textbox").fill(text)
        click(page, "Send")
    expect(page.get_by_role("status")).to_have_text("Thank you. A reviewer will check your suggestion.")
    assert [post.get("correction") for post in posts] == [None, "Das rote Auto."]


def test_the_widget_starts_afresh_when_its_translation_changes(shop_page, project):
    page, held = shop_page(CAR, BIKE), []
    click(page, "Suggest a better one")
    page.get_by_role("textbox").fill("Das rote Auto.")
    page.route("**/v1/feedback", lambda route: held.append(route), times=1)
    click(page, "2 / 5")
    show(page, 1, BIKE["translation"])
    with page.expect_response("**/v1/feedback"):
        held[0].continue_()
    expect(page.get_by_role("status")).to_have_text("Rate this translation")
    click(page, "5 / 5")
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    suggest(page, BIKE["translation"], "Das Rad.")
    expect(page.get_by_role("textbox")).to_be_hidden()
    assert said(project) == [(CAR["source"], 2, None), (BIKE["source"], 5, None), (BIKE["source"], None, "Das Rad.")]


def test_a_rating_whose_reply_was_lost_is_replaced_by_the_next(shop_page, project):
    page = shop_page(CAR)
    lose_replies(page, "**/v1/feedback")
    click(page, "2 / 5")
    expect(page.get_by_role("status")).to_have_text("Not sent. Please try again.")
    page.unroute("**/v1/feedback")
    click(page, "5 / 5")
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    assert (said(project), page.locator(".lit").count()) == ([(CAR["source"], 5, None)], 5)


def test_a_star_can_be_changed_and_nobody_is_thanked_while_a_request_hangs(shop_page, project):
    page, held = shop_page(CAR), []
    click(page, "2 / 5")
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    page.route("**/v1/feedback", lambda route: held.append(route), times=1)
    for name in ("3 / 5", "1 / 5", "4 / 5"):
        click(page, name)
    expect(page.get_by_role("status")).to_have_text("…")
    held[0].continue_()
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    assert (said(project), page.locator(".lit").count()) == ([(CAR["source"], 4, None)], 4)


def test_the_widget_takes_thumbs_and_does_not_ask_to_retry_for_an_unknown_id(shop_page, project):
    page = shop_page(CAR, attributes='thumbs label-down="Schlecht"')
    for name in ("Good translation", "Schlecht"):
        with page.expect_response("**/v1/feedback"):
            click(page, name)
    expect(page.get_by_role("button", pressed=True)).to_have_accessible_name("Schlecht")
    assert [(record.rating, record.scale) for record in project.records()] == [(0, (0, 1))]
    show(page, 7, "Unbekannt.")
    click(page, "Schlecht")
    expect(page.get_by_role("status")).to_have_text("Sorry, this feedback cannot be stored.")
    expect(page.get_by_role("button", pressed=True)).to_have_count(0)


def test_a_suggestion_on_html_keeps_the_tags_and_the_visitors_text_stays_text(shop_page, project):
    page = shop_page(*({"source": f"{n}. {case[0]}", "translation": case[0]} for n, case in enumerate(HTML)))
    for number, (translation, shown, edit, _) in enumerate(HTML):
        show(page, number, translation)
        suggest(page, shown, edit)
        expect(page.get_by_role("textbox")).to_be_hidden()
    assert [record.correction for record in project.records()] == [case[-1] for case in HTML]
    assert not any(loses_placeholders(record.source, record.correction) for record in project.records())
