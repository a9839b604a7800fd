"""The formats of translators' and annotators' tools."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest
import samples

from backtalk import InputError, Record


@pytest.fixture(autouse=True)
def batches(save):
    return save("batches.json", samples.BATCHES)


def test_a_memory_gives_the_projects_pair_without_formatting(read_text):
    outcome = read_text("a.tmx", samples.TMX)
    texts = {"source": 'Hello you, %s<x id="2"/>', "correction": 'Grüß dich, %s<x id="2"/>'}
    assert outcome.records == [Record(**texts, rater="anna", time="2026-03-31T14:05:00Z")]
    assert outcome.notes == ["a.tmx: left out 1 without an approved translation, 1 in other languages (en, fr)."]
    assert read_text("a.tmx", samples.TMX, source_language="de-CH", target_language="fr").pairs == [
        ("Grüezi", "Bonjour")
    ]


@pytest.mark.parametrize(("name", "has"), [("a.tmx", "en, fr"), ("a.xliff", "en to de-DE"), ("a.po", "en to de_DE")])
def test_a_file_without_the_pair_is_refused_naming_what_it_has(read_text, name, has):
    with pytest.raises(InputError, match=f"has nothing from en to ja.*{has}"):
        read_text(name, samples.FILES[name], target_language="ja")


def test_xliff_1_keeps_all_text_and_only_approved_targets(read_text):
    outcome = read_text("a.xliff", samples.XLIFF_1)
    assert outcome.pairs == [("The description must", "Die Beschreibung muss"), ("One. Two.", "Eins. Zwei.")]
    assert [(each.translation, each.system) for each in outcome.records] == [
        ("Das Beschreiben muss", "shop-mt"),
        (None, None),
    ]
    assert "2 without an approved translation, 1 without a translation" in outcome.notes[0]
    assert [row.record.source for row in read_text("a.xliff", samples.XLIFF_1, needs="source").bad] == [
        "No",
        "Go",
        "Stop",
    ]


def test_xliff_2_joins_approved_segments_and_finds_the_proposal(read_text):
    outcome = read_text("a.xlf", samples.XLIFF_2)
    assert outcome.pairs == [("Hi {name}. Bye.", "Hallo {name}. Tschüss."), ("Yes", "Ja")]
    assert outcome.records[0].translation == "Hi. Tschau."


def test_a_catalogue_gives_plurals_and_context_but_nothing_fuzzy(read_text):
    outcome = read_text("a.po", samples.PO)
    assert outcome.pairs == [('Open "it"', 'Öffne "sie"'), ("%d bike", "%d Rad"), ("%d bikes", "%d Räder")]
    assert outcome.records[0].extra == {"context": "door"}
    with pytest.raises(InputError, match="line 11: has a stray or unclosed quote"):
        read_text("a.po", samples.PO.replace('sie\\""', "sie"))


def test_appraise_spans_become_code_points_and_checks_are_left_out(read_text, read_all, batches):
    outcome = read_text("scores.csv", samples.SCORES)
    [record] = outcome.records
    assert (record.source, record.rating, record.scale, record.seconds) == ("Source", 80, (0, 100), 6.5)
    assert outcome.spans == [[(12, 22), (23, 23)]]
    assert "1 that were answered again, 1 checks on the raters, 1 from the tutorial" in outcome.notes[0]
    assert read_all(batches, batches.with_name("scores.csv")).records == [record]
    batches.unlink()
    with pytest.raises(InputError, match="Name the campaign's batches"):
        read_text("scores.csv", samples.SCORES)


def test_label_studio_gives_a_record_for_each_annotation(read_text):
    first, second = (outcome := read_text("a.json", samples.LABEL_STUDIO)).records
    assert (first.rating, first.correction, first.rater, first.extra) == (4, "Besser", "7", {"comment": "Not bad"})
    assert (outcome.spans, first.errors[0].severity, second.rater) == ([[(12, 22)], []], "Major", "ben@example.com")
    retyped = samples.LABEL_STUDIO.replace('"start": 13, "end": 23', '"start": 13.0, "end": "23"')
    assert read_text("a.json", retyped).spans == outcome.spans
    two = samples.LABEL_STUDIO.replace('"textarea", "value": {"text": ["Besser"]', '"rating", "value": {"rating": 2')
    assert "both `quality` and `fixed` could be its `rating`" in read_text("a.json", two).bad[0].cause
    assert read_text("a.json", two, columns={"fixed": "rating"}).records[0].rating == 2


def test_argilla_reads_alike_nested_and_flat(read_text):
    [record] = (outcome := read_text("a.json", samples.ARGILLA)).records
    assert (record.translation, record.correction, record.rating, outcome.spans) == (
        "Gut",
        "Viel besser",
        4,
        [[(0, 3)]],
    )
    assert outcome.notes == ["a.json: left out 1 that nobody has submitted."]
    assert read_text("a.json", samples.ARGILLA_FLAT).records == [record]


def test_argillas_drafts_get_a_note_where_they_cannot_be_told(read_text):
    completed, pending = samples.ARGILLA_RECORDS
    two = completed | {"responses": {"target": [{"value": "Viel besser", "user_id": user} for user in "uv"]}}
    outcome = read_text("a.json", json.dumps([two, pending]))
    assert len(outcome.records) == 3
    assert "3 of the responses that were read may be drafts" in outcome.notes[0]


def test_argilla_has_the_fields_of_all_its_records(read_text):
    rated = {"fields": {"source": "Yes", "mt": "Ja"}, "responses": {"quality": [{"value": 4}]}}
    rows = [{"fields": {"source": "No"}, "responses": {}}, rated]
    assert read_text("a.json", json.dumps(rows)).records == [Record(source="Yes", translation="Ja", rating=4)]


def test_a_ranking_of_two_fields_is_a_choice(read_text):
    fields = {"source": "Yes", "translation_a": "Jo", "translation_b": "Ja"}
    row = {"fields": fields, "responses": {"best": [{"value": ["translation_b", "translation_a"]}]}}
    assert read_text("a.json", json.dumps([row])).records == [
        Record(source="Yes", translation="Jo", other="Ja", preferred="other")
    ]


def test_a_conversation_loses_its_instruction(read_text):
    [record] = read_text("a.jsonl", samples.CONVERSATION).records
    assert (record.source, record.translation, record.other, record.preferred) == ("Yes", "Ja", "Jo", "translation")


def test_libretranslates_suggestions_are_anonymous(save, read_all):
    with closing(sqlite3.connect(path := save("suggestions.db", b""))) as database, database:
        database.execute("CREATE TABLE suggestions (q, s, source, target)")
        database.execute("INSERT INTO suggestions VALUES ('Yes', 'Ja', 'auto', 'de'), ('Yes', 'Oui', 'en', 'fr')")
    for each in (path, save("a.db.gz", gzip.compress(path.read_bytes()))):
        assert read_all(each).records == [Record(source="Yes", correction="Ja", origin="anonymous")]


SAVED = {
    "utf-16": lambda text: text.encode("utf-16"),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": lambda text: text.encode("cp1252"),
    "declared": lambda text: text.replace("UTF-8", "cp850").encode("cp850" if "UTF-8" in text else "utf-8"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_alike_however_it_was_saved(read_text, way):
    for name, text in samples.FILES.items():
        assert read_text(name, SAVED[way](text)).records == read_text(name, text).records


@pytest.mark.parametrize(
    ("declaration", "segment", "message"),
    [
        ('<!DOCTYPE tmx [<!ENTITY own SYSTEM "secret.txt">]>', "&own;", "declares XML entities"),
        ('<!DOCTYPE tmx SYSTEM "secret.dtd">', "&own;", "entity"),
        ("", "<hi>" * 200 + "a" + "</hi>" * 200, "nested over 100 deep"),
        ("", "<hi>", "not valid XML.*line 1"),
    ],
    ids=range(4),
)
def test_xml_reads_no_other_file_and_has_limits(read_text, save, declaration, segment, message):
    save("secret.txt", "hidden"), save("secret.dtd", '<!ENTITY own "hidden">')
    variants = f'<tuv xml:lang="en"><seg>a</seg></tuv><tuv xml:lang="de"><seg>{segment}</seg></tuv>'
    try:
        said = read_text("a.tmx", f"{declaration}<tmx><body><tu>{variants}</tu></body></tmx>").bad[0].cause
    except InputError as error:
        said = str(error)
    assert re.search(message, said)


@pytest.mark.parametrize(
    ("path", "languages", "count"),
    [
        ("formats/tmx-omegat/ImportTest1C.tmx", "en ja", 3),
        ("formats/tmx-omegat/test-level2.tmx", "en be", 4),
        ("formats/tmx-omegat/test-match-stat-en-ca.tmx", "en ca", 255),
        ("formats/xliff-matecat/sample-20.xlf", "en fr", 2),
        ("formats/xliff-matecat/file-with-not-empty-target-tag-with-mrk-with-alt-trans.xliff", "en es", 1),
        ("formats/xliff12-mozilla/focus-ios.xliff", "en de", 258),
        ("formats/po-oscar/django.po", "en de", 1808),
        ("appraise/240315rc5ESA.scores.csv", "en de", 2705),
    ],
)
def test_public_samples_are_read(public_data, read_all, path, languages, count):
    source, target = languages.split()
    assert len(read_all(public_data / path, source_language=source, target_language=target).records) == count


def test_the_public_label_studio_sample_holds_no_translations(public_data, read_all):
    with pytest.raises(InputError, match="holds no translations: its tasks have `text`, `audio`"):
        read_all(public_data / "formats" / "label-studio" / "csv_test.json")


def xliff_of(*units):
    body = "".join(f"<trans-unit {more}><source>Hello world</source>{unit}</trans-unit>" for more, unit in units)
    return f'<xliff xmlns:mq="MQXliff"><file source-language="en" target-language="de">{body}</file></xliff>'


@pytest.mark.parametrize("deleted", ['mtype="x-sdl-deleted"', 'mtype="x-mq-tc" mq:tctype="del"'])
def test_tracked_changes_count_as_accepted(read_text, deleted):
    target = f'<target>Hallo <mrk {deleted}><g id="1">Erde</g></mrk><mrk mtype="x-sdl-added">Welt</mrk>!</target>'
    assert read_text("a.xlf", xliff_of(("", target))).pairs == [("Hello world", "Hallo Welt!")]


def test_of_memoqs_units_only_the_confirmed_count(read_text):
    states = ["MachineTranslated", "PartiallyEdited", "ManuallyConfirmed", "Proofread"]
    outcome = read_text(
        "a.mqxliff", xliff_of(*((f'mq:status="{each}"', f"<target>{each}</target>") for each in states))
    )
    assert [text for _, text in outcome.pairs] == states[2:]


@pytest.mark.parametrize(("language", "shown"), [("de-AT", "Servus"), ("fr", None)])
def test_a_proposal_must_be_in_the_target_language(read_text, language, shown):
    unit = f'<target>Hallo Welt</target><alt-trans><target xml:lang="{language}">Servus</target></alt-trans>'
    assert read_text("a.xlf", xliff_of(("", unit))).records[0].translation == shown
