"""Whatever is accepted can be audited, learned from, exported and imported again."""

import io
import json
from itertools import count

import pytest
import toy
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from backtalk import InputError, Record
from backtalk.feedback.record import MAX_EXTRA_DEPTH, MAX_NUMBER, MAX_SPANS, MAX_TEXT_LENGTH
from backtalk.formats.rows import Row, make_row

RUNS = count()
EDGES = [0, 1, 5e-324, 0.1, MAX_NUMBER, MAX_NUMBER + 1, 2**63, 1e308, 10**400]
SIZES = st.sampled_from(EDGES) | st.integers(0, 100)
NUMBERS = SIZES | SIZES.map(lambda size: -size)
PAIRS = toy.pairs("du", 0, 4)
ODD = st.text(st.characters(), max_size=12) | st.sampled_from(["=1+1", " ", "source", "\r\n", "{" * 300, "<v>", "1e5"])
TARGETS = st.sampled_from([text for _, text in PAIRS + toy.pairs("Sie", 0, 4)]) | ODD
TIMES = st.datetimes().map(lambda time: time.isoformat()) | st.integers(10**8, 10**13)
TIMES |= st.sampled_from(["0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59", "2026-W01-1", "2026-01-01\ud80010:00"])
JSON = st.recursive(st.none() | NUMBERS | ODD, lambda inner: st.lists(inner, max_size=2), max_leaves=3)
NAMES = st.sampled_from(["anna", "bert"]) | ODD


@st.composite
def candidates(draw):
    """Fields near and past their bounds. Some of these are refused."""
    translation = draw(TARGETS)
    places = st.integers(0, len(translation))
    span = st.builds(lambda a, b, s: {"start": min(a, b), "end": max(a, b), "severity": s}, places, places, ODD)
    low, rating, high = sorted(draw(st.lists(NUMBERS, min_size=3, max_size=3)))
    kinds = [
        {"rating": rating, "scale": [low, high]},
        {"rating": draw(st.integers(1, 5))},
        {"other": draw(TARGETS), "preferred": draw(st.sampled_from(["translation", "other", "tie"]))},
        {"errors": draw(st.lists(span, max_size=3))},
        {"correction": draw(TARGETS)},
        {"query": draw(TARGETS)},
    ]
    optional = {
        **dict.fromkeys(("seconds", "keystrokes", "clicks"), SIZES),
        **dict.fromkeys(("rater", "system", "document"), NAMES),
        "log_prob": SIZES.map(lambda size: -size),
        "time": TIMES,
        "extra": st.dictionaries(ODD, JSON, max_size=2),
        "origin": st.sampled_from(["anonymous", "simulated"]),
    }
    fields = {name: draw(optional[name]) for name in draw(st.lists(st.sampled_from(sorted(optional)), max_size=3))}
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=2)):
        fields |= kind
    return fields | {"source": draw(st.sampled_from([source for source, _ in PAIRS]) | ODD), "translation": translation}


@pytest.mark.slow
@settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(batch=st.lists(candidates(), min_size=25, max_size=25), method=st.sampled_from(["auto", "ips", "dpm"]))
def test_whatever_is_accepted_can_be_audited_learned_from_exported_and_imported(
    new_project,
    formal_model,
    tmp_path,
    batch,
    method,
):
    name = f"p{next(RUNS)}"
    accepted = [row.record for fields in batch if isinstance(row := make_row("", fields), Row)]
    valid = [{"source": s, "translation": t, "rating": 1 + at, "log_prob": -1} for at, (s, t) in enumerate(PAIRS)]
    project = new_project(formal_model, *toy.corrections("du", 10, 12), *valid, name=name)
    (file := tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(fields)}\n" for fields in batch))
    assert project.import_files(file, skip_bad=True).imported == len(accepted)
    stored = list(project.records())
    assert project.audit().records == len(stored)
    assert project.learn(method=method, settings={"epochs": 1}).learned > 0
    for format in ("jsonl", "csv", "tsv", "xlsx"):
        project.export(file := tmp_path / f"{name}-out.{format}")
        other = new_project(name=f"{name}-{format}")
        other.import_files(file)
        assert list(other.records()) == stored


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


@pytest.mark.parametrize(
    ("name", "largest", "too_large"),
    [
        ("clicks", MAX_NUMBER, MAX_NUMBER + 1),
        ("seconds", float(MAX_NUMBER), 1e16),
        ("log_prob", -MAX_NUMBER, -1e16),
        ("correction", "a" * MAX_TEXT_LENGTH, "a" * (MAX_TEXT_LENGTH + 1)),
        ("errors", [{"start": 0, "end": 1}] * MAX_SPANS, [{"start": 0, "end": 1}] * (MAX_SPANS + 1)),
        ("extra", nested(MAX_EXTRA_DEPTH), nested(MAX_EXTRA_DEPTH + 1)),
        ("extra", {"a": "é" * 999_990}, {"a": "é" * 1_000_000}),
        ("time", "2026-01-01T10:00:00." + "0" * 44, "2026-01-01T10:00:00." + "0" * 45),
    ],
    ids=lambda value: value if value in ("clicks", "extra") else "",
)
def test_each_bound_is_exact_and_the_largest_value_survives_a_table(new_project, tmp_path, name, largest, too_large):
    vote = {"source": "car", "translation": "Auto", "rating": 5}
    with pytest.raises(InputError, match=f"`{name}`"):
        new_project("m", vote | {name: too_large}, name="refusing")
    new_project("m", vote | {name: largest}).export(tmp_path / "all.csv")
    other = new_project(name="other")
    other.import_files(tmp_path / "all.csv")
    assert list(other.records()) == [Record(**vote, **{name: largest})]


def test_a_record_that_was_stored_before_its_bounds_stops_nothing_and_is_named(
    either_database, new_project, formal_model, notes, tmp_path
):
    rows = [row | {"id": f"id{at}", "clicks": 7} for at, row in enumerate(toy.corrections("du", 0, 5))]
    project = new_project(formal_model, *rows)
    with project._workspace.database.writing() as connection:
        huge = f"replace(data, '\"clicks\": 7', '\"clicks\": {10**400}')"
        connection.exec_driver_sql(f"UPDATE records SET data = {huge} WHERE number = 2")
        connection.exec_driver_sql("UPDATE records SET data = 'torn' WHERE number = 3")
    assert (project.audit().records, project.learn(settings={"epochs": 1}).learned) == (4, 4)
    assert [sum(f"'id{at}'" in note for note in notes.notes) for at in range(5)] == [0, 1, 1, 0, 0]
    project.export(exported := io.StringIO())
    (file := tmp_path / "all.jsonl").write_text(exported.getvalue(), encoding="utf-8")
    other = new_project(name="other")
    assert other.import_files(file).imported == 4
    assert list(other.records())[1].extra == {"out_of_bounds": {"clicks": str(10**400)}}
    assert [project.erase(id=id).erased for id in ("id1", "id2")] == [1, 1]
