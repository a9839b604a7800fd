import pytest

from backtalk.errors import InputError


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.en", "a.de"), ("a-src.eng.txt", "a-ref.deu.txt"), ("a.EN-us", "a.de_DE"), ("en.txt", "a_de.txt")],
)
def test_language_suffixes_give_the_roles_in_any_order(save, read_all, source, target):
    outcome = read_all(save(target, "Ja\r\nNein"), save(source, "Yes\nNo\n\n"))
    assert (outcome.pairs, outcome.notes) == ([("Yes", "Ja"), ("No", "Nein")], [])


def test_regions_tell_two_varieties_of_a_language_apart(save, read_all):
    paths = save("a.en-GB", "colour"), save("a.en-US", "color")
    assert read_all(*paths, source_language="en-US", target_language="en-GB").pairs == [("color", "colour")]


def test_other_names_need_the_format_and_go_by_order_with_a_note(save, read_all):
    paths = save("a.src", "Yes"), save("a.mt", "Jo"), save("a.txt", "Ja")
    outcome = read_all(*paths, format="parallel")
    assert outcome.records[0].to_dict() == {"source": "Yes", "translation": "Jo", "correction": "Ja"}
    assert "a.mt as the translation" in outcome.notes[0]
    with pytest.raises(InputError, match="--format parallel"):
        read_all(save("one.txt", "Yes"), save("two.txt", "Ja"))


def test_several_pairs_and_other_files_are_separate_inputs(save, read_all):
    table = save("c.csv", "source,correction\nx,x")
    outcome = read_all(*(save(name, "x") for name in ["a.de", "a.en", "b.de", "b.en"]), table)
    assert outcome.names == ["a.en + a.de", "b.en + b.de", "c.csv"]


def test_only_line_feeds_and_returns_end_a_line(save, read_all):
    text = " a\u2028b\x0cc\x85d\te "
    assert read_all(save("a.en", f"{text}\rx"), save("a.de", "y\nz")).pairs == [(text, "y"), ("x", "z")]


def test_unequal_line_counts_are_refused(save, read_all):
    with pytest.raises(InputError, match=r"a\.en has 3, a\.de has 2"):
        read_all(save("a.en", "a\nb\nc\n"), save("a.de", "a\nb\n"))


def test_a_line_that_is_empty_on_one_side_is_a_bad_row(save, read_all):
    (bad,) = read_all(save("a.en", "a\n\nc\nd"), save("a.de", "a\n\n\nd")).bad
    assert (bad.place, bad.cause) == ("a.en + a.de, line 3", "the reference is empty")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.en", "a.fr"], "language `fr`"),
        (["a.en", "b.en"], "must be the source"),
        (["a.de", "b.de"], "must be the source"),
        (["a.en", "a.de", "b.de", "c.de"], "two different files"),
        (["a.en"], "name all the files"),
    ],
)
def test_files_that_make_no_pair_are_refused(save, read_all, names, message):
    with pytest.raises(InputError, match=message):
        read_all(*(save(name, "x") for name in names))
