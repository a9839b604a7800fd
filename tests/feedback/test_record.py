import pytest
from pydantic import ValidationError

from backtalk import Record
from backtalk.errors import explain


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"source": " "}, "`source` is empty"),
        ({"rating": 6}, "off the scale 1 to 5"),
        ({"rating": True}, "not true or false"),
        ({"rating": float("nan")}, "finite"),
        ({"rating": 3, "scale": [5, 1]}, "must be [low, high]"),
        ({"rating": 3, "translation": None}, "needs the `translation`"),
        ({"preferred": "other"}, "needs the `other`"),
        ({"errors": [{"start": 2, "end": 1}]}, "before its start"),
        ({"errors": [{"start": 0, "end": 3}]}, "count code points"),
        ({"correction": "\ud83d"}, "correction"),
        ({"correction": "a" * 50_001}, "the limit is 50,000"),
        ({"time": "yesterday"}, "must be a time"),
        ({"log_prob": 0.5}, "`log_prob`"),
        ({"extra": {"x": "\ud83d"}}, "broken Unicode"),
    ],
)
def test_a_wrong_record_names_its_cause(fields, cause):
    with pytest.raises(ValidationError) as error:
        Record.model_validate({"source": "a", "translation": "💩b"} | fields)
    assert cause in explain(error.value)


def test_checked_and_correct_differs_from_not_checked():
    assert Record(source="a", translation="b", errors=[], rating=4).kinds == ("rating", "marking")
    assert Record(source="a", translation="b").kinds == ()


def test_fields_are_written_under_their_first_names():
    record = Record.model_validate({"source": "a", "reference": "b", "id": 7, "time": 1_700_000_000})
    assert record.to_dict() == {"source": "a", "correction": "b", "id": "7", "time": "2023-11-14T22:13:20+00:00"}
