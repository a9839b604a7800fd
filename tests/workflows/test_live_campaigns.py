"""Live campaigns. The annotators answer from the learner's own progress callback, so nothing depends on timing."""

import signal
from itertools import count

import pytest
import toy

from backtalk import BacktalkError, InputError
from backtalk.feedback.campaign_tasks import Answer
from backtalk.feedback.privacy import Privacy
from backtalk.learning.training.optimizer import Optimizer
from backtalk.storage.database import campaigns
from backtalk.workflows.campaigns.annotating import answer_task

REFERENCES = dict(toy.pairs("du"))
QUICK = {"learning_rate": 0.001, "batch_lines": 4}


@pytest.fixture
def project(new_project, wavering_model):
    return new_project(wavering_model)


@pytest.fixture
def create(project, jsonl):
    def make(lines=40, annotators=("anna",), **options):
        path = jsonl("lines.jsonl", [{"source": source} for source, _ in toy.pairs("du", 0, lines)])
        project.campaigns.create("c", path, annotators=annotators, **options)
        return {link.annotator: link.url.partition("#")[2] for link in project.campaigns.links("c")}

    return make


def work(project, secret, most=None):
    """Answer the newest open tasks, so that answers come out of order."""
    with project._workspace.database.writing() as connection:
        annotator = campaigns.find_annotator(connection, secret)
        waiting = [task for task in campaigns.load_tasks(connection, annotator) if not task.answer]
        for task in waiting[::-1][:most]:
            item = task.item
            said = {
                "correction": {"correction": REFERENCES[item.source]},
                "stars": {"rating": 1 + task.position % 5},
                "ab": {"preferred": "translation" if item.translation == item.question.translation else "other"},
            }[item.mode]
            answer = Answer(revision=1, keystrokes=9, clicks=1, **said)
            answer_task(connection, annotator, task.position, answer, Privacy(blanking=False, secret=""))


def manifest(project):
    return project._workspace.versions.manifest(1)


def test_a_learner_stops_at_its_budget_and_only_the_verdict_changes_the_current_version(
    project, create, notes, jsonl, either_database
):
    secrets = create(160, mode="regulated", budget=400, settings=QUICK | {"regulator": "correction"})

    def step(share):
        assert project.status().current == 0
        work(project, secrets["anna"], most=2)

    notes.on_step = step
    project._workspace.progress = notes
    result = project.campaigns.learn("c", dev=jsonl("dev.jsonl", toy.corrections("du", 200)))
    info = project.campaigns.progress("c")
    assert (result.verdict, result.promoted, info.done, info.spending.spent) == ("better", True, 40, 400)
    assert info.closed
    assert manifest(project).feedback.learned == [(1, 40)]
    assert not project.versions()[1].simulated
    assert "no version has seen" in project.status().next_step


def test_answers_that_come_after_the_budget_is_spent_are_still_learned(project, create, notes, monkeypatch):
    secrets = create(mode="regulated", budget=10, settings=QUICK | {"regulator": "correction", "batch_lines": 1})
    rates, step = [], Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, loss, rate: rates.append(rate) or step(self, loss, rate))
    turns = count()
    notes.on_step = lambda share: next(turns) > 2 and work(project, secrets["anna"])
    project.campaigns.learn("c")
    assert len(rates) > 1
    assert min(rates) > 0


@pytest.mark.parametrize("saved", [True, False])
def test_after_a_restart_each_answer_is_learned_once_even_if_it_came_meanwhile(project, create, notes, saved):
    secrets = create(mode="online", settings=QUICK)

    def step(share):
        if share >= 0.5 and saved:
            signal.raise_signal(signal.SIGINT)
        elif share >= 0.5:
            raise MemoryError
        work(project, secrets["anna"], most=3)

    notes.on_step = step
    with pytest.raises(KeyboardInterrupt if saved else BacktalkError):
        project.campaigns.learn("c")
    assert len(list(project.path.glob("campaigns/*.pt"))) == saved
    work(project, secrets["anna"])
    notes.on_step = lambda share: work(project, secrets["anna"])
    project.campaigns.learn("c")
    assert sorted(record.source for record in project.records()) == sorted(list(REFERENCES)[:40])
    assert all(record.log_prob is not None for record in project.records())
    assert (manifest(project).feedback.learned, manifest(project).curve.steps) == ([(1, 40)], 10)
    assert not list(project.path.glob("campaigns/*.pt"))


def test_someone_who_never_answers_holds_up_few_tasks_and_closing_ends_the_wait(project, create, notes):
    secrets = create(annotators=["anna", "gone"], mode="online", method="pr", settings=QUICK | {"temperature": 2})

    def step(share):
        with pytest.raises(BacktalkError, match="running already"):
            project.campaigns.learn("c")
        work(project, secrets["anna"])
        if "Everything has been asked" in notes:
            project.campaigns.close("c")

    notes.on_step = step
    project.campaigns.learn("c")
    anna, gone = project.campaigns.progress("c").annotators
    assert 0 == gone.done < gone.tasks <= 6 < anna.done == anna.tasks
    assert manifest(project).feedback.learned == [(1, anna.done)]
    assert set(manifest(project).curve.logged["Share of pairs that the first won"].values()) <= {0.5, 0.75, 1.0}
    assert {record.preferred for record in project.records()} == {"translation", "other"}


def test_options_that_conflict_are_refused(project, create):
    refusals = {
        "for the modes online and regulated": {"mode": "stars", "budget": 5},
        "goes with the mode online": {"mode": "regulated", "method": "er"},
        "`batch_lines` should be": {"mode": "online", "settings": {"batch_lines": 0}},
    }
    for message, options in refusals.items():
        with pytest.raises(InputError, match=message):
            create(**options)
    create(mode="regulated")
    project.campaigns.close("c")
    with pytest.raises(InputError, match="no answer"):
        project.campaigns.learn("c")
