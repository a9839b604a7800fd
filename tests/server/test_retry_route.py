"""Who can start a retry on a server, and `POST /v1/retry`."""

import pytest
import services

from backtalk import Project
from backtalk.workflows.versions.switching import add_engine_version

SOURCE, USUAL = "Your bike is ready.", "Ihr Rad ist fertig."


@pytest.fixture
def project(new_project, tmp_path, monkeypatch):
    return services.synonyms_project(new_project, tmp_path, monkeypatch)


@pytest.fixture
def key(project):
    return {"Authorization": f"Bearer {project.keys.add('team', rights=['translate', 'annotate']).key}"}


@pytest.fixture
def show(key):
    def translate(client, text=SOURCE, **fields):
        return client.post("/v1/translate", json={"text": text, **fields}, headers=key).json()["translations"][0]

    return translate


def rate(client, shown, rating, key=None):
    """Return whether the receipt offers a retry."""
    answer = client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": rating}, headers=key)
    return answer.raise_for_status().json().get("can_retry", False)


def retry(client, shown):
    return client.post("/v1/retry", json={"translation_id": shown["id"]})


def test_a_trusted_thumb_down_holds_on_every_server(either_database, project, serve, key, show):
    first, second = serve(project), serve(project)
    shown = show(first)
    assert show(second)["translation"] == USUAL
    assert retry(first, shown).status_code == 409
    assert rate(first, shown, "down", key)
    another = retry(second, shown).json()
    assert (another["format"], another["translation"] != USUAL) == ("text", True)
    assert not rate(first, another, "up", key)
    assert show(first)["translation"] == show(second)["translation"] == another["translation"]
    assert [record.translation for record in project.records()] == [USUAL, another["translation"]]
    assert retry(first, {"id": "unknown"}).status_code == 404


@pytest.mark.parametrize(
    ("setting", "trusted", "retried"), [("trusted", False, False), ("all", False, True), ("off", True, False)]
)
def test_the_setting_says_who_can_start_a_retry(project, serve, key, show, setting, trusted, retried):
    client = serve(project, retry=setting)
    assert rate(client, shown := show(client), 1, key if trusted else None) == retried
    assert retry(client, shown).status_code == (200 if retried else 409)
    assert (show(client)["translation"] != USUAL) == retried


def test_whoever_asks_gets_another_translation_while_a_proven_one_stays(project, serve, key, show):
    client = serve(project)
    for rating in (5, 5, 5, 5, 5, 1):
        rate(client, shown := show(client), rating, key)
    assert retry(client, shown).json()["translation"] != USUAL == show(client)["translation"]


def test_html_stays_html_and_a_line_without_alternatives_is_refused(project, serve, key, show):
    client = serve(project)
    rate(client, shown := show(client, "<p>Your bike &amp; is ready.</p><!-- Your -->", format="html"), 1, key)
    another = retry(client, shown).json()
    assert (another["format"], another["translation"] != shown["translation"]) == ("html", True)
    assert another["translation"].endswith("</p><!-- Your -->")
    rate(client, shown := show(client, "is"), 1, key)
    assert retry(client, shown).status_code == 409


def test_a_line_whose_contacts_were_blanked_is_not_retried(project, serve, key, show):
    settings = project.path / "backtalk.toml"
    settings.write_text("blank_contacts = true\n" + settings.read_text())
    client = serve(Project.open(project.path))
    assert not rate(client, shown := show(client, "Your bike is ready: anna@shop.example"), 1, key)
    assert retry(client, shown).status_code == 409


def test_a_trial_shows_both_versions_without_retry(project, serve, key, show):
    project.trial.start(add_engine_version(project._workspace, "local", "other"))
    client = serve(project)
    rate(client, show(client), 1, key)
    in_trial = [show(client, visitor=str(number)) for number in range(24)]
    assert {(each["version"], each["translation"]) for each in in_trial} == {(0, USUAL), (1, USUAL)}
    assert not rate(client, in_trial[0], 1, key)
    assert retry(client, in_trial[0]).status_code == 409
    assert show(client)["translation"] != USUAL
