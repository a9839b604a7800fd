import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from services import eventually

SOURCE, FORMAL = "You see the red car.", "Sie sehen das rote Auto."


@pytest.mark.parametrize("retention_days", [30, 0])
def test_the_translate_page_takes_stars_marks_and_a_correction(project, serve, visit, retention_days):
    page = visit(serve(project, retention_days=retention_days).url)
    page.get_by_label("English").fill(SOURCE)
    page.keyboard.press("Control+Enter")
    for name in ("2 of 5", "Mark errors"):
        page.get_by_role("button", name=name).click()
    page.get_by_role("checkbox", name="Sie", exact=True).click()
    page.get_by_role("button", name="Correct it").click()
    page.get_by_label("The corrected translation").fill("<b>du</b>")
    page.get_by_role("button", name="Send feedback").click()
    expect(page.locator("#result")).to_contain_text("<b>du</b>Thank you.")
    [record] = project.records()
    assert (record.translation, record.rating, record.errors[0].end, record.correction) == (FORMAL, 2, 3, "<b>du</b>")


def test_the_dashboard_shows_text_as_text_and_switches_versions(new_project, formal_model, serve, visit):
    attack = "<img src=x onerror=alert(1)>"
    project = new_project(formal_model, {"source": attack, "correction": "<script>alert(2)</script>"})
    shutil.copytree(formal_model, project.path / "versions" / "1")
    key = project.keys.add("me", rights="admin").key
    page = visit(f"{serve(project).url}/dashboard", phone=True)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text(attack)).to_be_visible()
    expect(page.locator("#verdict")).to_have_text("unknown")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for button, current in (("Promote", "1"), ("Roll back", "0")):
        page.get_by_role("button", name=button).click()
        expect(page.locator(".tiles strong").first).to_have_text(current)
    page.get_by_role("link", name="The whole audit").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("not known")


def test_the_api_docs_need_no_other_host(project, serve, visit):
    expect(visit(f"{serve(project).url}/docs").get_by_text("/v1/translate")).to_be_visible()


def test_the_widget_works_on_a_shops_page_without_a_key(project, serve, visit, tmp_path):
    key = project.keys.add("shop", rights="translate").key
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{shop.server_port}"
        client = serve(project, cors_origins=[origin])
        answer = client.post("/v1/translate", json={"text": SOURCE}, headers={"Authorization": f"Bearer {key}"})
        [shown] = answer.json()["translations"]
        (tmp_path / "index.html").write_text(
            f'<script src="{client.url}/static/widget.js"></script>'
            f'<backtalk-feedback translation-id="{shown["id"]}" label-thanks="Danke!">{FORMAL}</backtalk-feedback>'
        )
        page = visit(origin)
        page.get_by_role("button", name="4 / 5").click()
        expect(page.get_by_role("status")).to_have_text("Danke!")
        page.get_by_role("button", name="Suggest a better one").click()
        expect(page.get_by_role("textbox")).to_have_value(FORMAL)
        page.get_by_role("textbox").fill("Besser.")
        page.get_by_role("button", name="Send").click()
        eventually(lambda: project.status().records == 2)
        shop.shutdown()
    assert [(r.source, r.rating, r.correction, r.origin) for r in project.records()] == [
        (SOURCE, 4, None, "anonymous"),
        (SOURCE, None, "Besser.", "anonymous"),
    ]
