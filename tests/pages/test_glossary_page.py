"""The glossary's page."""

from playwright.sync_api import expect

from .actions import click, press


def test_terms_are_managed_on_a_phone_and_shown_as_text(new_project, formal_model, serve, visit):
    rows = [
        {"source": f"{en} cart", "translation": f"{de} Wagen", "correction": f"{de} Warenkorb"}
        for en, de in (("Your", "Dein"), ("My", "Mein"))
    ]
    project, markup = new_project(formal_model, *rows), "<img src=x onerror=alert(1)>/?#"
    key = project.keys.add("me", rights=["admin", "translate"]).key
    page = visit(f"{serve(project).url}/dashboard/glossary", phone=True)
    page.get_by_label("Key").fill(key)
    press(page, "Enter")
    page.get_by_role("link", name="Glossary").click()
    expect(page.locator("#terms")).to_have_text("The glossary is empty.")
    page.get_by_label("Term in English").fill(markup)
    page.get_by_label("This is a name").check()
    click(page, "Add")
    expect(page.locator("#terms strong")).to_have_text(markup)
    for content, message in ((b"en,de\nbell,\n", "a.csv, row 2"), (b"en,de\nbell," + b"Klingel" * 9, "1 added")):
        page.locator("#file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
        page.get_by_role("button", name="Import").click()
        expect(page.locator("#message")).to_contain_text(message)
    click(page, "Accept cart")
    expect(page.locator("#suggestions")).to_have_text("There is nothing to suggest yet.")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Search the terms").fill("IMG")
    expect(page.locator("#count")).to_have_text("1 of 3")
    click(page, "Remove")
    expect(page.locator("#count")).to_have_text("0 of 2")
    assert [term.source for term in project.glossary.list()] == ["bell", "cart"]
