import threading

import pytest
import services
from playwright.sync_api import expect


def choose(page, name, text):
    page.get_by_label("Document").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def upload(page):
    page.get_by_role("button", name="Upload").click()


@pytest.mark.parametrize("phone", [False, True])
def test_a_table_is_translated_in_the_chosen_columns(projects_for, serve, visit, monkeypatch, phone):
    page = visit(f"{serve(projects_for('en>de', 'en>fr')).url}/?target=fr", phone)
    monkeypatch.setattr(services.Labelling, "translate", lambda _, texts: ["Il a des vitesses."] * len(texts))
    choose(page, "bikes 2.csv", "sku,<b>name</b>,note\nA1,It has 21 gears.,Keep me.\n")
    expect(page.get_by_label("sku")).to_be_visible()
    upload(page)
    expect(page.locator("#outcome")).to_have_text("Choose the columns to translate.")
    page.get_by_label("<b>name</b>").check()
    upload(page)
    expect(page.locator("#outcome li")).to_contain_text("row 2, column <b>name</b>: ")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download bikes 2.fr.csv").click()
    assert download.value.suggested_filename == "bikes 2.fr.csv"
    assert download.value.path().read_text().endswith("A1,Il a des vitesses.,Keep me.\n")

    page.locator("#text").fill("It has 21 gears.")
    page.get_by_role("button", name="Translate", exact=True).click()
    expect(page.locator("#warnings li")).to_contain_text("number")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_progress_survives_a_reload_and_a_document_can_be_cancelled(projects_for, serve, visit, monkeypatch):
    client, pace = serve(projects_for("en>de")[0], max_document_bytes=100_000), threading.Semaphore(3)
    real = services.Labelling.translate
    monkeypatch.setattr(services.Labelling, "translate", lambda *given: pace.acquire(timeout=60) and real(*given))
    page = visit(client.url)
    for name, text, words in (("a.txt", "x" * 100_001, "over the limit of 0.1 MB"), ("a.docx", "broken", "a.docx")):
        choose(page, name, text)
        upload(page)
        expect(page.locator("#outcome")).to_contain_text(words)
    choose(page, "a.txt", "".join(f"This is the line with the number {n}.\n\n" for n in range(300)))
    upload(page)
    services.eventually(lambda: page.locator("progress").evaluate("bar => bar.value") > 0)
    page.reload()
    expect(page.locator("#document-bar")).to_contain_text("%")
    with page.expect_response(lambda response: response.status == 204):
        page.get_by_role("button", name="Cancel").click()
    pace.release(1000)
    expect(page.locator("#outcome")).to_have_text("Cancelled.")
    expect(page.get_by_role("button", name="Upload")).to_be_enabled()
