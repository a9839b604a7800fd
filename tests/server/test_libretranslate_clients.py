"""The requests that Weblate, Mastodon, Discourse and browser extensions send to LibreTranslate."""

import pytest
import services

from backtalk import InputError

ENGLISH = "The new bike arrived yesterday, and we are very happy with it."
GERMAN = "Das neue Fahrrad ist gestern angekommen, und wir sind sehr zufrieden damit."
FRENCH = "Le nouveau vélo est arrivé hier, et nous en sommes très contents."
POLISH = "Nowy rower przyjechał wczoraj i jesteśmy z niego bardzo zadowoleni."


@pytest.fixture
def client(projects_for, serve):
    projects = projects_for("en>de", "en>fr", "de>en", "fr>en")
    key, client = projects[1].keys.add("client", rights="translate").key, serve(projects)
    client.key = key
    return client


def test_weblate(client):
    headers = {"Referer": "https://weblate.example/", "Accept": "application/json; charset=utf-8"}
    assert [each["code"] for each in client.get("/languages", headers=headers).json()] == ["en", "de", "fr"]

    def ask(q, target):
        body = {"api_key": client.key, "q": q, "source": "en", "target": target}
        return client.post("/translate", json=body, headers=headers).json()["translatedText"]

    assert ask(["test"], "de")[0].startswith("DE:")
    assert ask(["Hello, [X7X]!", "", "You have [X9X] files."], "fr") == [
        "FR: Hello, [X7X]!",
        "",
        "FR: You have [X9X] files.",
    ]
    # Older releases send a form.
    form = {"api_key": client.key, "q": "Save it.", "source": "en", "target": "fr"}
    assert client.post("/translate", data=form).json() == {"translatedText": "FR: Save it."}


def test_mastodon(client):
    listed = client.get("/languages", headers={"Content-Type": "application/json"}).json()
    assert {each["code"]: each["targets"] for each in listed} == {"en": ["de", "fr"], "de": ["en"], "fr": ["en"]}
    mention = '<span class="h-card" translate="no"><a href="https://a.example/@ann">@<span>ann</span></a></span>'
    texts = [f'<p>{FRENCH} {mention} <span translate="no">:wave:</span></p>', "L&#39;été &amp; la pluie &lt;3"]
    body = {"q": texts, "source": "auto", "target": "en", "format": "html", "api_key": client.key}
    answer = client.post("/translate", json=body).json()
    assert [each["language"] for each in answer["detectedLanguage"]] == ["fr", "fr"]
    post, option = answer["translatedText"]
    assert post.startswith("<p>EN: Le nouveau")
    assert mention in post
    assert post.endswith('"no">:wave:</span></p>')
    assert option.replace("&#39;", "'") == "EN: L'été &amp; la pluie &lt;3"


def test_discourse(client):
    def post(path, **fields):
        return client.post(path, data=fields | {"api_key": client.key})

    (detected,) = post("/detect", q=GERMAN).json()
    assert detected["language"] == "de"
    assert 90 < detected["confidence"] <= 100
    assert {"de", "en"} <= {each["code"] for each in client.get("/languages").json()}
    answer = post("/translate", q=f"<p>{GERMAN}</p>", source="de", target="en", format="html").json()
    assert answer == {"translatedText": f"<p>EN: {GERMAN}</p>"}
    assert post("/detect", q=POLISH).json()[0]["language"] == "pl"
    assert post("/detect", q="").json() == {"error": "Invalid request: missing q parameter"}
    assert client.post("/detect", data={"q": GERMAN}).status_code == 403


def test_the_source_auto(client):
    def ask(q, target, source="auto"):
        return client.post(
            "/translate", json={"q": q, "source": source, "target": target, "api_key": client.key}
        ).json()

    for text, target, language, translation in [
        (GERMAN, "en", "de", f"EN: {GERMAN}"),
        (ENGLISH, "en", "en", ENGLISH),
        ("Pizza!", "de", "en", "DE: Pizza!"),
        ("12:30", "de", "en", "12:30"),
    ]:
        answer = ask(text, target)
        assert (answer["detectedLanguage"]["language"], answer["translatedText"]) == (language, translation)
    pairs = "This server translates en→de, en→fr, de→en, fr→en."
    assert ask(POLISH, "de") == {"error": f"pl is not supported. {pairs}"}
    assert ask(FRENCH, "de") == {"error": f"de is not available as a target language from fr. {pairs}"}


def test_chinese_and_brazilian_codes(projects_for, serve):
    client = serve(projects_for("en>zh-TW", "en>zh_CN", "en>pt_BR", "en>pt", "en>de-CH", "en>de", "en>fr-CA"))
    listed = {each["code"]: each["name"] for each in client.get("/languages").json()}
    assert list(listed) == ["en", "zh-Hant", "zh-Hans", "pt-BR", "pt", "de-CH", "de", "fr"]
    assert (listed["zh-Hant"], listed["pt-BR"]) == ("Chinese (Traditional)", "Portuguese (Brazil)")
    expected = {"zh-Hant": "ZH-TW", "zt": "ZH-TW", "zh": "ZH_CN", "zh-Hans": "ZH_CN", "pb": "PT_BR", "pt-br": "PT_BR"}
    for code, project in (expected | {"pt": "PT", "de-CH": "DE-CH", "de": "DE"}).items():
        answer = client.post("/translate", json={"q": "Yes.", "source": "en", "target": code}).json()
        assert answer["translatedText"].startswith(f"{project}:")


def test_traditional_chinese_does_not_answer_for_simplified(projects_for, serve):
    client = serve(projects_for("en>zh-Hant")[0])
    for code in ("zh-CN", "zh-Hans"):
        answer = client.post("/translate", json={"q": "Yes.", "source": "en", "target": code}).json()
        assert answer == {"error": f"{code} is not supported"}


def test_the_front_end_reads_the_settings_and_translates_a_file(client):
    settings = client.get("/frontend/settings").json()
    assert (settings["charLimit"], settings["keyRequired"], settings["filesTranslation"]) == (10_000, True, True)
    assert settings["language"]["target"] == {"code": "de", "name": "German"}
    assert ".docx" in settings["supportedFilesFormat"]

    def send(name="Größe 1.txt", **fields):
        fields = {"source": "auto", "target": "fr", "api_key": client.key} | fields
        return client.post("/translate_file", data=fields, files={"file": (name, "It fits.\n")})

    url = send().json()["translatedFileUrl"]
    assert url.startswith(f"{client.url}/download_file/")
    assert url.endswith(".Gr%C3%B6%C3%9Fe%201.fr.txt")
    assert client.get(url).text == "FR: It fits.\n"
    refused = [send("a.exe"), send(target="it"), send(target="en"), send(api_key="wrong")]
    assert [each.status_code for each in refused] == [400, 400, 400, 403]
    assert client.post("/translate_file", data={"source": "en", "target": "fr", "api_key": client.key}).json() == {
        "error": "Invalid request: missing file parameter"
    }


def test_browser_extensions_can_be_listed(projects_for, serve):
    (project,) = projects_for("en>de")
    safari = "safari-web-extension://3F2504E0-4F89-41D3-9A0C-0305E82C3301"
    client = serve(project, cors_origins=["chrome-extension://abcdefgh", "moz-extension://*", safari])
    allowed = ["chrome-extension://abcdefgh", "moz-extension://7c1e-4b", safari]
    for origin in [*allowed, "chrome-extension://other", "https://abcdefgh", "moz-extension://", "null"]:
        response = client.post(
            "/translate", json={"q": "Yes.", "source": "en", "target": "de"}, headers={"Origin": origin}
        )
        expected = (200, origin) if origin in allowed else (403, None)
        assert (response.status_code, response.headers.get("access-control-allow-origin")) == expected
    with pytest.raises(InputError, match="must be a scheme and a host"):
        serve(project, cors_origins=["https://*"])


def test_alternatives_come_from_the_beam_and_keep_placeholders_and_terms(new_project, wavering_model, serve):
    project = new_project(wavering_model)
    client = serve(project)

    def ask(q, count, **more):
        return client.post(
            "/translate", json={"q": q, "source": "en", "target": "de", "alternatives": count} | more
        ).json()

    answer = ask("You see the red car.", 3)
    assert answer["translatedText"] == "Sie sehen das rote Auto."
    assert len({answer["translatedText"], *answer["alternatives"]}) == 4
    assert any(each.lower().startswith("du ") for each in answer["alternatives"])
    (found,) = ask(["<p>You see the red car.</p><code>x</code>"], 2, format="html")["alternatives"]
    assert len(found) == 2
    assert all(each.startswith("<p>") and each.endswith("</p><code>x</code>") for each in found)
    assert len(ask("You see the red car.", 10**6)["alternatives"]) <= 10
    assert len(ask("You see the red car." + " " * 9_000, 10)["alternatives"]) == 3
    project.glossary.add("car", "Auto")
    services.eventually(lambda: all("Auto" in each for each in ask("You see the red car.", 10)["alternatives"]))
