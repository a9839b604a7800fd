import pytest
import stand_in
import toy

from backtalk import Project
from backtalk.translation.outside import sending


@pytest.fixture
def service(monkeypatch):
    for name in ("OPENAI_API_KEY", "DEEPL_AUTH_KEY", "LIBRETRANSLATE_API_KEY"):
        monkeypatch.setenv(name, stand_in.KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sending, "_FIRST_PAUSE_SECONDS", 0.001)
    with stand_in.running() as running:
        yield running


@pytest.fixture
def outside(service, tmp_path, notes):
    """Return a function that makes a project on the stand-in. `toml` is added to its settings."""

    def make(engine="openai", *rows, toml="", name="shop", to="de", **options):
        options = {"model": "small" if engine == "openai" else None, "url": service.url} | options
        path = Project.init(tmp_path / name, engine=engine, source_language="en", target_language=to, **options).path
        with (path / "backtalk.toml").open("a", encoding="utf-8") as file:
            file.write(toml)
        project = Project.open(path, progress=notes)
        if rows:
            project.import_files(toy.write_jsonl(tmp_path / f"{name}.jsonl", rows))
        return project

    return make
