from libretranslatepy import LibreTranslateAPI

SOURCE, FORMAL = "You see the red car.", "Sie sehen das rote Auto."
PAIR = {"source": "en", "target": "de"}


def test_a_real_client_translates_with_no_change(project, serve):
    url = serve(project).url
    assert LibreTranslateAPI(url).translate(SOURCE, "en", "de") == FORMAL
    assert LibreTranslateAPI(url).languages()[0] == {"code": "en", "name": "English", "targets": ["de"]}
    key = project.keys.add("shop", rights="translate").key
    assert LibreTranslateAPI(url, key).translate(SOURCE, "auto", "de") == FORMAL


def test_lists_html_forms_and_the_query_string(project, serve):
    client = serve(project)
    answer = client.post("/translate", json=PAIR | {"q": [SOURCE, "42"], "source": "auto", "alternatives": 2}).json()
    assert answer["translatedText"] == [FORMAL, "42"]
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en", "en"]
    assert answer["alternatives"][1] == []
    page = "<p>{}</p><style>p {{ color: red }}</style>"
    call = PAIR | {"q": page.format(SOURCE), "format": "html", "api_key": ""}
    for way in ({"json": call}, {"data": call}, {"params": call}, {"files": {k: (None, v) for k, v in call.items()}}):
        assert client.post("/translate", **way).json() == {"translatedText": page.format(FORMAL)}


def test_errors_have_its_shape_and_statuses(project, serve):
    project.keys.add("shop", rights="translate")
    client, key = serve(project), project.keys.add("other", rights="translate").key
    for call, status, error in [
        (PAIR, 400, "Invalid request: missing q parameter"),
        ({"q": "a", "source": "en"}, 400, "Invalid request: missing target parameter"),
        (PAIR | {"q": "a", "api_key": "wrong"}, 403, "Invalid API key"),
        (PAIR | {"q": "a", "target": "fr", "api_key": key}, 400, "fr is not supported"),
    ]:
        response = client.post("/translate", json=call)
        assert (response.status_code, response.json()) == (status, {"error": error})
    assert client.post("/translate", json=PAIR | {"q": "a"}).status_code == 403


def test_a_suggestion_corrects_the_translation_that_was_shown(either_database, project, serve):
    client = serve(project)
    client.post("/translate", data=PAIR | {"q": SOURCE})
    answers = [
        client.post("/suggest", data=PAIR | {"q": q, "s": "du sehst es."}).json() for q in (SOURCE, SOURCE.lower())
    ]
    assert [answer["success"] for answer in answers] == [True, True]
    assert [(r.id, r.translation, r.correction, r.origin) for r in project.records()] == [
        (answers[0]["id"], FORMAL, "du sehst es.", "anonymous"),
        (answers[1]["id"], None, "du sehst es.", "anonymous"),
    ]
