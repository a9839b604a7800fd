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


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def fits(page):
    """Whether the page needs no scrolling to the side. On a phone, wide content would also widen the window."""
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def is_beside(message, button):
    expect(message).to_be_in_viewport()
    first, second = sorted((message.bounding_box(), button.bounding_box()), key=lambda box: box["y"])
    return second["y"] - first["y"] - first["height"] < 100
