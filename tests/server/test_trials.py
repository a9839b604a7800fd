"""Trials on a running server. The versions are rule-based engines, so that each test is quick."""

import shutil
from types import SimpleNamespace

import pytest
import toy
from services import eventually
from sqlalchemy import func, select, update

from backtalk import InputError
from backtalk.storage.database import schema, version_history
from backtalk.storage.model_directory import MANIFEST
from backtalk.translation.engine import Engine
from backtalk.translation.pipeline import ENGINES
from backtalk.workflows.trials.running import start_automatic_trial
from backtalk.workflows.versions.switching import add_engine_version

SOURCES = [source for source, _ in toy.pairs("du")]
SAME = "Goodbye."


class Signed(Engine):
    """It ends each translation with its model's name. The model `mute` loses all words."""

    def translate(self, sentences):
        if self.settings.model == "mute":
            return ["." for _ in sentences]
        return ["Tschüss." if each == SAME else f"{each[::-1]} {self.settings.model}" for each in sentences]


@pytest.fixture(autouse=True)
def engines(monkeypatch):
    monkeypatch.setitem(ENGINES, "signed", Signed)
    monkeypatch.setattr("backtalk.server.live_trial._REST_FACTOR", 0)
    salts = SimpleNamespace(token_hex=lambda size: "0" * 2 * size)
    monkeypatch.setattr("backtalk.storage.database.trials.secrets", salts)


@pytest.fixture
def project(new_project, formal_model):
    """Version 1 is current, 2 is as sound, and 3 is broken."""
    project = new_project(formal_model)
    for model in ("alt", "neu", "mute"):
        add_engine_version(project._workspace, "signed", model)
    project.promote(1)
    return project


def translate(client, visitor, text, **options):
    answer = client.post("/v1/translate", json={"text": text, "visitor": visitor}, **options)
    return answer.raise_for_status().json()["translations"]


def vote(client, visitors, answers, lines=1, source=None, key=None, address=None):
    """Have each visitor answer `lines` translations. `answers` has the feedback that each version gets."""
    for visitor in visitors:
        texts = [source or SOURCES[(visitor + n) % len(SOURCES)] for n in range(lines)]
        for shown in translate(client, f"visitor {visitor}", texts, headers=key):
            if answer := answers.get(shown["version"]):
                body = {"translation_id": shown["id"], "rater": f"rater {visitor}", **answer}
                headers = address and {"X-Forwarded-For": address(visitor)}
                client.post("/v1/feedback", json=body, headers=headers).raise_for_status()


def settled(project, client):
    """Return the trial's status, once the server has compared all that it has shown."""
    client.service.trial.batcher.close()
    return project.trial.status()


def ended(project):
    return eventually(lambda: (trial := project.trial.status()).ended and trial)


UP, DOWN, NEUTRAL = {"rating": "up"}, {"rating": "down"}, {1: {"rating": 3}, 2: {"rating": 3}}


@pytest.mark.parametrize(
    ("good", "bad"), [({"rating": 5}, {"rating": 2}), ({"errors": []}, {"errors": [{"start": 0, "end": 20}]})]
)
def test_the_version_that_visitors_prefer_is_promoted_by_the_server(project, serve, notes, good, bad):
    client = serve(project)
    assert client.post("/v1/trial", json={"version": 2}).json()["state"] == "running"
    vote(client, range(40), {1: bad, 2: good})
    eventually(lambda: client.service.current.version == 2)
    trial = project.trial.status()
    assert (trial.state, trial.promoted, trial.votes_needed) == ("better", True, None)
    assert trial.votes >= 30
    assert trial.interval[0] > 0
    assert trial.history[-1].interval == trial.interval
    assert {record.system for record in project.records()} == {"version 1", "version 2"}
    assert [each.trial for each in project.versions()] == [None, None, "better", None]
    assert {translate(client, f"visitor {n}", SAME)[0]["version"] for n in range(10)} == {2}
    assert project.rollback().current == 1


def test_a_trial_holds_across_servers_and_a_restart(either_database, project, serve):
    project.trial.start(2, share=0.3)
    first, second = serve(project), serve(project)
    arms = [[translate(client, f"visitor {n}", SAME)[0]["version"] for n in range(40)] for client in (first, second)]
    assert arms[0] == arms[1]
    assert 6 <= arms[0].count(2) <= 18
    [unnamed] = first.post("/v1/translate", json={"text": SAME}).json()["translations"]
    assert (unnamed["version"], unnamed["trial"], translate(first, "a", SAME)[0]["trial"]) == (1, False, True)
    [shown] = translate(first, "visitor 0", SOURCES[0])
    second.post("/v1/feedback", json={"translation_id": shown["id"], "rating": 3}).raise_for_status()
    assert settled(project, first).votes == 1
    vote(third := serve(project), range(1, 50), {1: UP, 2: DOWN})
    trial = ended(project)
    assert (trial.state, trial.promoted, project.status().current) == ("worse", False, 1)
    eventually(lambda: not translate(third, "a", SAME)[0]["trial"])
    with project._workspace.database.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(schema.trial_translations)) == 0


def test_only_lines_that_differ_count_and_only_a_visitors_first_ten(project, serve, jsonl):
    project.import_files(jsonl("fix.jsonl", [{"source": "Hello there.", "correction": "Hallo."}]))
    project.trial.start(2)
    client = serve(project)
    for source in (SAME, "Hello there."):
        vote(client, range(10), {1: DOWN, 2: UP}, source=source)
    vote(client, [1], {1: DOWN, 2: UP}, lines=45)
    trial = settled(project, client)
    assert (trial.state, trial.votes, sum(arm.visitors for arm in trial.arms)) == ("running", 10, 1)
    assert "35 votes do not count" in trial.notes[-1]


def test_a_stranger_who_poses_as_many_visitors_counts_once(project, serve):
    key = {"Authorization": f"Bearer {project.keys.add('site', rights='translate').key}"}
    project.trial.start(2)
    client = serve(project)
    vote(client, range(40), {1: DOWN, 2: UP}, key=key, address=lambda visitor: "203.0.113.7")
    vote(client, range(40, 45), NEUTRAL, key=key, address=lambda visitor: f"198.51.100.{visitor}")
    trial = settled(project, client)
    assert (trial.state, trial.votes) == ("running", 6)
    assert "39 votes do not count" in trial.notes[-1]
    for method, path in (("GET", ""), ("POST", ""), ("POST", "/stop")):
        assert client.request(method, f"/v1/trial{path}", headers=key, json={"version": 3}).status_code == 403


def test_a_translation_has_one_vote_which_retracting_or_erasing_removes(project, serve):
    project.trial.start(2)
    client = serve(project)
    vote(client, range(3), NEUTRAL)
    [shown] = translate(client, "undecided", SOURCES[0])
    for answer in ({"rating": 1}, {"rating": 5}, {"errors": [{"start": 0, "end": 9}]}, {"correction": "Neu."}):
        client.post("/v1/feedback", json={"translation_id": shown["id"], **answer}).raise_for_status()
    assert settled(project, client).votes == 4
    project.retract(rater="rater 0")
    project.erase(rater="rater 1")
    project.reject(next(record.id for record in project.records() if record.rater == "rater 2"))
    assert [(arm.version, arm.mean) for arm in project.trial.status().arms if arm.votes] == [(shown["version"], 5)]


def test_an_undecided_trial_says_how_many_votes_it_needs_and_who_answers_more_often(project, serve):
    project.trial.start(2)
    client = serve(project)
    assert "`visitor`" in project.trial.status().notes[0]
    vote(client, range(10), NEUTRAL)
    vote(client, range(10, 70), {2: {"rating": 3}})
    trial = settled(project, client)
    assert trial.state == "running"
    assert f"{trial.votes_needed:,} more votes" in trial.reasons[-1]
    assert trial.response_p < 0.01
    assert trial.notes[0].startswith("Warning: the share of visitors who voted is 100%")


def test_a_guard_stops_a_broken_version_before_anyone_votes(project, serve):
    project.trial.start(3)
    vote(serve(project), range(4), {}, lines=20)
    trial = ended(project)
    assert (trial.state, trial.votes) == ("worse", 0)
    # The pipeline serves the source in place of an empty output.
    assert "The guard “copied” objects" in trial.reasons[0]


def test_a_switch_stops_the_trial_and_each_trial_with_votes_makes_the_next_stricter(project, serve):
    def level():
        with project._workspace.database.reading() as connection:
            return connection.scalar(select(schema.trials.c.level).order_by(schema.trials.c.number.desc()))

    project.trial.start(2)
    project.promote(2)
    project.rollback()
    assert [each.trial for each in project.versions()][2] == "stopped"
    assert "a promotion or a rollback" in project.trial.status().reasons[-1]
    project.trial.start(2)
    assert (level(), project.prune(keep=1).versions) == (0.025, [])
    vote(client := serve(project), range(2), NEUTRAL)
    settled(project, client)
    assert project.trial.stop().state == "stopped"
    project.trial.start(2)
    assert level() == pytest.approx(0.05 / 6)
    vote(serve(project), range(45), {1: DOWN, 2: UP})
    assert ended(project).promoted
    project.trial.start(1)
    assert level() == 0.025


def test_a_version_that_is_damaged_during_its_trial_is_not_promoted(project, serve):
    project.trial.start(2)
    client = serve(project)
    shutil.rmtree(project.path / "versions/2")
    vote(client, range(40), {1: DOWN, 2: UP})
    trial = ended(project)
    assert (trial.state, trial.promoted, project.status().current) == ("better", False, 1)


def test_the_commands_and_their_refusals(project, run, serve):
    def trial(arguments, status=0):
        return run(f"trial {arguments} -C {project.path}", status=status)

    refusals = {"status": "no trial yet", "stop": "No trial is running", "start 1": "is the current version"}
    refusals |= {"start 9": "no version 9", "start 2 --share 50": "such as 0.5", "start 2 --share nan": "such as 0.5"}
    for arguments, message in refusals.items():
        assert message in trial(arguments, 2).err
    assert "is shown to 25% of the visitors" in trial("start 2 --share 0.25").out
    assert "on trial already" in trial("start 3", 2).err
    assert trial("status --json").json().items() >= {"state": "running", "votes": 0, "interval": [-4, 4]}.items()
    assert trial("stop --json").json()["state"] == trial("status --json").json()["state"] == "stopped"
    assert serve(project, retention_days=0).post("/v1/trial", json={"version": 2}).status_code == 422


def test_an_automatic_trial_ends_by_itself_and_is_not_repeated(project, serve, monkeypatch):
    workspace = serve(project, auto_trial_share=0.2).service.workspace
    manifest = workspace.versions.manifest
    monkeypatch.setattr(
        workspace.versions, "manifest", lambda n: manifest(n).model_copy(update={"learned_from": "log"})
    )
    with workspace.database.writing() as connection:
        version_history.add_verdict(connection, 2, 1, "inconclusive", 0)
    assert (start_automatic_trial(workspace).share, start_automatic_trial(workspace)) == (0.2, None)
    with workspace.database.writing() as connection:
        connection.execute(update(schema.trials).values(started="2020-01-01"))
    assert (ended(project).state, start_automatic_trial(workspace)) == ("stopped", None)
    with workspace.database.writing() as connection:
        version_history.add_verdict(connection, 3, 1, "inconclusive", 0)
    project.promote(2)
    project.rollback()
    assert start_automatic_trial(workspace) is None
    with pytest.raises(InputError, match="retention_days"):
        serve(project, learn_every=10, auto_trial_share=0.5, retention_days=0)


def make_candidate(workspace, monkeypatch, learned=()):
    """Make version 2 look as if `learn` had trained it on the records in `learned`, and left it inconclusive."""
    original = type(workspace.versions).manifest

    def manifest(self, number):
        found = original(self, number)
        use = found.feedback.model_copy(update={"learned": list(learned)})
        return found.model_copy(update={"learned_from": "log", "feedback": use}) if number == 2 else found

    monkeypatch.setattr(type(workspace.versions), "manifest", manifest)
    with workspace.database.writing() as connection:
        version_history.add_verdict(connection, 2, 1, "inconclusive", 0)


def test_visitors_never_get_a_version_that_learned_from_erased_records(project, serve, jsonl, monkeypatch):
    project.import_files(jsonl("a.jsonl", [{"id": "a", "source": "Hi.", "translation": "Hallo.", "rating": 5}]))
    make_candidate(project._workspace, monkeypatch, [(1, 1)])
    project.trial.start(2)
    client = serve(project)
    project.erase(id="a")
    eventually(lambda: not translate(client, "a", SAME)[0]["trial"])
    assert "records that have been erased" in project.trial.status().reasons[-1]
    with pytest.raises(InputError, match="learned from erased records"):
        project.trial.start(2)


@pytest.mark.parametrize("fault", ["erased", "damaged"])
def test_a_candidate_that_cannot_be_tried_does_not_hold_up_learning(project, serve, jsonl, monkeypatch, fault):
    project.import_files(jsonl("a.jsonl", [{"id": "a", "source": "Hi.", "translation": "Hallo.", "rating": 5}]))
    make_candidate(project._workspace, monkeypatch, [(1, 1)])
    if fault == "erased":
        project.erase(id="a")
    else:
        (project.path / "versions/2" / MANIFEST).write_text("{")
    assert not serve(project, auto_trial_share=0.5).service.trial.run_automatic_trial()


def test_an_automatic_trial_of_versions_that_never_differ_ends(project, serve, monkeypatch):
    monkeypatch.setattr("backtalk.workflows.trials.assessing._MAX_ALIKE_TRANSLATIONS", 20)
    make_candidate(project._workspace, monkeypatch)
    client = serve(project, auto_trial_share=0.5)
    assert client.service.trial.run_automatic_trial()
    client.service.current.reload_if_changed()
    translate(client, "a", [SAME] * 20)
    assert ended(project).reasons == ["The versions agreed on all 20 translations, so there is nothing to vote on."]


def test_the_verdict_worse_stops_a_running_trial_but_not_a_later_one(project):
    project.trial.start(2)
    with project._workspace.database.writing() as connection:
        connection.execute(update(schema.trials).values(started="2020-01-01"))
        version_history.add_verdict(connection, 2, 1, "worse", 50)
    assert "`judge` has since found version 2 worse" in project.trial.status().reasons[-1]
    assert project.trial.start(2).state == "running"


def test_references_do_not_promote_a_version_that_lost_its_trial(project, serve, jsonl):
    project.trial.start(2)
    vote(serve(project), range(40), {1: UP, 2: DOWN})
    assert ended(project).state == "worse"
    rows = [{"source": source, "reference": f"{source[::-1]} neu"} for source in SOURCES[100:220]]
    judgement = project.judge(2, dev=jsonl("dev.jsonl", rows))
    assert (judgement.verdict, judgement.promoted) == ("better", False)
    assert "because a trial found it worse" in judgement.reasons[-1]


@pytest.mark.slow
def test_the_loop_closes_from_thumbs_alone(new_project, wavering_model, serve):
    project, liked = new_project(wavering_model, name="unattended"), dict(toy.pairs("du"))
    client = serve(
        project, learn_every=200, auto_trial_share=0.5, sample_share=1.0, sample_temperature=1.0, anonymous_burst=5000
    )

    def visit(visitors):
        for visitor in visitors:
            [shown] = translate(client, f"visitor {visitor}", SOURCES[visitor % len(SOURCES)])
            rating = "up" if shown["translation"] == liked[shown["source"]] else "down"
            client.post("/v1/feedback", json={"translation_id": shown["id"], "rating": rating}).raise_for_status()

    visit(range(200))
    eventually(lambda: translate(client, "a", SOURCES[0])[0]["trial"])
    visit(range(200, 330))
    trial = ended(project)
    assert (trial.version, trial.automatic, trial.promoted) == (1, True, True)
    assert project.versions()[1].verdict == "inconclusive"
    right = [sum(map(str.__eq__, project.translate(SOURCES, version=n), liked.values())) for n in (0, 1)]
    assert right[1] > right[0] + 50
