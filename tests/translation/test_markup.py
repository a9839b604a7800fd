import pytest

from backtalk.translation.markup import cut_html, join_html

LENGTH = 200_000


@pytest.mark.parametrize("opening", ["<script", "<script></script ", "<!--"])
def test_code_or_a_comment_that_never_closes_is_kept_to_the_end(opening):
    kept = opening * (LENGTH // len(opening))
    assert cut_html(f"Hello {kept}") == ["Hello ", kept, ""]


@pytest.mark.parametrize("unit", ["<", "<!", "<a ", "&", "&#1", "&a"])
def test_a_long_run_of_unfinished_markup_is_text(unit):
    count = LENGTH // len(unit)
    pieces = cut_html(unit * count)
    assert pieces == [unit * count]
    assert join_html(pieces, pieces) == unit.replace("&", "&amp;").replace("<", "&lt;") * count


def test_thousands_of_comments_and_tags_stay_in_their_places():
    pieces = cut_html("<b>a</b><!-- c -->" * 10_000)
    translations = [piece.replace("a", "<i>") for piece in pieces[::2]]
    assert join_html(pieces, translations) == "<b>&lt;i&gt;</b><!-- c -->" * 10_000
