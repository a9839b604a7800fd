"""The reports are files, which must be readable on a phone."""

import pytest
import toy
from panels import Crowd

# Lists whatever reaches past the screen's edge, and each short word that is broken over two lines.
FAULTS = """() => {
  const faults = [], width = document.documentElement.clientWidth;
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const each of document.querySelectorAll("main *:not(svg *)"))
    if (each.getBoundingClientRect().right > width + 0.5) faults.push("off screen: " + each.outerHTML.slice(0, 80));
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode())
    for (const word of texts.currentNode.data.matchAll(/(?<!\\S)\\p{L}{2,20}(?!\\S)/gu)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) faults.push("broken: " + word[0]);
    }
  return faults;
}"""


@pytest.fixture(params=[360, 900, 1280])
def read(browser, request):
    def open_report(path):
        page.set_content(path.read_text("utf-8"))
        assert page.evaluate(FAULTS) == []
        return page

    page = browser.new_page(viewport={"width": request.param, "height": 700})
    yield open_report
    page.close()


def test_a_verdict_shows_its_differences_and_explains_its_measures(first_run, read):
    page = read(first_run.result.report)
    for label in ("Difference", "p"):
        assert page.locator(f'td[data-label="{label}"]').first.is_visible()
    assert page.locator(".measures dt").all_inner_texts() == ["chrF", "BLEU", "TER", "GLEU", "METEOR", "p"]


def test_an_inconclusive_verdict_lists_the_next_steps(new_project, formal_model, read):
    rows = [{"source": s, "translation": t, "rating": 5 - at % 2} for at, (s, t) in enumerate(toy.pairs("du", 0, 120))]
    page = read(new_project(formal_model, *rows).learn(method="filtered").report)
    assert page.locator(".steps code").first.inner_text() == "backtalk trial start 1"
    assert page.get_by_text("/dashboard").is_visible()


def test_an_audit_shows_the_flagged_raters(new_project, read):
    rows = (row.to_dict() for row in Crowd(faults=("random", "constant", "contrary")).records(0))
    page = read(new_project("no/model", *rows).audit().report)
    assert sorted(page.locator("th .badge").all_inner_texts()) == ["constant", "contrary", "random"]
