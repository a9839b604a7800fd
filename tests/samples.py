"""A small, model-written sample file in each tool's format, and a function that damages files for fuzzing."""

import json
import os
import random
import re

TMX = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu changeid="anna" changedate="20260331T140500Z">
  <tuv xml:lang="de-CH"><seg>Grüezi</seg></tuv>
  <tuv xml:lang="fr"><seg>Bonjour</seg></tuv>
  <tuv xml:lang="DE-de">
    <seg>Grüß <bpt i="1">&lt;b></bpt>dich<ept i="1">&lt;/b></ept>, <ph>%s</ph><ph x="2">\\par</ph></seg></tuv>
  <tuv lang="EN-US"><seg>Hello <hi>you</hi>,<!-- why --> <ph>%s</ph><ph x="2"/></seg></tuv>
</tu>
<tu><tuv xml:lang="en"><seg>Yes</seg></tuv><tuv xml:lang="fr"><seg>Oui</seg></tuv></tu>
<tu creationid="MT!"><tuv xml:lang="en"><seg>No</seg></tuv><tuv xml:lang="de"><seg>Nö</seg></tuv></tu>
</body></tmx>
"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file original="help" source-language="en" target-language="de-DE"><body>
<group translate="no"><trans-unit id="0"><source>Code</source><target>Code</target></trans-unit></group>
<trans-unit id="1"><source>The <g id="1">description</g> must</source>
  <target state="final">Die <g id="1">Beschreibung</g> muss</target>
  <alt-trans origin="tm"><target>Der Text muss</target></alt-trans>
  <alt-trans origin="shop-mt"><target>Das Beschreiben muss</target></alt-trans></trans-unit>
<trans-unit id="2"><source>One. Two.</source>
  <seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
  <target><mrk mtype="seg" mid="1">Eins.</mrk><mrk mtype="seg" mid="2">Zwei.</mrk></target>
  <alt-trans><source>One. Three.</source><target>Eins. Drei.</target></alt-trans></trans-unit>
<trans-unit id="3" approved="no"><source>No</source><target>Nö</target></trans-unit>
<trans-unit id="4"><source>Go</source><target state="needs-review-translation">Geh</target></trans-unit>
<trans-unit id="5"><source>Stop</source></trans-unit>
</body></file></xliff>
"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" xmlns:mtc="urn:oasis:names:tc:xliff:matches:2.0"
 version="2.0" srcLang="en" trgLang="de"><file id="f">
<unit id="1">
  <mtc:matches><mtc:match ref="#m" type="mt" origin="engine"><source>Hi <ph id="1" dataRef="d"/>. Bye.</source>
    <target>Hi. Tschau.</target></mtc:match></mtc:matches>
  <originalData><data id="d">{name}</data></originalData>
  <segment state="final"><source>Hi <ph id="1" dataRef="d"/>.</source>
    <target>Hallo <ph id="1" dataRef="d"/>.</target></segment>
  <ignorable><source> </source></ignorable>
  <segment state="reviewed"><source>Bye.</source><target><pc id="2">Tschüss</pc>.</target></segment>
</unit>
<unit id="2">
  <segment><source>
    Yes
  </source><target>Ja</target></segment>
  <segment state="initial"><source>No</source><target>Nö</target></segment>
</unit></file></xliff>
"""
PO = r"""# A comment
msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\n"
"Language: de_DE\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

msgctxt "door"
msgid "Open "
"\"it\""
msgstr "Öffne \"sie\""

msgid "%d bike"
msgid_plural "%d bikes"
msgstr[0] "%d Rad"
msgstr[1] "%d Räder"

#, fuzzy
msgid "No"
msgstr "Nö"

msgid "Stop"
msgstr ""

#~ msgid "Old"
#~ msgstr "Alt"
"""
EMOJI = "💩This is an annotation."
ITEM = {
    "documentID": "d#s",
    "targetID": "s",
    "itemType": "TGT",
    "sourceText": "Source",
    "targetText": EMOJI,
    "itemID": 1,
}
BATCHES = json.dumps(
    [
        {"items": [ITEM, ITEM | {"itemID": 2, "mqm": {"tutorial": {}}}], "task": {}},
        {"items": [ITEM | {"sourceText": "Another batch"}], "task": {}},
    ]
)
SPANS = '"[{""start_i"":13,""end_i"":22,""severity"":""minor""},{""start_i"":""missing"",""end_i"":""missing""}]"'
SCORES = f"""anna,s,1,TGT,eng,deu,80,d#s,False,{SPANS},1711317340.5,1711317347
anna,s,1,TGT,eng,deu,10,d#s,False,[],1711317300,1711317301
anna,s,2,TGT,eng,deu,100,d#s,False,[],1711317200,1711317201
anna,s,3,BAD,eng,deu,0,d#s#bad1,False,[],1711317100,1711317101
"""


def _result(name, kind, **value):
    return {"from_name": name, "to_name": "text", "type": kind, "value": value}


RESULTS = [
    _result("quality", "rating", rating=4),
    _result("fixed", "textarea", text=["Besser"]),
    _result("comment", "textarea", text=["Not bad"]),
    _result("faults", "labels", start=13, end=23, text="annotation", labels=["Major"]),
]
ANNOTATIONS = [
    {"completed_by": 7, "lead_time": 4.5, "result": RESULTS},
    {"completed_by": {"id": 8, "email": "ben@example.com"}, "result": RESULTS[:1]},
    {"completed_by": 9, "was_cancelled": True, "result": []},
]
LABEL_STUDIO = json.dumps([{"id": 1, "annotations": ANNOTATIONS, "data": {"English": "Source", "mt": EMOJI}}])
# Argilla 2.8's `to_json` gives a status to each record, and none to a response.
ARGILLA_RECORDS = [
    {
        "id": id,
        "fields": {"source": "Source"},
        "metadata": {},
        "suggestions": {"target": {"value": "Gut", "score": None, "agent": None}},
        "responses": {name: [{"value": value, "user_id": user}] for name, value in answers.items()},
        "vectors": {},
        "status": status,
        "_server_id": None,
    }
    for id, status, user, answers in [
        (
            "1",
            "completed",
            "u",
            {"quality": 4, "target": "Viel besser", "faults": [{"start": 0, "end": 3, "label": "a"}]},
        ),
        ("2", "pending", "v", {"target": "Halb fert"}),
    ]
]
ARGILLA = json.dumps(ARGILLA_RECORDS)
# Its `to_list(flatten=True)` gives each response's status.
ARGILLA_FLAT = json.dumps(
    [
        {"id": record["id"], "status": record["status"], "_server_id": None, "source": "Source"}
        | {"target.suggestion": "Gut", "target.suggestion.score": None, "target.suggestion.agent": None}
        | {
            f"{name}.responses{suffix}": [(given[0] | {"status": status})[key]] if given else None
            for name, given in (dict.fromkeys(["quality", "target", "faults"]) | record["responses"]).items()
            for suffix, key in (("", "value"), (".users", "user_id"), (".status", "status"))
        }
        for record, status in zip(ARGILLA_RECORDS, ["submitted", "draft"], strict=True)
    ]
)
CONVERSATION = json.dumps(
    {
        side: [{"role": "user", "content": "Translate this into German:\nYes"}, {"role": "assistant", "content": text}]
        for side, text in (("chosen", "Ja"), ("rejected", "Jo"))
    }
)
FILES = {
    "a.tmx": TMX,
    "a.xliff": XLIFF_1,
    "a.xlf": XLIFF_2,
    "a.po": PO,
    "scores.csv": SCORES,
    "studio.json": LABEL_STUDIO,
    "argilla.json": ARGILLA,
    "flat.json": ARGILLA_FLAT,
    "pairs.jsonl": CONVERSATION,
}

ODD_TOKENS = [
    *"\"'\\,;|\t\r\n<>&[]{}():=#-@%0 \x1e\u2028\ufeff²٣💩",
    *("", "null", "true", "[]", "{}", '""', "-1", "1e999", "NaN", "9" * 400, "9" * 5000, '"\\ud800"', "&#0;", "|||"),
    *("[[1, 2]]", '{"a": 1}', "[null, null]", '"1e999"', f'"{"9" * 400}"', '"-99999999999999999999"', "\\377"),
]


def damaged(text, count):
    """Yield seeded copies with a few tokens replaced, repeated or cut off. `BACKTALK_FUZZ` multiplies `count`."""
    rng = random.Random(0)
    splits = [
        re.findall(pattern + r"\w+|.", text, re.DOTALL) for pattern in (r'"[^"\n]*"|<[^<>]*>|', r'"[^"\n]*"|', "")
    ]
    splits.append(re.findall(r"\[[^][]*\]|\{[^{}]*\}|.", text, re.DOTALL))
    for _ in range(count * int(os.environ.get("BACKTALK_FUZZ", "1"))):
        changed = list(tokens := rng.choice(splits))
        for at in rng.choices(range(len(tokens)), k=rng.randint(1, 3)):
            changed[at] = rng.choice(
                [rng.choice(tokens), rng.choice(ODD_TOKENS), rng.choice(ODD_TOKENS), tokens[at] * 2]
            )
        yield "".join(changed[: rng.randrange(len(changed))] if rng.random() < 0.05 else changed)
