import io
import shutil
import subprocess

import pytest
from babel.messages.pofile import escape, read_po, write_po
from hypothesis import given, settings
from hypothesis import strategies as st

from backtalk import InputError

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext")
TEMPLATE = r"""# Bike shop
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: bikes 2\n"
"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\n"
"Last-Translator: FULL NAME <EMAIL@ADDRESS>\n"
"Language-Team: LANGUAGE <LL@li.org>\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

# Keep it short.
#. A button
#: cart.py:3
#, python-format
#| msgid "Lock it"
msgctxt "button"
msgid "Lock %(bike)s"
msgstr ""

#, c-format
msgid "One bike"
msgid_plural "%d bikes"
msgstr[0] ""
msgstr[1] ""

#~ msgid "Old"
#~ msgstr "Alt"
"""


def catalogue(body, header="Language: de"):
    return f'msgid ""\nmsgstr "{header}\\n"\n\n{body}\n'


def messages(text):
    return {message.id: message for message in read_po(io.BytesIO(text.encode())) if message.id}


def gettext(*command, text):
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")


def approved(text):
    return text.replace("#, fuzzy\n", "").replace("#, fuzzy,", "#,")


def test_a_template_gets_fuzzy_translations_and_the_target_languages_header(translate_file):
    result = translate_file("a.pot", TEMPLATE)
    found = messages(result)
    assert [(each.string, each.fuzzy) for each in found.values()] == [
        ("LOCK %(bike)s", True),
        (("ONE BIKE", "%d BIKES"), True),
    ]
    assert '#. A button\n#: cart.py:3\n#, fuzzy, python-format\n#| msgid "Lock it"\nmsgctxt "button"\n' in result
    for kept in (
        '"Language: de\\n"',
        "charset=UTF-8",
        "nplurals=2; plural=(n != 1);",
        "# Keep it short.\n",
        "#~ msgid",
    ):
        assert kept in result
    assert not read_po(io.BytesIO(result.encode())).fuzzy


@needs_gettext
@pytest.mark.parametrize(
    ("target", "forms"), [("de", 2), ("ja", 1), ("ru", 3), ("ar", 6), ("pt-BR", 3), ("zh-Hant", 1)]
)
def test_each_language_gets_its_forms_and_passes_msgfmt_once_approved(translate_file, target, forms):
    result = translate_file("a.pot", TEMPLATE, target=target)
    assert result.count("msgstr[") == forms
    gettext("msgfmt", "--check", "-o", "-", "-", text=approved(result))


def test_plural_forms_are_translated_with_a_number_of_their_kind(translate_file):
    russian = {"Lock": "Запереть", "1 bike": "1 велосипед", "22 bikes": "22 велосипеда", "13 bikes": "13 велосипедов"}
    forms = messages(translate_file("a.pot", TEMPLATE, russian, "ru"))["One bike", "%d bikes"].string
    assert forms == ("%d велосипед", "%d велосипеда", "%d велосипедов")


def test_a_variable_that_is_not_the_count_is_not_replaced_by_a_number(translate_file):
    body, seen = 'msgid "Move the hat to %s"\nmsgid_plural "Move the hats to %s"\nmsgstr[0] ""', []
    translate_file("a.po", catalogue(body), lambda sentence: seen.append(sentence) or sentence)
    assert {each.rstrip(".") for each in seen} == {"Move the hat to X1", "Move the hats to X1"}


@pytest.mark.parametrize("name", ["country", "account", "discount", "order_number"])
def test_a_variable_whose_name_only_looks_like_a_count_gets_no_number(translate_file, name):
    body, seen = f'msgid "%({name})s has %(x)d hat"\nmsgid_plural "%({name})s has %(x)d hats"\nmsgstr[0] ""', []
    translate_file("a.po", catalogue(body), lambda sentence: seen.append(sentence) or sentence.upper())
    assert "X1 has 13 hats" in seen


@pytest.mark.parametrize(
    "table", [{"13 hats": "dreizehn Hüte", "X1 hats": "X1 Hüte"}, {"13 hats": "13 Hüte", "X1 hats": "Hüte"}]
)
def test_a_plural_form_counts_once_and_has_only_the_warnings_of_the_translation_that_was_used(translate_file, table):
    body = 'msgid "%d hat"\nmsgid_plural "%d hats"\nmsgstr[0] ""'
    result = translate_file("a.po", catalogue(body), table | {"hat": "Hut"})
    assert result.endswith('msgstr[0] "%d Hut"\nmsgstr[1] "%d Hüte"\n')
    assert (result.texts, result.warnings) == (2, [])


def test_a_number_may_not_change_places_with_an_unnumbered_variable(translate_file):
    body = 'msgid "%s has %d hat"\nmsgid_plural "%s has %d hats"\nmsgstr[0] ""'
    result = translate_file("a.po", catalogue(body, "Language: ru"), {"X1 has 22 hats": "22 шляпы у X1"}, "ru")
    assert 'msgstr[1] "%s has %d hats"' in result


def test_only_empty_translations_are_filled_and_the_files_own_rule_holds(translate_file):
    done = 'msgid "Bell"\nmsgstr   "Klin" "gel"\n\n#, fuzzy\nmsgid "Seat"\nmsgstr "Satel"\n\n'
    done += 'msgid "translator-credits"\nmsgstr ""\n\n'
    body = done + 'msgid "%d tyre"\nmsgid_plural "%d tyres"\nmsgstr[0] "%d Reifen"\nmsgstr[1] ""'
    result = translate_file("a.po", catalogue(body, r"Language: de_AT\nPlural-Forms: nplurals=2; plural=n==1;"))
    assert done in result
    assert result.endswith('msgstr[0] "%d Reifen"\nmsgstr[1] "%d TYRE"\n')
    assert "Language: de_AT" in result
    assert result.notes == ["a.po: left unchanged 2 that have a translation (1 of them fuzzy)."]


def test_a_wrapped_sentence_is_translated_whole_and_wrapped_again(translate_file):
    body = r'msgid "\n    We will repair your\n    old bike today.\n"' + '\nmsgstr ""'
    german = {"We will repair your old bike today.": "Wir werden Ihr altes Rad heute reparieren."}
    (message,) = messages(translate_file("a.po", catalogue(body), german)).values()
    assert message.string == "\n    Wir werden Ihr altes\n    Rad heute reparieren.\n"


def test_another_charset_becomes_utf_8_and_line_ends_stay(translate_file):
    text = catalogue(
        'msgid "Size"\nmsgstr "Gr\\366ße"\n\nmsgid "Oil"\nmsgstr ""', "Content-Type: text/plain; charset=ISO-8859-1"
    )
    result = translate_file("a.po", text.replace("\n", "\r\n"), {"Oil": "Öl"}, encoding="latin-1")
    assert [each.string for each in messages(result).values()] == ["Größe", "Öl"]
    assert "\n" not in result.replace("\r\n", "")


@pytest.mark.parametrize(
    "body",
    ['msgid "Sa\\\nve"\nmsgstr \\\n""', 'msgid"Save"msgstr"" # remark', 'msgid "A" msgstr "B" msgid "Save" msgstr ""'],
)
def test_unusual_layout_is_edited_in_the_right_place(translate_file, imported, body):
    assert imported(approved(translate_file("a.po", body)))[-1] == ("Save", "SAVE", "version 3", "SAVE")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (catalogue('msgid "Bell"\nmsgstr ""', "Language: fr"), "from en to fr, but the project translates en to de"),
        (catalogue('msgid "Bell"\nmsgstr ""', "X-Source-Language: es"), "from es to de"),
        (catalogue('msgid "Bell"'), "line 4: has a `msgid` without a `msgstr`"),
        (catalogue('msgid "Bell\nmsgstr ""'), "line 4: has a stray or unclosed quote"),
        (catalogue(""), "has no messages"),
    ],
)
def test_a_broken_or_foreign_catalogue_is_refused(translate_file, text, cause):
    with pytest.raises(InputError, match=cause):
        translate_file("a.po", text)


def test_the_source_languages_empty_catalogue_is_a_template(translate_file):
    assert '"Language: de\\n"' in translate_file("a.po", catalogue('msgid "Bell"\nmsgstr ""', "Language: en"))


def test_edits_come_back_as_corrections_and_fuzzy_entries_do_not(translate_file, imported):
    result = translate_file("a.pot", TEMPLATE)
    edited = result.replace("#, fuzzy, c-format", "#, c-format").replace('msgstr[1] "%d BIKES"', 'msgstr[1] "%d Räder"')
    assert imported(edited) == [
        ("One bike", "ONE BIKE", "version 3", "ONE BIKE"),
        ("%d bikes", "%d BIKES", "version 3", "%d Räder"),
    ]


def test_translating_an_emptied_entry_again_replaces_its_proposal(translate_file, imported):
    emptied = translate_file("a.po", catalogue('msgid "Bell"\nmsgstr ""')).replace('msgstr "BELL"', 'msgstr ""')
    result = translate_file("a.po", emptied, {"Bell": "Glocke"})
    assert (result.count("# Backtalk"), result.count("fuzzy")) == (1, 1)
    assert imported(approved(result)) == [("Bell", "Glocke", "version 3", "Glocke")]


LONG = 'Check the "front" and rear brakes, the chain and the lights before you ride off on a rented bike'
PROPOSED = (
    'Prüfen Sie  die "Vorder-" und Rück- und die E-Bike-Hinterrad-Scheiben-Bremsen -- Kette \\ Licht\xa0vor der Fahrt'
)


def _rewritten_by_babel(text):
    stream = io.BytesIO()
    write_po(stream, read_po(io.BytesIO(text.encode())), width=30)
    return stream.getvalue().decode()


@needs_gettext
@pytest.mark.parametrize(
    "tool", ["msgcat --width=30 -", "msgcat -is -", "msgattrib --no-location -", "msgmerge", "babel"]
)
def test_a_proposal_survives_the_translators_tools(translate_file, imported, tmp_path, tool):
    (tmp_path / "a.pot").write_text(template := catalogue(f'#: a.py:1\nmsgid {escape(LONG)}\nmsgstr ""'))
    text = approved(translate_file("a.po", template, lambda sentence: PROPOSED))
    command = ["msgmerge", "-q", "-", tmp_path / "a.pot"] if tool == "msgmerge" else tool.split()
    text = _rewritten_by_babel(text) if tool == "babel" else gettext(*command, text=text)
    assert imported(text) == [(LONG, PROPOSED, "version 3", PROPOSED)]


@needs_gettext
def test_a_proposal_that_msgmerge_copied_to_a_changed_source_is_not_joined(translate_file, imported, tmp_path):
    (tmp_path / "new.pot").write_text(catalogue('msgid "Lock the bikes"\nmsgstr ""'))
    text = translate_file("a.po", catalogue('msgid "Lock the bike"\nmsgstr ""'))
    merged = gettext("msgmerge", "-q", "-", tmp_path / "new.pot", text=text)
    assert "# Backtalk" in merged
    assert imported(approved(merged)) == [("Lock the bikes", None, None, "LOCK THE BIKE")]


_TEXTS = st.lists(
    st.sampled_from(["Ride on", " ", "\n", "\t", '"', "\\", "%s", "{n}", "<b>", "é😀", "$t(a)", "#", "and,\n   so"]),
    min_size=1,
    max_size=6,
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(_TEXTS, st.tuples(st.none() | _TEXTS, st.just("") | _TEXTS), min_size=1, max_size=4))
def test_a_copying_engine_fills_in_the_sources_and_changes_nothing_else(translate_file, entries):
    body, expected = "", []
    for source, (plural, target) in entries.items():
        body += f"#. note\n#: a.c:1\nmsgctxt {escape(source)}\nmsgid {escape(source)}\n"
        body += f'msgid_plural {escape(plural)}\nmsgstr[0] ""\nmsgstr[1] ' if plural else "msgstr "
        body += f"{escape(target)}\n\n"
        expected.append((source, target or plural) if plural else target or source)
    before, after = messages(catalogue(body)), messages(translate_file("a.po", catalogue(body), str))
    assert [each.string for each in after.values()] == expected
    for old, new in zip(before.values(), after.values(), strict=True):
        assert (new.id, new.context, new.locations, new.auto_comments) == (old.id, old.context, old.locations, ["note"])
        assert new.fuzzy == (new.string != old.string)
