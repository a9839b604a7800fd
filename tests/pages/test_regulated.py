from concurrent.futures import ThreadPoolExecutor

import toy
from playwright.sync_api import expect

REFERENCES = dict(toy.pairs("du", 0, 8))


def test_a_regulated_campaign_asks_for_both_kinds_and_its_learner_steps_on_the_answers(project, serve, jsonl, visit):
    settings = {"batch_lines": 4, "actions": "reg2", "regulator": "random", "correction_share": 0.5}
    lines = jsonl("lines.jsonl", [{"source": source} for source in REFERENCES])
    project.campaigns.create("c", lines, mode="regulated", annotators=["anna"], settings=settings)
    page = visit(project.campaigns.links("c", url=serve(project).url)[0].url)
    expect(page.get_by_role("heading")).to_have_text("Welcome, anna")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading")).to_have_text("No task is waiting")
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(project.campaigns.learn, "c")
        try:
            for number in range(1, 9):
                expect(page.get_by_text(f"Task {number}", exact=True)).to_be_visible()
                if page.get_by_role("heading").inner_text() == "Correct the translation":
                    page.get_by_role("textbox").fill(REFERENCES[page.locator(".source .text").inner_text()])
                else:
                    page.get_by_role("checkbox", name="Sie", exact=True).click()
                page.get_by_role("button", name="Next").click()
            expect(page.get_by_role("heading")).to_have_text("All done. Thank you!")
        finally:
            project.campaigns.close("c")
        result = learning.result()
    records, manifest = list(project.records()), project._workspace.versions.manifest(result.version)
    assert {data.kind: data.learned for data in result.lessons} == {"correction": 4, "marking": 4}
    assert (manifest.curve.steps, manifest.feedback.learned) == (2, [(1, 8)])
    assert project.campaigns.progress("c").spending.spent == sum(r.keystrokes + r.clicks for r in records) >= 12
    assert project.status().current == 0
