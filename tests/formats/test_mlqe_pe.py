import pytest

from backtalk.errors import InputError
from backtalk.formats.tools.mlqe_pe import Detokeniser


@pytest.fixture
def save_set(save):
    def save_set(tags):
        texts = {"src": "Ann 's dog , asleep .", "mt": "Anns Katze , die schläft .", "pe": "Anns Hund schläft ."}
        return [save(f"a.{suffix}", f"{text}\n") for suffix, text in (texts | {"tags": tags}).items()]

    return save_set


def test_each_score_is_a_rating(read_text):
    outcome = read_text("a.tsv", 'index\toriginal\ttranslation\tscores\n0\t"Yes\tJa\t[70, 0]\n1\ta\tb\t[101]\n')
    assert [(record.source, record.rating, record.scale) for record in outcome.good] == [
        ('"Yes', 70, (0, 100)),
        ('"Yes', 0, (0, 100)),
    ]
    assert [bad.place for bad in outcome.bad] == ["a.tsv, row 3"]


def test_post_edits_are_detokenised_and_their_spans_move_along(save_set, read_all):
    outcome = read_all(*save_set("BAD OK OK BAD OK BAD OK OK OK BAD BAD OK OK"))
    (record,) = outcome.records
    assert (record.source, record.correction) == ("Ann's dog, asleep.", "Anns Hund schläft.")
    assert record.translation == "Anns Katze, die schläft."
    assert outcome.spans == [[(0, 0), (5, 11), (16, 23), (23, 23)]]


@pytest.mark.parametrize("member", range(4))
def test_any_one_file_stands_for_the_set(save_set, read_all, member):
    assert read_all(save_set("OK BAD OK OK OK OK")[member]).spans == [[(5, 10)]]


@pytest.mark.parametrize(("tags", "cause"), [("OK BAD", "2 tags for 6 words"), ("OK 1", "tag '1'")])
def test_tags_that_do_not_fit_make_a_bad_row(save_set, read_all, tags, cause):
    assert cause in read_all(*save_set(tags)).bad[0].cause


def test_an_incomplete_set_is_refused(save, read_all):
    with pytest.raises(InputError, match=r"missing: a\.pe, a\.tags.*--format parallel"):
        read_all(save("a.src", "a"), save("a.mt", "b"))


@pytest.mark.parametrize(
    ("language", "line", "text"),
    [
        ("de", "Er rief „ Halt “ ( laut ) !", "Er rief „Halt“ (laut)!"),
        ("en-US", "Both “ A ” and “ B ” .", "Both “A” and “B”."),
        ("de", "Kim ' s Rad fährt 30 km / h", "Kim's Rad fährt 30 km/h"),
        ("en", "&quot; well @-@ made &quot; &amp; new", '"well-made" & new'),
    ],
)
def test_detokenising_leaves_no_stray_spaces(language, line, text):
    joined, places = Detokeniser(language)(line)
    assert (joined, len(places)) == (text, len(line.split()))
    assert "".join(joined[start:end] for start, end in places) == text.replace(" ", "")


def test_the_public_files_are_read_whole(read_all, public_data):
    assert len(read_all(public_data / "mlqe-pe/dev.ende.df.short.tsv").records) == 6000
    assert len(read_all(public_data / "mlqe-pe/dev.pe").records) == 1000
