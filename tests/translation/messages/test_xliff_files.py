import re
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from backtalk import InputError


def version_1(body, languages='source-language="en"'):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!-- shop -->\n'
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file original="a" datatype="plaintext" {languages}><body>{body}</body></file></xliff>\n'
    )


def version_2(body, languages='srcLang="en"'):
    namespace = "urn:oasis:names:tc:xliff:document:2.0"
    return f'<xliff xmlns="{namespace}" version="2.0" {languages}><file id="f">{body}</file></xliff>'


def unit(source, rest="", attributes='id="1"'):
    return f"<trans-unit {attributes}><source>{source}</source>{rest}</trans-unit>"


def content(element):
    written = etree.tostring(element, encoding="unicode", with_tail=False)
    return re.sub(r"\A<[^>]*>|</[^>]*>\Z", "", written)


def targets(text):
    root = etree.fromstring(text.encode())
    return [
        content(each) for name in ("trans-unit", "segment") for each in root.iterfind(f".//{{*}}{name}/{{*}}target")
    ]


def test_an_empty_target_is_filled_for_review_and_the_proposal_is_recorded(translate_file):
    body = '\n <trans-unit id="1" approved="yes">\n  <source>Ring</source>\n  <note>A bell</note>\n </trans-unit>'
    assert translate_file("a.xlf", version_1(body)) == version_1(
        '\n <trans-unit id="1">\n  <source>Ring</source>\n  <target state="needs-review-translation">RING</target>'
        '\n  <note>A bell</note>\n  <alt-trans origin="version 3"><source>Ring</source>'
        '<target state-qualifier="mt-suggestion">RING</target></alt-trans>\n </trans-unit>',
        'source-language="en" target-language="de"',
    )


def test_other_targets_stay(translate_file):
    body = unit("Bell", "<target>Klingel</target>") + unit("Brand", attributes='id="2" translate="no"')
    body += unit("Seat", "<target> </target>") + unit("Tyre", '<target state="new">Tyre</target>')
    result = translate_file("a.xlf", version_1(body + unit("Taxi", "<target>Taxi</target>")))
    assert targets(result) == ["Klingel", "SEAT", "TYRE", "Taxi"]
    assert result.notes == ["a.xlf: left unchanged 2 that have a target, 1 that are not to be translated."]


@pytest.mark.parametrize(
    "source",
    [
        'Lock <g id="a" ctype="bold">the <x id="b" equiv-text="{{what}}"/> bike</g> now',
        'Lock <bpt id="1">&lt;a href="lock"&gt;</bpt>the bike<ept id="1">&lt;/a&gt;</ept> now <ph id="2">{the}</ph>',
        'Lock <bx id="1"/>the <bx id="2"/>bike<ex id="1"/> now<ex id="2"/>',
        'Lock <mrk mtype="protected">bike now</mrk> &lt;g id="1"&gt;the bike&lt;/g&gt; &amp; go',
    ],
)
def test_inline_codes_are_kept_around_their_words(translate_file, source):
    expected = source.replace("Lock", "Park")
    assert targets(translate_file("a.xlf", version_1(unit(source)), {"Lock": "Park"})) == [expected]


def test_marked_segments_are_translated_one_by_one(translate_file, imported):
    marks = '<mrk mtype="seg" mid="1">Stop.</mrk> <mrk mtype="seg" mid="2">Look.</mrk>'
    empty = '<target><mrk mtype="seg" mid="1"/> <mrk mtype="seg" mid="2"/></target>'
    result = translate_file("a.xlf", version_1(unit("Stop. Look.", f"<seg-source>{marks}</seg-source>{empty}")))
    assert targets(result) == [marks.replace("Stop", "STOP").replace("Look", "LOOK")]
    edited = result.replace("needs-review-translation", "final").replace("LOOK", "Schau", 1)
    assert imported(edited) == [("Stop. Look.", "STOP. LOOK.", "version 3", "STOP. Schau.")]


def test_a_line_break_of_the_files_layout_does_not_end_a_sentence(translate_file):
    result = translate_file("a.xlf", version_1(unit("Ride to\n   Paris")), {"Ride to Paris": "Nach Paris fahren"})
    assert targets(result)[0].split() == ["Nach", "Paris", "fahren"]


def test_gettext_plurals_get_a_unit_for_each_form(translate_file):
    units = unit("%d hat", attributes='id="h[0]"') + unit("%d hats", attributes='id="h[1]"')
    russian = {"1 hat": "1 шляпа", "22 hats": "22 шляпы", "13 hats": "13 шляп"}
    result = translate_file("a.xlf", version_1(f'<group restype="x-gettext-plurals">{units}</group>'), russian, "ru")
    assert targets(result) == ["%d шляпа", "%d шляпы", "%d шляп"]
    assert 'id="h[2]"' in result


def test_xcodes_plural_forms_are_translated_with_a_number_of_their_kind(translate_file):
    body = unit("%lld hats", attributes='id="hats|==|plural.few"')
    assert targets(translate_file("a.xlf", version_1(body), {"22 hats": "22 шляпы"}, "ru")) == ["%lld шляпы"]


def test_angulars_plurals_keep_their_codes_in_each_new_branch(translate_file):
    source = '{VAR_PLURAL, plural, one {<x id="N"/> hat} other {<x id="N"/> hats}}'
    result = translate_file("a.xlf", version_1(unit(source)), {"hats": "chapeaux", "hat": "l'"}, "fr")
    assert targets(result) == [
        '{VAR_PLURAL, plural, one {<x id="N"/> l\'} many {<x id="N"/> chapeaux} other {<x id="N"/> chapeaux}}'
    ]


UNIT_2 = (
    '<unit id="u"><notes><note>Short</note></notes><originalData><data id="d">%s</data></originalData>'
    '<segment><source>Lock <pc id="1">it</pc>.</source></segment><ignorable><source> </source></ignorable>'
    '<segment id="s" state="initial"><source>Call <ph id="2" dataRef="d"/>.</source><target/></segment></unit>'
)


def test_version_2_gets_targets_states_and_matches(translate_file):
    result = translate_file("a.xlf", version_2(UNIT_2))
    root = etree.fromstring(result.encode())
    assert targets(result) == ['LOCK <pc id="1">IT</pc>.', 'CALL <ph id="2" dataRef="d"/>.']
    segments, matches = list(root.iter("{*}segment")), root[0][0][0]
    assert (root.get("trgLang"), {each.get("state") for each in segments}) == ("de", {"initial"})
    assert [each.get("ref") for each in matches] == [f"#{each.get('id')}" for each in segments]
    assert [etree.QName(each).localname for each in matches[1]] == ["originalData", "source", "target"]


def test_edits_of_version_2_come_back_as_corrections(translate_file, imported):
    result = translate_file("a.xlf", version_2(UNIT_2)).replace(' subState="backtalk:needs-review"', "")
    edited = "Ruf".join(result.rsplit("CALL", 1))
    assert imported(edited.replace("initial", "reviewed")) == [
        ("Lock it. Call %s.", "LOCK IT. CALL %s.", "version 3", "LOCK IT. Ruf %s.")
    ]
    assert imported(edited.replace("initial", "final", 1)) == [("Lock it.", "LOCK IT.", "version 3", "LOCK IT.")]
    # Some tools leave out a state that is the default.
    assert imported(edited.replace(' state="initial"', "")) == [("Call %s.", "CALL %s.", "version 3", "Ruf %s.")]


@pytest.mark.parametrize(
    ("target", "corrections"),
    [
        ('<target state="translated">Klingel', ["Klingel"]),
        ('<target state="final">BELL', ["BELL"]),
        ("<target>Klingel", ["Klingel"]),
        ('<target state="needs-review-translation">Klingel', []),
        ("<target>BELL", []),
    ],
)
def test_only_what_a_person_approved_or_changed_comes_back(translate_file, imported, target, corrections):
    result = translate_file("a.xlf", version_1(unit("Seat", "<target>Sattel</target>") + unit("Bell")))
    records = imported(result.replace('<target state="needs-review-translation">BELL', target))
    assert records[1:] == [("Bell", "BELL", "version 3", each) for each in corrections]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (version_1(unit("Bell"), 'source-language="en" target-language="fr"'), "It has: en to fr"),
        (version_2(UNIT_2, 'srcLang="ja"'), "It has: ja to de"),
        (version_1(unit("Fish & chips")), "not valid XML.*line 3"),
        (version_1(unit("Bell"))[:-20], "not valid XML"),
        (version_1(unit("<g>" * 120 + "a" + "</g>" * 120)), "nested over 100"),
        (version_1(""), "has no source text"),
        ('<!DOCTYPE xliff [<!ENTITY a "b">]><xliff/>', "declares XML entities"),
        ("<resources/>", "is not XLIFF"),
    ],
    ids=range(8),
)
def test_a_broken_or_foreign_file_is_refused(translate_file, text, cause):
    with pytest.raises(InputError, match=cause):
        translate_file("a.xlf", text)


_TEXT = st.sampled_from(["Ride on", " ", "\n  ", "<b>", "&", "%s", "é😀", '<g id="1">', "</g>", "a. B"]).map(escape)


def _contents(standalone, pairs):
    def wrapped(inner):
        return st.builds(str.format, st.sampled_from(pairs), inner)

    leaves = _TEXT | st.sampled_from(standalone)
    nested = st.recursive(
        leaves, lambda inner: st.lists(inner | wrapped(inner), min_size=1, max_size=3).map("".join), max_leaves=6
    )
    return st.lists(nested.map("Go {}".format), min_size=1, max_size=3)


def _check_only_targets_are_added(text, result):
    before, after = (etree.fromstring(each.encode()) for each in (text, result))
    assert targets(result) == [content(each) for each in before.iter("{*}source")]
    etree.strip_elements(after, "{*}target", "{*}alt-trans", "{*}matches", with_tail=False)
    etree.strip_attributes(after, "state", "subState", "target-language", "trgLang")
    assert etree.tostring(after) == etree.tostring(before)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(_contents(['<x id="1"/>', '<ph id="2">&lt;br&gt;</ph>'], ['<g id="3">{}</g>', '<bx id="4"/>{}<ex id="4"/>']))
def test_a_copying_engine_adds_the_sources_of_version_1_as_targets(translate_file, sources):
    text = version_1("".join(unit(source, "<note>n</note>") for source in sources))
    _check_only_targets_are_added(text, translate_file("a.xlf", text, str))
    for source, target in zip(sources, targets(translate_file("a.xlf", text, {"Go": "Geh"})), strict=True):
        assert target.startswith("Geh")
        assert sorted(re.findall("<[^>]*>", target)) == sorted(re.findall("<[^>]*>", source))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(_contents(['<ph id="1"/>', '<cp hex="1"/>'], ['<pc id="3">{}</pc>', '<sc id="4"/>{}<ec startRef="4"/>']))
def test_a_copying_engine_adds_the_sources_of_version_2_as_targets(translate_file, sources):
    segments = "".join(f'<segment id="s{at}"><source>{each}</source></segment>' for at, each in enumerate(sources))
    text = version_2(f'<unit id="u">{segments}</unit>')
    _check_only_targets_are_added(text, translate_file("a.xlf", text, str))
