import pytest
import services
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT = 60_000

expect.set_options(timeout=TIMEOUT)


@pytest.fixture(scope="module")
def browser():
    chromium = services.find_program("chromium")
    with sync_playwright() as playwright:
        # Users' browsers restore pages from memory when they go back.
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, ignore_default_args=["--disable-back-forward-cache"]
        )


@pytest.fixture
def visit(browser):
    """Open a page on a new device, or with `beside` in another tab of that page's browser.

    A script error, a breach of the security policy or a request to another host fails the test. The page's
    `questions` are those that it asked in dialogs, and `agrees` is the answer.
    """
    contexts, faults = [], []

    def answer(page, dialog):
        (page.questions if dialog.type in ("confirm", "beforeunload") else faults).append(dialog.message)
        dialog.accept() if page.agrees else dialog.dismiss()

    def open_page(url, phone=False, beside=None):
        shape = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True} if phone else {}
        if beside is None:
            contexts.append(browser.new_context(**shape))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.questions, page.agrees = [], True
        page.set_default_timeout(TIMEOUT)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(request.url),
        )
        page.on("dialog", lambda dialog: answer(page, dialog))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def project(new_project, formal_model):
    return new_project(formal_model)


@pytest.fixture
def start(project, serve, jsonl, visit):
    """Create a campaign, and open its first task."""

    def begin(mode, *rows, phone=False, **options):
        project.campaigns.create(
            "c", jsonl("a.jsonl", rows), mode=mode, annotators=["anna"], repeat=0, seed=1, **options
        )
        page = visit(project.campaigns.links("c", url=serve(project).url)[0].url, phone)
        expect(page.get_by_role("heading")).to_have_text("Welcome, anna")
        page.keyboard.press("Enter")
        return page

    return begin


@pytest.fixture
def projects_for(new_project, formal_model, monkeypatch):
    return services.labelling_projects(new_project, formal_model, monkeypatch)
