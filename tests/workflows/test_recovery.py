"""Interruptions and failures lose no feedback, and leave no half-written version."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pkgutil import resolve_name

import pytest
import toy

from backtalk import BacktalkError, InputError, Project

KILLED_AT = """
import os, signal, sys
from importlib import import_module
from backtalk import Project

folder, module, name, calls = sys.argv[1:]
owner = import_module(module)
*path, name = name.split(".")
for step in path:
    owner = getattr(owner, step)
original, left = getattr(owner, name), [int(calls)]

def dying(*args, **options):
    result = original(*args, **options)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(owner, name, dying)
project = Project.open(folder)
if name == "add":
    project.import_files(folder + "/more.jsonl")
project.learn(settings={"checkpoint_seconds": 0})
"""


def weights(project):
    return (project.path / "versions" / "1" / "model.safetensors").read_bytes()


@pytest.fixture
def undisturbed(learned_shop):
    return weights(learned_shop)


def interrupt(project, notes, **options):
    notes.on_step = lambda share: share > 0.4 and signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        project.learn(**options)
    notes.on_step = lambda share: None


def test_ctrl_c_then_resume_gives_the_weights_of_an_undisturbed_run(shop, notes, undisturbed, jsonl):
    interrupt(shop, notes)
    assert (len(shop.versions()), "--resume" in shop.status().next_step) == (1, True)
    shop.import_files(jsonl("later.jsonl", toy.corrections("Sie", 200, 250)))
    shares = []
    notes.on_step = shares.append
    assert shop.learn(resume=True).version == 1
    assert shares[0] > 0.4
    assert weights(shop) == undisturbed
    assert not (shop.path / "run").exists()


def test_resume_refuses_changed_settings_and_retracted_feedback(shop, notes):
    interrupt(shop, notes, seed=3)
    with pytest.raises(InputError, match="seed was 3, now 4; epochs was 3, now 9"):
        shop.learn(resume=True, seed=4, settings={"epochs": 9})
    shop.retract(import_number=1)
    with pytest.raises(InputError, match="retracted"):
        shop.learn(resume=True)


def kill(project, *where):
    done = subprocess.run([sys.executable, "-c", KILLED_AT, project.path, *where], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


@pytest.mark.parametrize(
    ("where", "versions"),
    [
        (("torch", "save", "5"), 1),
        (("backtalk.models.policy", "Policy.save", "1"), 1),
        (("backtalk.storage.database.version_history", "add_switch", "1"), 2),
    ],
    ids=["writing a checkpoint", "writing the version", "promoting"],
)
@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_version(shop, undisturbed, where, versions):
    kill(shop, *where)
    assert (len(shop.versions()), shop.status().current, shop.status().records) == (versions, 0, 150)
    result = shop.learn(resume=True)
    assert (result.version, result.promoted) == (1, True)
    assert weights(shop) == undisturbed
    assert [path.name for path in (shop.path / "versions").iterdir()] == ["1"]


def test_a_killed_import_adds_nothing(new_project):
    project = new_project()
    toy.write_jsonl(project.path / "more.jsonl", toy.corrections("du") * 4)
    kill(project, "backtalk.storage.database.importing", "Import.add", "2")
    assert project.status().records == 0
    assert project.import_files(project.path / "more.jsonl").imported == 1008


def test_a_second_learn_is_refused_while_import_and_status_go_on(shop, notes, jsonl):
    def meanwhile(share):
        notes.on_step = lambda share: None
        other = Project.open(shop.path)
        with pytest.raises(BacktalkError, match="Another command"):
            other.learn()
        other.import_files(jsonl("later.jsonl", toy.corrections("du", 200, 201)))

    notes.on_step = meanwhile
    assert shop.learn(settings={"epochs": 1}).promoted
    assert (shop.status().records, "no version has seen" in shop.status().next_step) == (151, True)


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("failing", ["learning.training.checkpoint.RunState.save", "models.policy.Policy.save"])
def test_a_full_disk_gets_a_message_and_the_run_resumes(shop, undisturbed, monkeypatch, failing):
    save = resolve_name(f"backtalk.{failing}")
    with monkeypatch.context() as patch:
        patch.setattr(f"backtalk.{failing}", files_of_at_most(20_000)(save))
        with pytest.raises(BacktalkError, match="disk is full"):
            shop.learn()
    assert list(shop.path.glob("versions/*")) == []
    assert shop.learn(resume=True).promoted
    assert weights(shop) == undisturbed


def test_an_import_onto_a_full_disk_changes_nothing(shop, jsonl):
    more = jsonl("more.jsonl", toy.corrections("Sie") * 10)
    with files_of_at_most(100_000), pytest.raises(BacktalkError, match="disk has room"):
        shop.import_files(more)
    assert shop.status().records == 150
