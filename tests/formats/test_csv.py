import pytest

from backtalk.errors import InputError

CLEAN = "source,translation,rating\nYes,Ja,4.5\nNo,Nein,2\n"


@pytest.mark.parametrize(
    "text",
    [
        "source;translation;rating\r\nYes;Ja;4,5\r\nNo;Nein;2\r\n",
        'source,translation,rating\rYes,Ja,"4,5"\rNo,Nein, 2 ',
        'Ratings, 5" screens\nSource,help desk\n\n' + CLEAN,
        "sep=;\n SOURCE ;Translation;RATING\n\nYes;Ja;4,5\n;;\nNo;Nein;2\n \n",
        'source, translation, rating\nYes, "Ja", 4.5\nNo, Nein, 2\n',
        ",source,translation,rating,\n,Yes,Ja,4.5,,\n,No,Nein,2\n",
        "source,translation,rating\nYes,Ja,4.5\n\ufeffsource,translation,rating\nNo,Nein,2\n",
    ],
    ids=["semicolons", "old-mac", "title", "empty-rows", "padded", "empty-columns", "joined-files"],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read_text, text):
    assert read_text("a.csv", text).records == read_text("clean.csv", CLEAN).records


@pytest.mark.parametrize("text", ["NA", "None", "007", "1e5", "null", " spaced ", "'=1+1", "'tis"])
def test_text_stays_text(read_text, text):
    (record,) = read_text("a.csv", f"source,correction,id\n{text},{text},{text}\n").records
    assert (record.source, record.correction, record.id) == (text, text, text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,b,good", "`rating` must be a number, not 'good'"),
        ("a,b,9", "off the scale"),
        ("a,b,", "holds no feedback"),
        (",b,3", "`source` is missing"),
        ("a,b,4,5", "has 4 cells where the header has 3"),
        ('"a,b,3', "unclosed quote"),
        ('"a" said he,b,3', "stray"),
        pytest.param("a" * 50_001 + ",b,3", "the limit is 50,000", id="long-text"),
        pytest.param("a" * 13_000_001 + ",b,3", "over 13,000,000", id="long-cell"),
    ],
)
def test_a_bad_row_is_named_as_a_spreadsheet_numbers_it_and_the_rest_is_read(read_text, row, cause):
    outcome = read_text("a.csv", f'source,translation,rating\n"two\nlines",b,1\n{row}\nc,d,2\n"e",f,3\n')
    (bad,) = outcome.bad
    assert (bad.place, [record.rating for record in outcome.good]) == ("a.csv, row 3", [1, 2, 3])
    assert cause in bad.cause


def test_a_number_that_could_be_grouped_is_not_guessed(read_text):
    (bad,) = read_text("a.csv", "source;correction;keystrokes\na;b;1.000\n").bad
    assert "could mean 1000 or 1.000" in bad.cause


@pytest.mark.parametrize("scale", ["[-1, 10]", "[-1,10]", "-1:10", "-1-10", "-1 to 10"])
def test_a_scale_is_read_in_its_usual_forms(read_text, scale):
    (record,) = read_text("a.csv", f"source;translation;rating;scale\na;b;7;{scale}\n").records
    assert record.scale == (-1, 10)


@pytest.mark.parametrize("scale", ["[-5, -1]", "[-5,-1]", "-5:-1"])
def test_a_scale_may_end_below_zero(read_text, scale):
    (record,) = read_text("a.csv", f"source;translation;rating;scale\na;b;-3;{scale}\n").records
    assert record.scale == (-5, -1)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("Export\ninput,translation,rating", "row 2 has no `source`.*--column input=source"),
        ("English,German,Note", "no `source` among `English`.*--column NAME=source"),
        ("source,translation,Target", "no feedback.*--column Target=correction"),
        ("source,correction,reference", "both `correction` and `reference`"),
    ],
)
def test_a_header_that_cannot_work_gets_one_message_with_the_fix(read_text, header, message):
    with pytest.raises(InputError, match=message):
        read_text("a.csv", f"{header}\na,b,3\n")


def test_a_named_column_displaces_the_one_with_the_fields_own_name(read_text):
    text = "source,text,correction,time\nweb,Yes,Ja,noon\n"
    (record,) = read_text("a.csv", text, columns={"text": "source", "time": "extra"}).records
    assert (record.source, record.extra) == ("Yes", {"source": "web", "time": "noon"})


def test_mistakes_in_the_column_option_are_pointed_out(read_text):
    with pytest.raises(InputError, match="did you mean `rating`"):
        read_text("a.csv", CLEAN, columns={"stars": "ratng"})
    assert "has no `stars`" in read_text("a.csv", CLEAN, columns={"stars": "rating"}).notes[0]


def test_unknown_and_unnamed_columns_are_kept(read_text):
    outcome = read_text("a.csv", ",source,correction,Shop,Shop,extra\n0,a,b,x,y,z\n")
    assert outcome.records[0].extra == {"column 1": "0", "Shop": "x", "Shop (5)": "y", "extra": "z"}
    assert len(outcome.notes) == 1


@pytest.mark.parametrize("second", ["Source,CORRECTION\nNo,Nein", "correction,source\nNein,No"])
def test_joined_files_follow_their_own_headers(read_text, second):
    assert read_text("a.csv", f"source,correction\nYes,Ja\n{second}\n").pairs == [("Yes", "Ja"), ("No", "Nein")]


def test_a_column_that_yields_to_another_is_pointed_out(read_text):
    text = "source,mt,translation,rating\nYes,Jo,Ja,4\n"
    (note,) = read_text("a.csv", text).notes
    assert "--column mt=translation" in note
    mended = read_text("a.csv", text, columns={"mt": "translation"})
    assert (mended.records[0].translation, mended.notes) == ("Jo", [])


def test_a_rated_target_is_suggested_as_the_translation(read_text):
    assert "--column target=translation" in read_text("a.csv", "source,target,rating\nYes,Ja,4\n").notes[0]


def test_tallies_of_thumbs_are_not_read_as_votes(read_text):
    with pytest.raises(InputError, match="thumbs up and thumbs down apart"):
        read_text("a.csv", "source,translation,Thumbs up,Thumbs down\nYes,Ja,0,0\n")


def test_a_count_of_errors_is_not_a_marking(read_text):
    assert "must be a list" in read_text("a.csv", "source,translation,errors\nYes,Ja,0\n").bad[0].cause
