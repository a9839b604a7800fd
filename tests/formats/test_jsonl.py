import json

import pytest

from backtalk.errors import InputError

GOOD = {"source": "Yes", "correction": "Ja"}


def lines(*objects):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"source": "a", "correction": ', "not valid JSON"),
        ("[1]", "must be an object"),
        ('{"source": "a", "translation": "b"}', "holds no feedback"),
        ('{"source": "a", "translation": "b", "rating": NaN}', "holds no feedback"),
        ('{"source": "a", "translation": "b", "rating": 7}', "off the scale 1 to 5"),
        ('{"source": "a", "source": "b", "correction": "c"}', "'source' twice"),
        ('{"source": "a", "correction": "b", "reference": "c"}', "--column reference=extra"),
        ('{"source": "a", "correction": "b", "note": "\\ud83d"}', "broken Unicode"),
        pytest.param('{"note": ' + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_read(read_text, line, cause):
    outcome = read_text("a.jsonl", lines(GOOD) + f"\n{line}\n" + lines(GOOD))
    (bad,) = outcome.bad
    assert (bad.place, len(outcome.good)) == ("a.jsonl, line 3", 2)
    assert cause in bad.cause


def test_one_array_is_read_item_by_item(read_text):
    outcome = read_text("a.json", json.dumps([GOOD, 3], indent=2))
    assert [row.place for row in outcome.rows] == ["a.json, item 1", "a.json, item 2"]
    assert len(outcome.good) == 1


def test_unicode_line_separators_stay_inside_their_text(read_text):
    text = " a\u2028b\x85c "
    assert read_text("a.jsonl", lines({"source": text, "reference": text})).pairs == [(text, text)]


def test_unknown_keys_are_kept_and_noted_once(read_text):
    outcome = read_text("a.jsonl", lines(GOOD, *[GOOD | {"ratter": "ann", "shop": {"id": 1}}] * 2))
    assert outcome.records[1].extra == {"ratter": "ann", "shop": {"id": 1}}
    (note,) = outcome.notes
    assert "`ratter`, `shop`" in note
    assert "Did you mean --column ratter=rater?" in note


def test_keys_are_renamed_and_matched_in_any_case(read_text):
    text = lines({" SOURCE ": "Yes", "mt": "Ja", "Stars": "4,5", "id": 7.0})
    (record,) = read_text("a.jsonl", text, columns={"MT": "translation", "stars": "rating"}).records
    assert (record.source, record.translation, record.rating, record.id) == ("Yes", "Ja", 4.5, "7")


def test_the_scale_option_serves_only_ratings_without_their_own(read_text):
    rated = {"source": "a", "translation": "b", "rating": 1}
    outcome = read_text("a.jsonl", lines(rated, rated | {"scale": [0, 1]}, GOOD), scale=(0, 100))
    assert [record.scale for record in outcome.records] == [(0, 100), (0, 1), None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines({"input": "a", "correction": "b"}) * 3, "--column input=source"),
        (lines({"source": "a", "translation": "b", "score": 3}) * 3, "--column score=rating"),
        ("source,correction\na,b\n", "line 1 is not valid JSON.*--format"),
        (json.dumps(GOOD, indent=2), "several lines"),
        ('[{"source": "a"},\n]', "line 2"),
    ],
)
def test_a_file_in_which_no_line_could_be_feedback_gets_one_message(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text("a.jsonl", text)


def test_a_first_line_without_feedback_does_not_refuse_the_file(read_text):
    outcome = read_text("a.jsonl", lines({"exported": "today"}, GOOD))
    assert (len(outcome.bad), len(outcome.good)) == (1, 1)
