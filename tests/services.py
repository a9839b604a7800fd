"""The real distinct that tests run against: PostgreSQL, Chromium, and our own server."""

import asyncio
import os
import re
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

import httpx
import psycopg
import pytest
import tomli_w
import uvicorn.server

from backtalk.server.startup import prepare_server, translation_application
from backtalk.translation.engine import Engine
from backtalk.translation.pipeline import ENGINES
from backtalk.workflows.workspace import Workspace

# Uvicorn sleeps twice for a tenth of a second before it stops, which is longer than most tests of the server take.
uvicorn.server.asyncio = SimpleNamespace(**vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)})


def find_program(name, *more):
    if found := shutil.which(name) or next(iter(more), None):
        return Path(found)
    return (pytest.fail if os.environ.get("BACKTALK_REQUIRE_SERVICES") else pytest.skip)(f"{name} is not installed")


@contextmanager
def postgres():
    """Run a throwaway cluster on a Unix socket. Yield a function that returns the URL of a new, empty schema."""
    programs = find_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def new_database(numbers=count()):  # noqa: B008
            name = f"test_{next(numbers)}"
            with psycopg.connect(host=folder, user="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE SCHEMA {name}")
            return f"postgresql://postgres@/postgres?host={folder}&options=-csearch_path%3D{name}"

        run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -c listen_addresses='' -c fsync=off -c autovacuum=off -c jit=off"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            yield new_database
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@contextmanager
def server(projects, progress, learn_every, settings):
    """Serve a project, or a list of projects. The settings go to the first."""
    project, *others = projects if isinstance(projects, list) else [projects]
    if settings:
        path = project.path / "backtalk.toml"
        path.write_text(path.read_text("utf-8").partition("[serve]")[0] + tomli_w.dumps({"serve": settings}), "utf-8")
    workspace, *others = (Workspace(each.path, progress) for each in (project, *others))
    # A server gives its runs a low priority. On a busy machine they would then not end within a test's time limit.
    with (
        mock.patch("os.setpriority", create=True),
        running_app(workspace, translation_application(workspace, learn_every, others), others) as client,
    ):
        client.services = client.app.state.projects.services
        client.service = client.services[0]
        yield client


@contextmanager
def running_app(workspace, application, others=()):
    with prepare_server(workspace, "127.0.0.1", 0, application, others) as (running, listener):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            # The server speaks plain HTTP, so the client need not load certificates.
            with httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False) as client:
                client.url, client.app = url, running.config.app
                yield client
        finally:
            running.should_exit = True
            thread.join()


def eventually(check, seconds=240):
    """Return the first true result. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def with_languages(project, source, target):
    """Return the project, which has not been used yet, with other languages."""
    path = project.path / "backtalk.toml"
    text = path.read_text("utf-8").replace('source_language = "en"', f'source_language = "{source}"')
    text = text.replace('target_language = "de"', f'target_language = "{target}"')
    path.write_text(f'prompt = "translate into {target}: "\n{text}', "utf-8")
    return type(project).open(project.path)


class Labelling(Engine):
    """Puts the target language in front of each sentence, so that a test sees which project translated."""

    def translate(self, sentences):
        return [f"{self.settings.target_language.upper()}: {each}" for each in sentences]


def labelling_projects(new_project, model, monkeypatch):
    """Return a function that makes a project for each pair such as "en>de". They all run `Labelling`."""
    monkeypatch.setitem(ENGINES, "local", Labelling)
    names = map("project-{}".format, count())
    return lambda *pairs: [with_languages(new_project(model, name=next(names)), *pair.split(">")) for pair in pairs]


class Synonyms(Engine):
    """Translates word by word. Its alternatives use synonyms, and the second of them has lost the numbers."""

    WORDS = (("Your", "Ihr", "Dein"), ("bike", "Rad", "Fahrrad"), ("is", "ist"), ("ready", "fertig", "bereit"))

    def translate(self, sentences):
        return [self._all(each)[0] for each in sentences]

    def alternatives(self, sentence, count, objections):
        texts = [text for text in self._all(sentence) if not set(objections.words) & set(re.findall(r"\w+", text))]
        texts[1:1] = [re.sub(r" \d+", "", text) for text in texts[:1]]
        return [(text, True) for text in texts[:count]]

    def _all(self, sentence):
        known = {source: targets for source, *targets in self.WORDS}
        return list(map("".join, product(*(known.get(part, [part]) for part in re.split(r"(\w+)", sentence)))))


def synonyms_project(new_project, folder, monkeypatch):
    """Return a project that runs `Synonyms`. Its model is an empty folder."""
    monkeypatch.setitem(ENGINES, "local", Synonyms)
    return new_project(folder)
