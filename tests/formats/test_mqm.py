import pytest

from backtalk.errors import InputError

HEADER = "system\tdoc\tseg_id\trater\tsource\ttarget\tcategory\tseverity\tcomment\t# Read the guidelines\n"


def row(target, category="Fluency/Grammar", severity="Minor", source="The red cat", rater="ann", comment=""):
    return f"alpha\ttalk\t1\t{rater}\t{source}\t{target}\t{category}\t{severity}\t{comment}\n"


@pytest.fixture
def read_rows(read_text):
    return lambda *rows: read_text("a.tsv", HEADER + "".join(rows))


def test_a_raters_rows_become_one_record_with_all_its_spans(read_rows):
    ann, bob = read_rows(
        row('"<v>Der</v>  Katze '),
        row('"Der  Katze ', "No-error", "No-error", rater="bob"),
        row('"<v>Der  Katze</v> ', "Style/Awkward", "Major", comment="odd"),
    ).records
    assert ann.to_dict() == {
        "source": "The red cat",
        "translation": '"Der  Katze ',
        "errors": [
            {"start": 1, "end": 4, "severity": "Minor", "category": "Fluency/Grammar"},
            {"start": 1, "end": 11, "severity": "Major", "category": "Style/Awkward"},
        ],
        "rater": "ann",
        "system": "alpha",
        "document": "talk",
        "extra": {"seg_id": "1", "comment": "odd"},
    }
    assert (bob.rater, bob.errors) == ("bob", ())


def test_an_omission_marked_in_the_source_is_an_empty_span(read_rows):
    outcome = read_rows(row("Die Katze", "Accuracy/Omission", source="The <v>red</v> cat"))
    (record,) = outcome.records
    assert (outcome.spans, record.source) == ([[(9, 9)]], "The red cat")
    assert [(span["start"], span["end"]) for span in record.extra["source_errors"]] == [(4, 7)]


def test_a_fault_of_the_source_is_kept_but_not_held_against_the_translation(read_rows):
    (record,) = read_rows(row("Die Katze", "Source issue", source="<v>Teh</v> cat")).records
    assert (record.errors, len(record.extra["source_errors"])) == ((), 1)


@pytest.mark.parametrize(("target", "span"), [("Die <v>Katze", (4, 9)), ("Die Katze", (0, 9))])
def test_an_error_without_both_tags_runs_to_the_end(read_rows, target, span):
    assert read_rows(row(target)).spans == [[span]]


def test_attention_checks_are_not_errors(read_rows):
    outcome = read_rows(row("Die Katze", "Found", "HOTW-test"), row("Die Katze", "No-error", "No-error"))
    assert outcome.spans == [[]]
    assert "1 HOTW-test" in outcome.notes[0]


def test_a_space_added_for_marking_the_end_does_not_split_the_record(read_rows):
    outcome = read_rows(row("Die Katze<v> </v>"), row("<v>Die</v> Katze"))
    assert (outcome.spans, outcome.records[0].translation) == ([[(9, 9), (0, 3)]], "Die Katze")


@pytest.mark.parametrize("target", ["<v>Der</v> Hund", "Die</v> Katze"])
def test_a_bad_row_takes_its_whole_record_with_it(read_rows, target):
    outcome = read_rows(row("<v>Die</v> Katze"), row(target))
    assert ([bad.place for bad in outcome.bad], outcome.good) == (["a.tsv, row 3"], [])


def test_another_table_is_refused(read_text):
    with pytest.raises(InputError, match="no MQM header"):
        read_text("a.tsv", "source\tcorrection\na\tb\n", format="mqm")


def test_the_public_files_give_their_known_counts(read_all, public_data):
    ted = read_all(public_data / "mqm/mqm_ted_ende.tsv").records
    assert (len(ted), sum(record.errors == () for record in ted)) == (7406, 4404)
    news = read_all(public_data / "mqm/mqm_2023_ende_3raters.tsv").records
    assert (len(news), len({record.rater for record in news})) == (3120, 10)
