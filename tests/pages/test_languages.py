import pytest
import services
from playwright.sync_api import expect

PHONE = pytest.mark.parametrize("phone", [False, True])


@pytest.fixture
def pair(projects_for):
    return projects_for("en>de", "en>ar")


def choose(page, label):
    page.locator("#languages summary").click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name=label).click()
    expect(page.locator("#languages summary")).to_have_text(label)


@PHONE
def test_each_tab_keeps_its_language(pair, serve, visit, phone):
    url = serve(pair).url
    german = visit(url, phone)
    arabic = visit(url, beside=german)
    choose(arabic, "English → Arabic")
    for page, start in ((german, "DE:"), (arabic, "AR:")):
        page.locator("#text").fill("Good morning.")
        page.get_by_role("button", name="Translate", exact=True).click()
        expect(page.locator("#result")).to_contain_text(start)

    arabic.get_by_role("link", name="Glossary").click()
    arabic.locator("#add input").nth(0).fill("bike")
    arabic.locator("#add input").nth(1).fill("دراجة")
    arabic.keyboard.press("Enter")
    services.eventually(pair[1].glossary.list)
    assert pair[0].glossary.list() == []
    choose(arabic, "English → German")
    assert arabic.url == f"{url}/dashboard/glossary?target=de"


def test_the_dashboard_acts_on_its_project_after_one_sign_in(pair, serve, visit, jsonl):
    key = pair[0].keys.add("me", rights="admin").key
    page = visit(f"{serve(pair).url}/dashboard/import?target=ar")
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    page.locator("#feedback [type=file]").set_input_files(jsonl("a.jsonl", [{"source": "Yes.", "correction": "نعم."}]))
    page.locator("#feedback button.primary").click()
    page.get_by_role("link", name="Go to the next step").click()
    page.get_by_role("link", name="Feedback", exact=True).click()
    page.get_by_label("Words").fill("Yes")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=Yes**")
    expect(page.get_by_text("نعم.")).to_be_visible()
    assert [len(list(each.records())) for each in pair] == [0, 1]
    choose(page, "English → German")
    expect(page.get_by_text("نعم.")).to_be_hidden()


def test_a_reviewer_is_told_that_the_key_is_for_another_language(pair, serve, visit):
    key = pair[1].keys.add("amira", rights="annotate").key
    page = visit(serve(pair).url)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    page.wait_for_url("**/dashboard/review?target=ar")
    page.locator("#languages summary").click()
    page.get_by_role("link", name="English → German").click()
    expect(page.get_by_role("alert")).to_contain_text("only in the project that made it")


def test_an_annotators_link_finds_its_project(pair, serve, visit, jsonl):
    file = jsonl("a.jsonl", [{"source": "Yes.", "translation": "نعم."}])
    for project in pair:
        project.campaigns.create("c", file, mode="stars", annotators=["anna"], repeat=0)
    page = visit(pair[1].campaigns.links("c", url=serve(pair).url)[0].url)
    expect(page.get_by_role("heading")).to_have_text("Welcome, anna")
    page.keyboard.press("Enter")
    expect(page.get_by_text("نعم.")).to_have_attribute("dir", "rtl")
    page.keyboard.press("4")
    page.keyboard.press("Enter")
    services.eventually(lambda: list(pair[1].records()))
    assert list(pair[0].records()) == []
