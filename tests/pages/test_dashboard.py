"""The operator's pages."""

import shutil

import pytest
from playwright.sync_api import expect

from .actions import CAR, click, press


@pytest.fixture
def add_version(formal_model):
    return lambda project, number: shutil.copytree(formal_model, project.path / "versions" / str(number))


def sign_in(page, key):
    page.get_by_label("Key").fill(key)
    press(page, "Enter")


def test_the_dashboard_shows_text_as_text_and_switches_versions(new_project, formal_model, add_version, serve, visit):
    attack = "<img src=x onerror=alert(1)>"
    project = new_project(formal_model, {"source": attack, "correction": "<script>alert(2)</script>"})
    add_version(project, 1)
    key = project.keys.add("me", rights="admin").key
    page = visit(f"{serve(project).url}/dashboard", phone=True)
    sign_in(page, key)
    expect(page.get_by_text(attack)).to_be_visible()
    expect(page.locator("#verdict")).to_have_text("unknown")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for button, current in (("Promote", "1"), ("Roll back", "0")):
        click(page, button)
        expect(page.locator(".tiles strong").first).to_have_text(current)
    page.get_by_role("link", name="The whole audit").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("not known")


@pytest.mark.parametrize("name", ["Roll back", "Promote"])
def test_a_switch_from_an_outdated_page_is_refused_beside_its_button(project, add_version, serve, visit, name):
    for number in (1, 2):
        add_version(project, number)
        project.promote(number)
    page = visit(f"{serve(project).url}/dashboard", phone=True)
    project.rollback()
    button = page.get_by_role("button", name=name).last
    button.click()
    expect(page.locator("#message")).to_be_in_viewport()
    assert abs(page.locator("#message").bounding_box()["y"] - button.bounding_box()["y"]) < 100
    assert (project.status().current, "version 2" in page.questions[0]) == (1, True)
    click(page, "Reload the page")
    expect(page.locator(".tiles strong").first).to_have_text("1")


def test_suggestions_are_shown_in_full_and_can_be_approved_or_rejected(project, serve, visit):
    client, long = serve(project), "Das rote Auto, " * 20 + "<b>Ende</b>"
    for name, correction in (("a/../b?c", long), ("b", "Unsinn.")):
        client.post("/v1/feedback", json=CAR | {"id": name, "correction": correction}).raise_for_status()
    page = visit(f"{client.url}/dashboard", phone=True)
    expect(page.locator(".tiles")).to_contain_text("2 awaiting approval")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    click(page.get_by_role("listitem").filter(has_text=long), "Approve")
    expect(page.locator(".tiles")).to_contain_text("1 awaiting approval")
    click(page, "Reject")
    expect(page.get_by_role("listitem").filter(has_text="Unsinn.").locator(".badge.bad")).to_have_text("rejected")
    assert [project.fate(name).moderation for name in ("a/../b?c", "b")] == ["approved", "rejected"]


def test_the_dashboard_names_damage(project, add_version, serve, visit):
    folder = add_version(project, 1)
    project.promote(1)
    url = serve(project).url
    shutil.rmtree(folder)
    [sentence] = project.status().damage
    expect(visit(f"{url}/dashboard").get_by_text(sentence.replace("`", ""))).to_be_visible()


@pytest.mark.parametrize("rights", ["admin", "translate"])
def test_back_after_signing_out_does_not_show_the_page_again(project, serve, visit, rights):
    key = project.keys.add("me", rights=rights).key
    page = visit(f"{serve(project).url}/sign-in")
    sign_in(page, key)
    click(page, "Sign out")
    expect(page.get_by_label("Key")).to_be_visible()
    with page.expect_request(lambda request: request.is_navigation_request() and "sign-in" not in request.url):
        page.evaluate("history.back()")
    expect(page.get_by_label("Key")).to_be_visible()
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()


def test_the_api_docs_need_no_other_host(project, serve, visit):
    expect(visit(f"{serve(project).url}/docs").get_by_text("/v1/translate")).to_be_visible()
