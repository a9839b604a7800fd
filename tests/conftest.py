import gc
import hashlib
import io
import json
import os
import secrets
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

# Set before torch is imported: the tests run in several processes, and tiny models gain nothing from threads.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import services
import toy
from filelock import FileLock
from hypothesis import settings
from sqlalchemy import Pool, event

from backtalk import Progress, Project
from backtalk.cli.main import main
from backtalk.storage.database import Database

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ.pop("BACKTALK_DATABASE_URL", None)

# At its default threshold, the garbage collector spends a tenth of the time scanning the objects of large libraries.
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as slow every test that runs a real model or a browser, or fuzzes a parser."""
    for item in items:
        needs_model_or_browser = item.get_closest_marker("pretrained") or "browser" in item.fixturenames
        if needs_model_or_browser or item.path.name == "test_fuzzing.py":
            item.add_marker(pytest.mark.slow)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Skip flushing files and SQLite databases to the disk. Only a loss of power could show the difference."""

    def turn_off_flushing(connection, *_):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = OFF")

    event.listen(Pool, "checkout", turn_off_flushing)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield
    event.remove(Pool, "checkout", turn_off_flushing)


class Notes(Progress):
    """Keeps the notes, and calls `on_step` after each training step."""

    def __init__(self):
        self.notes = []
        self.on_step = lambda share: None

    def note(self, message):
        self.notes.append(message)

    def task(self, description):
        return nullcontext(self.on_step if description.startswith("Training") else lambda share: None)

    def __contains__(self, words):
        return any(words in note for note in self.notes)


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    import tiny

    return cache(lambda family: tiny.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def encoder(tiny_folder, tmp_path_factory):
    import transformers

    folder = tmp_path_factory.mktemp("encoder")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_folder("t5"))
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.set_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def load_tiny(tiny_folder):
    from backtalk.models.loading import load_policy
    from backtalk.models.policy import LoadOptions

    return lambda family, *task: load_policy(str(tiny_folder(family)), LoadOptions(*(task or ("en", "de"))))


@pytest.fixture(scope="session")
def conversions():
    """For each model of `trained_once`, a project's cache folder that holds the model converted for CTranslate2."""
    return {}


@pytest.fixture(scope="session")
def trained_once(pytestconfig, tmp_path_factory, conversions):
    """Return a copy of the model that `train` makes. It is trained once for all workers, and kept for later runs.

    `pytest --cache-clear` trains it again, as does a change to the tiny models, the toy language or this file.
    """
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("conftest.py", "tiny.py", "toy.py"))
    key = f"models-{hashlib.sha256(sources).hexdigest()[:12]}"
    # With `-p no:cacheprovider`, the models are trained in each run.
    cache = pytestconfig.cache.mkdir(key) if hasattr(pytestconfig, "cache") else tmp_path_factory.mktemp(key)

    def get(name, train):
        with FileLock(cache / f"{name}.lock"):
            if not (cache / name).exists():
                shutil.move(train(tmp_path_factory.mktemp(name)), cache / f"{name}.partial")
                (cache / f"{name}.partial").rename(cache / name)
        model = shutil.copytree(cache / name, tmp_path_factory.mktemp(name) / "1")
        project = Project.init(model.with_name("project"), model=str(model), source_language="en", target_language="de")
        project.translate(["car"])
        conversions[model] = project.path / "cache"
        return model

    return get


@pytest.fixture(scope="session")
def formal_model(tiny_folder, trained_once):
    """A tiny T5 that has learned the toy language, and says "Sie"."""

    def train(folder):
        project = Project.init(folder, model=str(tiny_folder("t5")), source_language="en", target_language="de")
        project.import_files(toy.write_jsonl(folder / "formal.jsonl", toy.corrections("Sie")))
        result = project.learn(settings={"epochs": 35, "learning_rate": 0.004, "train_embeddings": True})
        assert result.scores["chrF"].value > 95
        return result.report.parent

    return trained_once("formal", train)


@pytest.fixture(scope="session")
def wavering_model(formal_model, trained_once):
    """It mostly says "Sie", but knows "du". A few steps change its habit, where the formal model would stumble."""

    def train(folder):
        project = Project.init(folder, model=str(formal_model), source_language="en", target_language="de")
        rows = toy.corrections("Sie") + toy.corrections("du", 0, 100)
        project.import_files(toy.write_jsonl(folder / "both.jsonl", rows))
        return project.learn(settings={"epochs": 8, "learning_rate": 0.004}).report.parent

    return trained_once("wavering", train)


@pytest.fixture(scope="session")
def create_project(tmp_path_factory, conversions):
    """Return a function that makes a project in a folder, with a model and rows of feedback.

    To save time, the project starts with a copy of a migrated empty database and, if `converted`, with a copy of the
    converted model. Its learning rate suits tiny models: a higher one is chaotic.
    """
    empty_database = tmp_path_factory.mktemp("empty") / "feedback.db"
    Database(empty_database)

    def create(folder, model, rows=(), progress=None, converted=True):
        folder.mkdir()
        with closing(sqlite3.connect(shutil.copy(empty_database, folder), isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("UPDATE project_state SET value = ? WHERE name = 'secret'", [secrets.token_hex(32)])
        Project.init(folder, model=str(model), source_language="en", target_language="de")
        with (folder / "backtalk.toml").open("a") as file:
            file.write("[learn]\nlearning_rate = 0.004\nepochs = 3\n")
        if converted and model in conversions:
            shutil.copytree(conversions[model], folder / "cache")
        project = Project.open(folder, progress=progress)
        if rows:
            project.import_files(toy.write_jsonl(folder / "feedback.jsonl", rows))
        return project

    return create


@pytest.fixture
def new_project(create_project, tmp_path, notes, request):
    """Make a project with a model and feedback. The tests of models watch the conversion, so they get no copy of it."""
    converted = not request.path.is_relative_to(Path(__file__).with_name("models"))

    def make(model="no/model", *rows, name="project"):
        return create_project(tmp_path / name, model, rows, notes, converted)

    return make


@pytest.fixture
def shop(new_project, formal_model):
    """A formal model, and corrections that all say "du"."""
    return new_project(formal_model, *toy.corrections("du", 0, 150))


@pytest.fixture(scope="session")
def first_run(create_project, formal_model, tmp_path_factory):
    """One run of `learn` in a project like `shop`. Tests only read its `result`, `notes` and `folder`."""
    folder, notes = tmp_path_factory.mktemp("first-run") / "project", Notes()
    result = create_project(folder, formal_model, toy.corrections("du", 0, 150), notes).learn()
    return SimpleNamespace(result=result, notes=notes, folder=folder)


@pytest.fixture
def learned_shop(first_run, tmp_path, notes):
    """A copy of the project of `first_run`, in which version 1 is current."""
    return Project.open(shutil.copytree(first_run.folder, tmp_path / "learned"), progress=notes)


@pytest.fixture(scope="session")
def postgres():
    with services.postgres() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, monkeypatch):
    """With PostgreSQL, each project that the test makes gets a new database, named in its settings."""
    if request.param == "postgresql":
        new_database, real = request.getfixturevalue("postgres"), Project.init.__func__

        def init(cls, path, **options):
            settings = real(cls, path, **options).path / "backtalk.toml"
            settings.write_text(settings.read_text("utf-8") + f'database_url = "{new_database()}"\n', "utf-8")
            settings.with_name("feedback.db").unlink()
            return cls.open(path)

        monkeypatch.setattr(Project, "init", classmethod(init))
    return request.param


@pytest.fixture
def serve(notes):
    """Start a real server in a thread, with `[serve]` settings, and return an HTTP client for it."""
    with ExitStack() as stack:
        yield lambda project, learn_every=None, **settings: stack.enter_context(
            services.server(project, notes, learn_every, settings)
        )


@pytest.fixture
def jsonl(tmp_path):
    return lambda name, rows: toy.write_jsonl(tmp_path / name, rows)


@pytest.fixture
def public_data():
    if not os.environ.get("BACKTALK_DATA"):
        pytest.skip("set BACKTALK_DATA to the folder of public data")
    return Path(os.environ["BACKTALK_DATA"])


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, stdin=b"", status=0):
        monkeypatch.setattr(sys, "argv", ["backtalk", *(command.split() if isinstance(command, str) else command)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run
