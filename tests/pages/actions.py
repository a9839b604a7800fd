"""What a user does on the pages, and sentences to do it with."""

from playwright.sync_api import expect

CAR = {"source": "The red car.", "translation": "Das rot Auto."}
BIKE = {"source": "The bike.", "translation": "Rad."}
BELL = {"source": "The loud bell.", "translation": "Die laut Klingel."}


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, name, **options):
    page.get_by_role("button", name=name).click(**options)


def word(page, text):
    return page.get_by_role("checkbox", name=text, exact=True)


def stored(page, project):
    expect(page.locator("#saved")).to_have_text("Saved")
    return list(project.records())


def spans(record):
    return [(span.start, span.end) for span in record.errors]


def lose_replies(page, pattern):
    """Let the requests reach the server, and drop the connection before the replies arrive."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose)
