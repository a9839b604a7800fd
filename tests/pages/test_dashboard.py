"""The operator's pages."""

import shutil

import pytest
from playwright.sync_api import expect

from .actions import CAR, click, fits, follow, is_beside, press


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
    expect(page.locator("#verdict")).to_have_text("unknown")
    assert fits(page)
    follow(page, "The whole audit")
    expect(page.get_by_role("heading", level=1)).to_contain_text("not known")
    follow(page, "← Back to the dashboard")
    follow(page, "Feedback")
    expect(page.get_by_text(attack)).to_be_visible()
    follow(page, "Versions")
    for button, current in (("Promote", 1), ("Roll back", 0)):
        click(page, button)
        expect(page.locator(f"#version-{current}")).to_contain_text("current")
    click(page, "Resume promotion")
    expect(page.get_by_text("promotion is paused")).to_be_hidden()
    assert (project.status().current, project.status().paused) == (0, False)


@pytest.mark.parametrize("name", ["Roll back", "Promote"])
def test_a_switch_from_an_outdated_page_is_refused_beside_its_button(project, add_version, serve, visit, name):
    for number in (1, 2):
        add_version(project, number)
        project.promote(number)
    page = visit(f"{serve(project).url}/dashboard/versions", phone=True)
    page.route("**/dashboard/versions", lambda route: route.abort())
    project.rollback()
    button = page.get_by_role("button", name=name).last
    button.click()
    expect(page.locator("#message")).to_be_in_viewport()
    assert abs(page.locator("#message").bounding_box()["y"] - button.bounding_box()["y"]) < 100
    assert (project.status().current, "version 2" in page.questions[0]) == (1, True)
    page.unroute("**/dashboard/versions")
    click(page, "Reload the page")
    expect(page.locator("#version-1")).to_contain_text("current")


def test_suggestions_are_shown_in_full_and_can_be_approved_or_rejected(project, serve, visit):
    client, long = serve(project), "Das rote Auto, " * 20 + "<b>Ende</b>"
    for name, correction in (("a/../b?c", long), ("b", "Unsinn.")):
        client.post("/v1/feedback", json=CAR | {"id": name, "correction": correction}).raise_for_status()
    page = visit(f"{client.url}/dashboard/feedback", phone=True)
    expect(page.get_by_text("awaiting approval")).to_have_count(2)
    assert fits(page)
    click(page.get_by_role("listitem").filter(has_text="<b>Ende</b>"), "Approve")
    expect(page.get_by_text("awaiting approval")).to_have_count(1)
    click(page, "Reject")
    expect(page.get_by_role("listitem").filter(has_text="Unsinn").locator(".badge.bad")).to_have_text("rejected")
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


def test_a_link_to_a_report_goes_through_signing_in_and_a_key_without_the_right_is_told_why(learned_shop, serve, visit):
    keys = {right: learned_shop.keys.add(right, rights=right).key for right in ("translate", "admin")}
    page = visit(f"{serve(learned_shop).url}/dashboard/versions/1", phone=True)
    sign_in(page, keys["translate"])
    expect(page.get_by_role("alert")).to_contain_text("needs a key with the right admin")
    sign_in(page, keys["admin"])
    expect(page.get_by_role("heading", level=1)).to_contain_text("Version 1 is better")
    follow(page, "← Back to the dashboard")
    expect(page.get_by_role("row", name="chrF")).to_be_visible()
    assert fits(page)


@pytest.mark.parametrize("phone", [False, True])
def test_a_file_is_refused_beside_the_button_then_imported_searched_and_retracted(project, serve, visit, phone):
    rows = "Englisch;translation;rating\nThe oil.;Das Öl.;80\nThe bell.;Die Klingel.;20\nThe car.;Das Auto.;viel\n"
    page = visit(f"{serve(project).url}/dashboard", phone)
    follow(page, "Upload feedback")
    form, message = page.locator("#feedback"), page.locator("#message")
    form.get_by_label("Files").set_input_files({"name": "a b.csv", "mimeType": "", "buffer": rows.encode("cp1252")})
    click(form, "Import")
    expect(message).to_contain_text("the option “Columns”")
    assert is_beside(message, form.get_by_role("button", name="Import"))
    form.get_by_label("Columns").fill("Englisch=source")
    form.get_by_label("Scale").fill("0:100")
    click(form, "Check only")
    expect(message).to_contain_text("nothing was imported: 2 new, 0 duplicates, 1 bad")
    form.get_by_label("Skip bad rows").check()
    click(form, "Import")
    expect(message).to_contain_text("Import 1: 2 new")
    assert fits(page)
    follow(page, "a b.csv")
    page.get_by_label("Words").fill("öl")
    press(page, "Enter")
    expect(page.get_by_role("listitem")).to_have_count(1)
    expect(page.get_by_role("listitem")).to_contain_text("Rated 80, from 0 to 100")
    assert fits(page)
    follow(page, "Import")
    click(page, "Retract")
    expect(message).to_have_text("Records retracted: 2.")
    assert project.status().records == 0


def test_the_api_docs_need_no_other_host(project, serve, visit):
    expect(visit(f"{serve(project).url}/docs").get_by_text("/v1/translate")).to_be_visible()


def test_a_refused_answer_is_reported_beside_the_buttons_of_a_long_task(start):
    long = {"source": "The red car is here. " * 60, "translation": "Das rot Auto ist hier. " * 60}
    page = start("stars", long, long | {"source": "The old car is here. " * 60}, phone=True)
    page.route("**/v1/annotation/tasks/*", lambda route: route.fulfill(status=422, json={"error": "It is not valid."}))
    # A page that is already open learns of the route a moment later, and a key press can overtake that.
    page.reload()
    expect(page.get_by_text("Task 1", exact=True)).to_be_visible()
    press(page, "4", "Enter")
    expect(page.locator("#message")).to_contain_text("Task 1 was not saved.")
    (onward := page.get_by_role("button", name="Next")).scroll_into_view_if_needed()
    assert is_beside(page.locator("#message"), onward)
