import hashlib
import io
import json
import os
import shutil
import sys
from contextlib import ExitStack, nullcontext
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

from backtalk import Progress, Project
from backtalk.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


os.environ.pop("BACKTALK_DATABASE_URL", None)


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
def trained_once(pytestconfig, tmp_path_factory):
    """Return a copy of the model that `train` makes. It is trained once for all workers, and kept for later runs.

    `pytest --cache-clear` trains it again, as does a change to the tiny models, the toy language or this file.
    """
    recipe = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("conftest.py", "tiny.py", "toy.py"))
    cache = pytestconfig.cache.mkdir(f"models-{hashlib.sha256(recipe).hexdigest()[:12]}")

    def get(name, train):
        with FileLock(cache / f"{name}.lock"):
            if not (cache / name).exists():
                shutil.move(train(tmp_path_factory.mktemp(name)), cache / f"{name}.draft")
                (cache / f"{name}.draft").rename(cache / name)
        return shutil.copytree(cache / name, tmp_path_factory.mktemp(name) / "1")

    return get


@pytest.fixture(scope="session")
def formal_model(tiny_folder, trained_once):
    """A tiny T5 that has learned the toy language, and says "Sie"."""

    def train(folder):
        project = Project.init(folder, model=str(tiny_folder("t5")), source_language="en", target_language="de")
        project.import_files(toy.write_jsonl(folder / "formal.jsonl", toy.corrections("Sie")))
        result = project.learn(settings={"epochs": 25, "learning_rate": 0.004, "train_embeddings": True})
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


@pytest.fixture
def new_project(tmp_path, notes):
    """Make a project with a model and feedback. The schedule suits tiny models: a faster one is chaotic."""

    def make(model="no/model", *rows, name="project"):
        folder = tmp_path / name
        Project.init(folder, model=str(model), source_language="en", target_language="de")
        with (folder / "backtalk.toml").open("a") as file:
            file.write("[learn]\nlearning_rate = 0.004\nepochs = 6\n")
        project = Project.open(folder, progress=notes)
        if rows:
            project.import_files(toy.write_jsonl(folder / "feedback.jsonl", rows))
        return project

    return make


@pytest.fixture
def shop(new_project, formal_model):
    """A formal model, and corrections that all say "du"."""
    return new_project(formal_model, *toy.corrections("du", 0, 150))


@pytest.fixture(scope="session")
def postgres():
    with services.postgres() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, monkeypatch):
    """With PostgreSQL, each project that the test makes gets a database of its own, named in its settings."""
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
