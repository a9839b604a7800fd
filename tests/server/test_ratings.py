"""Thumbs over HTTP, and changing a rating."""

import pytest

from backtalk import Record

ABOUT = {"source": "The car.", "translation": "Das Auto."}


@pytest.fixture
def post(project, serve):
    client = serve(project)
    return lambda **fields: client.post("/v1/feedback", json=ABOUT | fields)


def test_a_thumb_is_stored_as_in_a_csv_file_and_a_numeric_one_stays_one_star(project, post, tmp_path):
    assert [post(rating=rating).status_code for rating in ("up", "down", 1)] == [201] * 3
    (tmp_path / "thumbs.csv").write_text("source,translation,rating\nA.,B.,up\nA.,C.,down\n")
    project.import_files(tmp_path / "thumbs.csv")
    up, down = (1, (0, 1)), (0, (0, 1))
    assert [(record.rating, record.scale) for record in project.records()] == [up, down, (1, (1, 5)), up, down]
    assert Record(**ABOUT, rating="up").unit_rating == 1
    assert post(rating="sideways").json() == {"error": '`rating` must be a number on the scale, "up" or "down".'}


def test_a_rating_replaces_only_the_senders_own_rating_of_the_same_translation(project, post, jsonl):
    project.import_files(jsonl("trusted.jsonl", [ABOUT | {"id": "trusted", "rating": 1, "rater": "ann"}]))
    post(id="first", rating=2, rater="ann")
    post(id="with text", rating=2, correction="Der Wagen.", rater="ann")
    attempts = [
        {"replaces": "trusted", "rater": "ann"},
        {"replaces": "with text", "rater": "ann"},
        {"replaces": "unknown", "rater": "ann"},
        {"replaces": "first", "rater": "bob"},
        {"replaces": "first", "rater": "ann", "translation": "Ein Auto."},
    ]
    assert {post(rating=4, **attempt).status_code for attempt in attempts} == {201}
    assert project.status().retracted == 0
    assert [post(id="second", rating=5, rater="ann", replaces="first").status_code for _ in range(2)] == [201, 200]
    assert (project.status().retracted, project.fate("first").state) == (1, "retracted")
