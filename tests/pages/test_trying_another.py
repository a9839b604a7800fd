"""The button "Try another", on the translate page and in the widget."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import services
from playwright.sync_api import expect

from .actions import click, fits, word

SOURCE, USUAL = "Your bike is ready.", "Ihr Rad ist fertig."


@pytest.fixture
def project(new_project, tmp_path, monkeypatch):
    return services.synonyms_project(new_project, tmp_path, monkeypatch)


def translated(page, source=SOURCE):
    page.get_by_label("English").fill(source)
    page.get_by_role("button", name="Translate", exact=True).click()
    return page.locator("#result .text")


def offer(page):
    return page.get_by_role("button", name="Try another")


@pytest.mark.parametrize("phone", [False, True])
def test_the_page_offers_another_after_a_mark_or_a_thumb_down(project, serve, visit, phone):
    page = visit(serve(project, retry="all").url, phone)
    expect(shown := translated(page)).to_have_text(USUAL)
    click(page, "Mark errors")
    word(page, "Rad").click()
    click(page, "Send feedback")
    expect(offer(page)).to_be_focused()
    assert fits(page)
    page.keyboard.press("Enter")
    expect(shown).to_contain_text("Fahrrad")
    second = shown.text_content()
    page.locator(".thumbs button").last.click()
    click(page, "Send feedback")
    offer(page).press("Enter")
    expect(shown).not_to_have_text(second)
    third = shown.text_content()
    click(page, "5 of 5")
    click(page, "Send feedback")
    expect(page.locator("#result")).to_contain_text("Thank you.")
    expect(offer(page)).to_have_count(0)
    assert [record.translation for record in project.records()] == [USUAL, second, third]


@pytest.mark.parametrize("retry", ["all", "trusted"])
def test_the_page_offers_nothing_that_it_cannot_give(project, serve, visit, retry):
    page = visit(serve(project, retry=retry).url)
    translated(page, "is")
    click(page, "1 of 5")
    click(page, "Send feedback")
    expect(page.locator("#result")).to_contain_text("Thank you.")
    if retry == "trusted":
        expect(offer(page)).to_have_count(0)
    else:
        offer(page).press("Enter")
        expect(page.locator("#result")).to_contain_text("There is no other translation")
        expect(offer(page)).to_be_disabled()


@pytest.fixture
def shop_origin(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as shop:
        threading.Thread(target=shop.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{shop.server_port}"
        shop.shutdown()


@pytest.mark.parametrize(("phone", "format"), [(False, "html"), (True, "text")])
def test_the_widget_replaces_its_content_and_text_stays_text(
    project, serve, visit, shop_origin, tmp_path, phone, format
):
    client = serve(project, retry="all", cors_origins=[shop_origin])
    body = {"text": f"<p>{SOURCE}</p>", "format": format}
    [shown] = client.post("/v1/translate", json=body).json()["translations"]
    (tmp_path / "index.html").write_text(
        f'<meta name="viewport" content="width=device-width"><script src="{client.url}/static/widget.js"></script>'
        f'<backtalk-feedback thumbs translation-id="{shown["id"]}">{USUAL}</backtalk-feedback>'
    )
    page = visit(shop_origin, phone)
    widget = page.locator("backtalk-feedback")
    expect(offer(page)).to_have_count(0)
    click(page, "Bad translation")
    expect(offer(page)).to_be_visible()
    assert fits(page)
    offer(page).click()
    expect(widget).not_to_have_attribute("translation-id", shown["id"])
    assert widget.locator("p").count() == (format == "html")
    content = widget.evaluate("(host, html) => html ? host.innerHTML : host.textContent", format == "html")
    click(page, "Good translation")
    expect(page.get_by_role("status")).to_have_text("Thank you!")
    assert [record.translation for record in project.records()] == [shown["translation"], content]
    assert content != shown["translation"]
