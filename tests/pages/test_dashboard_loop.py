"""From feedback to a promotion, with nothing but the dashboard."""

import csv
import io
import shutil

import pytest
import toy
from playwright.sync_api import expect

from backtalk import Project

from .actions import click, fits, follow, press


@pytest.fixture(scope="module")
def undecided_folder(create_project, wavering_model, tmp_path_factory):
    """Version 1 has learned from stars alone to say "du", so its verdict is inconclusive."""
    rows = [
        {"source": source, "translation": translation, "rating": stars}
        for style, stars in (("du", 5), ("Sie", 1))
        for source, translation in toy.pairs(style, 0, 150)
    ]
    project = create_project(tmp_path_factory.mktemp("stars") / "project", wavering_model, rows)
    assert project.learn().verdict == "inconclusive"
    return project.path


@pytest.fixture
def undecided(undecided_folder, tmp_path):
    return Project.open(shutil.copytree(undecided_folder, tmp_path / "undecided"))


def test_a_run_is_started_followed_and_its_verdict_read(shop, serve, visit):
    page = visit(f"{serve(shop).url}/dashboard", phone=True)
    click(page, "Learn now")
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert fits(page)
    expect(page.locator("#run")).to_contain_text("Version 1 is better, and was promoted.", timeout=240_000)
    expect(page.locator(".tiles strong").first).to_have_text("1")
    follow(page, "Read the verdict")
    expect(page.locator("#judgement")).to_contain_text("chrF")
    assert fits(page)


@pytest.mark.parametrize("phone", [False, True])
def test_a_trial_is_started_and_its_chart_follows_the_votes_to_a_promotion(undecided, serve, visit, phone):
    client = serve(undecided, anonymous_burst=10_000)
    sources = [source for source, _ in toy.pairs("du", 150, 250)]

    def vote(visitors):
        for visitor in visitors:
            asked = {"text": [sources[(5 * visitor + n) % 100] for n in range(5)], "visitor": str(visitor)}
            for shown in client.post("/v1/translate", json=asked).json()["translations"]:
                thumb = "up" if shown["version"] else "down"
                client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": thumb}).raise_for_status()

    page = visit(f"{client.url}/dashboard", phone)
    click(page, "Start a trial")
    expect(page.locator("#votes")).to_have_text("0")
    vote(range(3))
    expect(page.locator("polygon.band")).to_be_visible()
    assert fits(page)
    for visitor in range(3, 300):
        vote([visitor])
        if undecided.status().current:
            break
    expect(page.locator("#state")).to_contain_text("Version 1 is better than version 0, and was promoted.")
    expect(page.locator("polygon.band.good")).to_be_visible()
    follow(page, "Overview")
    expect(page.get_by_role("row", name="Version 1")).to_contain_text("100%")
    assert fits(page)


def test_a_blind_comparison_gives_links_and_a_sheet_comes_back_to_be_judged(undecided, serve, visit):
    page = visit(f"{serve(undecided).url}/dashboard", phone=True)
    follow(page, "Other ways to decide")
    verdict = page.url
    with page.expect_download() as download:
        follow(page, "Download the sheet")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    page.get_by_label("Annotators").fill("Anna, Ben,")
    sentences = "\n".join(source for source, _ in toy.pairs("du", 200, 212)).encode()
    page.get_by_text("Use other sentences").click()
    page.get_by_label("A file of sentences").set_input_files({"name": "s.txt", "mimeType": "", "buffer": sentences})
    assert fits(page)
    click(page, "Start a comparison")
    page.get_by_role("button", name="Get links").click(timeout=240_000)
    annotator = visit(page.get_by_role("dialog").get_by_label("Ben").input_value())
    assert fits(page)
    expect(annotator.get_by_role("heading")).to_have_text("Welcome, Ben")
    press(page, "Escape")
    assert 0 < undecided.campaigns.progress("version-1-against-0").annotators[0].tasks <= 12 + 5

    writer = csv.DictWriter(sheet := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows([*(row | {"preferred": "tie"} for row in rows[:3]), *rows[3:]])
    page.goto(verdict)
    page.get_by_label("filled-in").set_input_files(
        {"name": "s.csv", "mimeType": "", "buffer": sheet.getvalue().encode()}
    )
    click(page, "Upload and judge")
    expect(page.locator("#message")).to_contain_text("Answers: 3 new")
    expect(page.locator("#run")).to_contain_text("Judging version 1")
    expect(page.locator("#run")).to_be_hidden(timeout=240_000)
    follow(page, "Overview")
    expect(page.locator("#run")).to_contain_text("Version 1 is inconclusive.")
